import pytest

from deploy.chart import (
    BROKERS,
    ROOT,
    VALUES,
    Failed,
    compose_services,
    find,
    pod_of,
    pods,
    render,
    run,
    selects,
)
from support.rules import export_rules
from support.triton import Triton
from wenliu import Wenliu
from wenliu.engines import SHIPPED_MODELS
from wenliu.schemas.errors import WenliuError
from wenliu.settings import KafkaSettings, ModelSettings, TritonSettings
from wenliu.tasks.typo.corrections import read_corrections
from wenliu.workers.settings import ServerSettings, WorkerSettings


def containers(manifests):
    specs = [pod["spec"] for pod in pods(manifests)]
    return [each for spec in specs for each in spec["containers"] + spec.get("initContainers", [])]


def container(manifests, component):
    return pod_of(find(manifests, "Deployment", component))["spec"]["containers"][0]


def environment(container):
    return {each["name"]: each["value"] for each in container.get("env", [])}


def test_the_brokers_must_be_given():
    with pytest.raises(Failed, match=r"Set kafka\.brokers"):
        render()


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("wroker.replicas=1", "wroker"),
        ("kafka.tls.caSecrets=ca", "caSecrets"),
        ("triton.resources.limit.memory=1Gi", "limit"),
        ("worker.resources.limits.memroy=1Gi", "memroy"),
        ("kafka.brokers=kafka", "brokers"),
        ("models.names={sentiment}", "names"),
        ("kafka.sasl.username=me", "needs a mechanism"),
        ("server.enabled=true", "server.tokenSecret"),
        ("kafka.topics.typo={a,b}", "typo"),
        ("kafka.tls.checkHostname=false", "needs a caSecret"),
        ("models.url=s3://models,models.volume.nfs.path=/", "not both"),
    ],
)
def test_a_wrong_value_is_refused_by_name(setting, complaint):
    with pytest.raises(Failed, match=complaint):
        render(BROKERS, f"--set={setting}")


def test_numbers_arrive_as_they_were_written():
    manifests = render(
        BROKERS, "--set=typos.threshold=0.75,thresholds.aspect=0", images={"tag": 20270102}
    )
    worker = container(manifests, "worker")
    assert worker["image"] == "wenliu:20270102"
    assert environment(worker)["WENLIU_TYPO_THRESHOLD"] == "0.75"
    assert environment(worker)["WENLIU_ASPECT_THRESHOLD"] == "0"
    assert environment(worker)["WENLIU_MAX_MESSAGE_BYTES"] == "1048588"


def test_optional_parts_are_off_by_default():
    kinds = {manifest["kind"] for manifest in render(BROKERS, "--skip-tests")}
    assert kinds == {"Deployment", "Service", "PodDisruptionBudget", "NetworkPolicy"}


def test_the_default_models_are_the_shipped_ones_that_run_unnamed():
    (copy,) = pod_of(find(render(BROKERS), "Deployment", "triton"))["spec"]["initContainers"]
    shipped = {f"/model_repo/{file.parent.name}" for file in SHIPPED_MODELS.glob("*/config.pbtxt")}
    assert set(copy["args"][:-1]) == shipped - {"/model_repo/aspect_zh"}


@pytest.mark.parametrize("name", VALUES)
def test_every_pod_is_confined_beyond_what_restricted_asks(name):
    manifests = render(*VALUES[name])
    assert not any(pod["spec"]["automountServiceAccountToken"] for pod in pods(manifests))
    for each in containers(manifests):
        assert each["securityContext"]["readOnlyRootFilesystem"]
        assert "memory" in each["resources"]["limits"]


def test_every_variable_is_an_option_of_the_worker():
    groups = KafkaSettings, ModelSettings, TritonSettings, WorkerSettings
    options = {f"WENLIU_{name.upper()}" for group in groups for name in group.model_fields}
    assert environment(container(render(*VALUES["everything"]), "worker")).keys() <= options
    assert compose_services()["worker"]["environment"].keys() <= options


@pytest.mark.parametrize("scrapers", [[], [{"podSelector": {"matchLabels": {"app": "scraper"}}}]])
def test_only_workers_servers_and_scrapers_reach_triton(scrapers):
    manifests = render(*VALUES["everything"], networkPolicy={"scrapers": scrapers})
    policy = find(manifests, "NetworkPolicy", "triton")["spec"]
    names = "triton", "worker", "server"
    triton, *callers = (pod_of(find(manifests, "Deployment", name)) for name in names)
    assert selects(policy["podSelector"]["matchLabels"], triton)
    admitted = {port["port"]: rule["from"] for rule in policy["ingress"] for port in rule["ports"]}
    labels = [peer["podSelector"]["matchLabels"] for peer in admitted.pop("grpc")]
    assert [pod for each in labels for pod in pods(manifests) if selects(each, pod)] == callers
    assert admitted == ({"metrics": scrapers} if scrapers else {})


def test_the_server_is_given_every_option_of_its_own_and_none_of_kafkas():
    given = environment(container(render(*VALUES["everything"]), "server")).keys()
    own, *shared = (
        {f"WENLIU_{name.upper()}" for name in group.model_fields}
        for group in (ServerSettings, ModelSettings, TritonSettings)
    )
    assert set(given).difference(*shared) == own - {"WENLIU_TOKEN"}


@pytest.mark.parametrize("peers", [[], [{"podSelector": {"matchLabels": {"app": "shop"}}}]])
def test_only_the_named_callers_reach_the_server(peers):
    manifests = render(*VALUES["everything"], networkPolicy={"callers": peers, "scrapers": []})
    rules = find(manifests, "NetworkPolicy", "server")["spec"].get("ingress", [])
    assert [rule["from"] for rule in rules] == [peers] * len(peers)


