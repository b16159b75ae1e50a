import json

import pytest
import yaml

from deploy.chart import CHART, VALUES, Failed, find, pod_of, render, run
from deploy.cluster import local_cluster


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with local_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def restricted(cluster):
    return cluster.restricted_namespace("validation")


@pytest.mark.parametrize("name", VALUES)
def test_every_manifest_passes_strict_validation_under_restricted(cluster, restricted, name):
    run("helm", "lint", "--strict", CHART, *VALUES[name])
    manifests = render(*VALUES[name], restricted)
    assert cluster.validate(manifests).count("created (server dry run)") == len(manifests)


def test_the_longest_release_name_fits(cluster, restricted):
    text = run("helm", "template", "n" * 53, CHART, *VALUES["everything"], restricted)
    assert "created" in cluster.validate(list(yaml.safe_load_all(text)))


@pytest.mark.parametrize(
    ("kind", "defect", "complaint"),
    [
        ("Deployment", lambda it: pod_of(it)["spec"].pop("securityContext"), "runAsNonRoot"),
        ("Deployment", lambda it: it["spec"].update(replica=2), "unknown field"),
        ("ScaledObject", lambda it: it["spec"].update(maxReplicas=2), "unknown field"),
    ],
)
def test_validation_catches_a_planted_defect(cluster, restricted, kind, defect, complaint):
    manifest = find(render(*VALUES["everything"], restricted), kind, "worker")
    defect(manifest)
    with pytest.raises(Failed, match=complaint):
        cluster.validate([manifest])


@pytest.mark.parametrize("name", ["default", "gpu", "everything"])
def test_an_upgrade_changes_the_pods_and_a_rollback_restores_them(cluster, name):
    namespace = cluster.restricted_namespace(name + "-release")

    def live():
        listed = cluster.kubectl("get", "deployments,services", namespace, "--output=json")
        return {
            (each["kind"], each["metadata"]["name"]): each["spec"]
            for each in json.loads(listed)["items"]
        }

    # Hooks are left out, as Helm would wait for jobs that nothing here can run.
    release = ["wenliu", CHART, *VALUES[name], namespace, "--no-hooks"]
    assert "helm test wenliu" in cluster.helm("install", *release)
    installed = live()

    new_models = ["--set=models.tag=next", "--set=models.path=next"]
    cluster.helm("upgrade", *release, *new_models)
    changed = [key for key, spec in live().items() if spec != installed[key]]
    assert changed == [("Deployment", "wenliu-triton")]

    cluster.helm("upgrade", *release, *new_models, "--set=models.names={spam_zh,typo_zh}")
    worker = "Deployment", "wenliu-worker"
    assert live()[worker] != installed[worker]

    cluster.helm("rollback", "wenliu", 1, namespace, "--no-hooks")
    assert live() == installed
    cluster.helm("uninstall", "wenliu", namespace)
    assert live() == {}
