"""The rendered pods, run from the images that the Dockerfile's steps build."""

import re
import ssl
import subprocess
from contextlib import closing

import pytest
import trustme
from prometheus_client.parser import text_string_to_metric_families

from deploy.chart import BROKERS, VALUES, compose_services, find, render, selects
from deploy.images import build
from deploy.node import in_bytes
from deploy.queries import alert_queries, dashboard_queries
from support.background import entered, eventually
from support.deployment import Deployment
from support.gateway import PASSWORD, USER, gateway
from support.rules import export_rules
from support.server import Server
from wenliu.local.processes import LOOPBACK, free_port

ON = {"enabled": True}


def test_the_worker_image_has_no_torch_no_model_and_no_root_user(images):
    image = images[compose_services()["worker"]["image"]]
    assert not image.user.startswith("0")
    assert not list(image.root.glob("opt/**/site-packages/torch"))
    assert not list(image.root.glob("opt/**/model.pt"))
    check = [*image.sandbox(image.user), *image.entrypoint, *image.cmd, "--help"]
    assert subprocess.run(check, env=image.env, capture_output=True).returncode == 0


def test_the_worker_image_cuts_words_for_the_papers_models_with_nowhere_to_write(images):
    image = images[compose_services()["worker"]["image"]]
    script = "from wenliu.text.python_jieba import PythonJieba as J; print(J().tag('明天见'))"
    check = [*image.sandbox(image.user, "--remount-ro", "/"), "python", "-c", script]
    assert "'明天'" in subprocess.check_output(check, env=image.env, encoding="utf-8")


def test_a_release_goes_from_no_topics_to_results_and_metrics(node, tansu):
    manifests = render(
        kafka={"brokers": tansu.address},
        createTopics=ON,
        loadTest=ON | {"rate": 10_000, "duration": 1},  # a backlog, for the most memory
        monitoring={"serviceMonitor": ON},
    )
    node.complete(find(manifests, "Job", "topics"))
    running = node.roll_out(manifests)
    print(node.complete(find(manifests, "Pod", "test")))
    print(node.complete(find(manifests, "Job", "load-test")))

    named = re.findall(r"(\w+)\{", " ".join(alert_queries() + dashboard_queries()))
    eventually(lambda: set(named) <= scrape(manifests, running.values()), 10)
    for name, pod in running.items():
        assert pod.passes("livenessProbe")
        print(f"{name}: at most {pod.peak_memory() >> 20} MiB")
        assert pod.peak_memory() < in_bytes(pod.container["resources"]["requests"]["memory"])
        pod.stop()


def scrape(manifests, pods):
    """The names of the series that the ServiceMonitor would find."""
    monitor = find(manifests, "ServiceMonitor", "metrics")["spec"]
    (endpoint,) = monitor["endpoints"]
    pages = [
        pod.get(port["targetPort"], endpoint["path"])[1]
        for service in manifests
        if service["kind"] == "Service" and selects(monitor["selector"]["matchLabels"], service)
        for port in service["spec"]["ports"]
        if port["name"] == endpoint["port"]
        for pod in pods
        if selects(service["spec"]["selector"], pod.template)
    ]
    families = [family for page in pages for family in text_string_to_metric_families(page)]
    samples = {sample.name for family in families for sample in family.samples}
    # The parser adds _total to Triton's counters, which Prometheus itself does not.
    declared = "nv_", "wenliu_validation_"  # and only some models have the latter
    return samples | {family.name for family in families if family.name.startswith(declared)}


def test_model_upgrades_and_a_rollback_under_load_lose_and_mislabel_nothing(node, tansu, tmp_path):
    labels = [("positive", "negative"), ("good", "bad")]
    for version, names in enumerate(labels, start=1):
        export_rules(tmp_path / "models", labels=names)
        export_rules(tmp_path / "models", task="mood")
        image = build("models", tmp_path, model_repo=tmp_path / "models")
        node.images[f"wenliu-models:{version}"] = image

    with closing(Deployment(tansu, None, tmp_path, ("sentiment", "mood"))) as topics:
        kafka = {"brokers": tansu.address, "topicPrefix": topics.prefix}

        def release(tag, *names):
            replaced = node.roll_out(render(kafka=kafka, models={"tag": tag, "names": names}))
            sent = topics.sent
            first = eventually(lambda: topics.answered().get(sent + 20))
            assert first.fields["model_version"] == tag
            return set(replaced)

        with topics.under_load():
            release(1, "sentiment_zh")
            assert release(2, "sentiment_zh") == {"triton"}
            assert release(2, "sentiment_zh", "mood_zh") == {"triton", "worker"}
            assert topics.wait_for(1, "mood")
            release(1, "sentiment_zh")
        topics.assert_nothing_lost(labels)


def test_a_missing_model_stops_its_pod_before_triton_starts(node):
    manifests = render(BROKERS, models={"names": ["spam_zh"]})
    with pytest.raises(AssertionError, match="spam_zh"):
        node.start(find(manifests, "Deployment", "triton"))


def test_models_on_a_volume_answer_over_tls_and_sasl_from_secrets(node, embedded, tmp_path):
    export_rules(tmp_path / "claim" / "january")
    node.claims["models"] = tmp_path / "claim"

    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.configure_trust(tls)
    authority.issue_cert(LOOPBACK).configure_cert(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    client = authority.issue_cert("worker")
    node.secrets = {
        "kafka-ca": {"ca.crt": authority.cert_pem.bytes()},
        "kafka-client": {
            "tls.crt": client.cert_chain_pems[0].bytes(),
            "tls.key": client.private_key_pem.bytes(),
        },
        "kafka-user": {"password": PASSWORD.encode()},
        "wenliu-token": {"token": b"sesame\n"},
    }

    for topic in ("reviews", "support.sentiment", "support.dead-letter"):
        embedded.create_topic(topic)
    port = free_port()
    manifests = render(
        *VALUES["everything"],
        kafka={"brokers": f"{LOOPBACK}:{port}", "sasl": {"username": USER}},
        images={"registry": "", "tag": ""},
        models={"names": ["sentiment_zh"]},
        typos={"verify": False},
    )
    with entered(gateway(port, embedded.cluster.private_port, tls, "SCRAM-SHA-512")):
        embedded.cluster.advertise(port)
        running = node.roll_out(manifests)
        node.complete(find(manifests, "Pod", "test"))
    assert "wenliu_results_total{label=" in running["worker"].get("http", "/metrics")[1]

    server = Server(f"http://{running['server'].address}:8080")
    assert server.analyze({"text": "差"}).status == 401
    answer = server.analyze({"text": "差"}, authorization="Bearer sesame").body
    assert answer["sentiment"]["label"] == "negative"
    assert "wenliu_http_seconds_count" in scrape(manifests, [running["server"]])
    running["server"].stop()