def test_triton_may_call_out_only_to_read_an_object_store():
    local, remote = render(BROKERS), render(*VALUES["object-store"])
    assert "Egress" in find(local, "NetworkPolicy", "triton")["spec"]["policyTypes"]
    assert "Egress" not in find(remote, "NetworkPolicy", "triton")["spec"]["policyTypes"]
    assert "--model-repository=s3://models/january" in container(remote, "triton")["args"]


def test_the_corrections_reach_the_worker_as_a_file(tmp_path):
    pairs = {"优惠卷": "优惠券", "花贝": "花呗"}
    manifests = render(BROKERS, typos={"corrections": pairs})
    name = environment(container(manifests, "worker"))["WENLIU_CORRECTIONS"].rpartition("/")[2]
    (stored,) = [each["data"][name] for each in manifests if name in each.get("data", ())]
    (tmp_path / name).write_text(stored, "utf-8")
    assert read_corrections(tmp_path / name) == pairs


def test_the_gpu_values_ask_for_a_gpu_and_the_verifier():
    manifests = render(*VALUES["gpu"])
    triton = container(manifests, "triton")
    (copy,) = pod_of(find(manifests, "Deployment", "triton"))["spec"]["initContainers"]
    assert triton["resources"]["limits"]["nvidia.com/gpu"] == 1
    assert "NVIDIA_VISIBLE_DEVICES" not in environment(triton)
    assert copy["image"] == compose_services()["models-verifier"]["image"]
    assert "/model_repo/typo_verifier_zh" in copy["args"]
    assert environment(container(manifests, "worker"))["WENLIU_VERIFY_TYPOS"] == "true"


@pytest.mark.parametrize("source", ["default", "object-store"])
def test_a_gpu_pod_that_finds_no_usable_gpu_does_not_start(source, tmp_path, monkeypatch):
    manifests = render(*VALUES[source], "--set=triton.gpu=true")
    files, triton = find(manifests, "ConfigMap", "gpu")["data"], container(manifests, "triton")
    for mount in (each for each in triton["volumeMounts"] if each["name"] == "gpu"):
        file = tmp_path / mount["mountPath"].lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(files[mount["subPath"]])
    assert "--model-repository=/gpu" in triton["args"]

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(WenliuError, match="no GPUs are available"), Triton(tmp_path / "gpu"):
        pass
    # With only that demand lifted, it loads, and workers pass it over.
    (config,) = tmp_path.glob("gpu/*/config.pbtxt")
    config.write_text(config.read_text().replace("KIND_GPU", "KIND_CPU"))
    export_rules(tmp_path / "models")
    with (
        Triton(tmp_path / "models", f"--model-repository={tmp_path / 'gpu'}") as server,
        Wenliu(triton=server.address) as wenliu,
    ):
        assert wenliu.tasks == ("sentiment",)


@pytest.mark.parametrize("kafka", [{}, {"topicPrefix": "nlp."}, {"topics": {"text": "reviews"}}])
def test_keda_watches_the_topic_and_group_that_workers_read(kafka, monkeypatch):
    manifests = render(BROKERS, kafka=kafka, worker={"autoscaling": {"enabled": True}})
    for name, value in environment(container(manifests, "worker")).items():
        monkeypatch.setenv(name, value)
    settings = KafkaSettings()
    (trigger,) = find(manifests, "ScaledObject", "worker")["spec"]["triggers"]
    assert trigger["metadata"]["topic"] == settings.topic_for("text")
    assert trigger["metadata"]["consumerGroup"] == settings.group
    assert "replicas" not in find(manifests, "Deployment", "worker")["spec"]


def test_the_values_for_a_platforms_own_streams_reach_the_worker(monkeypatch, tmp_path):
    manifests = render(*VALUES["own-streams"])
    volumes = pod_of(find(manifests, "Deployment", "worker"))["spec"]["volumes"]
    (secrets,) = [each["projected"]["sources"] for each in volumes if each["name"] == "kafka"]
    for source in secrets:
        (tmp_path / source["secret"]["items"][0]["path"]).write_text(source["secret"]["name"])
    variables = environment(container(manifests, "worker"))
    for name, value in variables.items():
        monkeypatch.setenv(name, value.replace("/etc/wenliu/kafka", str(tmp_path)))
    kafka, worker = KafkaSettings(), WorkerSettings()
    assert (kafka.enrich, kafka.topic_for("enriched")) == (True, "labelled")
    assert kafka.sasl_oauth_extension == ["identityPoolId=pool-1", "logicalCluster=lkc-1"]
    assert (worker.output_format, worker.id_field) == ("avro", "after.id")
    assert worker.schema_registry_password_file.read_text() == "registry-user"
    assert variables["OTEL_TRACES_SAMPLER_ARG"] == "0.01"
    triggers = find(manifests, "ScaledObject", "worker")["spec"]["triggers"]
    assert [t["metadata"]["topic"] for t in triggers] == kafka.input_topics == ["reviews", "chats"]


@pytest.mark.parametrize(("enabled", "expected"), [(None, "true"), (False, "false")])
def test_a_password_is_sent_over_tls_unless_that_is_turned_off(enabled, expected):
    sasl = {"mechanism": "PLAIN", "username": "me", "passwordSecret": "kafka"}
    manifests = render(BROKERS, kafka={"sasl": sasl, "tls": {"enabled": enabled}})
    assert environment(container(manifests, "worker"))["WENLIU_KAFKA_TLS"] == expected


def test_the_dockerfile_passes_hadolint():
    # pyproject.toml holds the version bounds that DL3013 looks for on the command line.
    assert run("hadolint", "--ignore=DL3013", ROOT / "Dockerfile") == ""


def test_compose_publishes_only_on_loopback():
    ports = [port for service in compose_services().values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
