"""`wenliu dev` starts and stops as one."""

import json
import shutil
import signal
import socket
from contextlib import aclosing
from subprocess import PIPE
from urllib.request import urlopen

import psutil
import pytest

from support.background import eventually
from support.dev import dev
from support.server import Server
from support.worker import wenliu
from wenliu import Client
from wenliu.local import stack
from wenliu.local.triton import server_home
from wenliu.settings import ModelSettings, TopicSettings
from wenliu.workers.settings import WorkerSettings

needs_triton = pytest.mark.skipif(not server_home(), reason="Triton has no wheel for this platform")


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 0), (signal.SIGKILL, -9)])
def test_it_answers_and_leaves_no_process_however_it_ends(rules_repository, stop, status):
    with dev("--model-repo", rules_repository, "--topic", "text=reviews") as (process, addresses):
        kafka = {"brokers": addresses["brokers"], "topic": "text=reviews"}
        assert wenliu("send", "--text=很差", **kafka).stderr == "Sent 1.\n"
        assert json.loads(wenliu("tail", "--count=1", **kafka).stdout)["label"] == "negative"
        worker = Server(addresses["http"])
        assert "<textarea" in worker.get("/").body
        assert worker.analyze({"text": "很差"}).body["sentiment"]["label"] == "negative"
        assert worker.analyze({"text": "好"}, host="shop.example").status == 403
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(True)]
        sockets = [each for member in family for each in member.net_connections()]
        hosts = {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}
        assert hosts <= {"127.0.0.1", "::ffff:127.0.0.1"}
        process.send_signal(stop)
        assert process.wait(30) == status


def test_nothing_is_dropped_however_late_it_is_read(rules_repository, tmp_path):
    file, meta = tmp_path / "large.jsonl", {"echoed": "x" * 50_000}
    lines = (json.dumps({"id": number, "text": "好", "meta": meta}) for number in range(150))
    file.write_text("\n".join(lines))  # 7.5 MB in and out; the mock keeps 5 MiB a partition
    with dev("--model-repo", rules_repository) as (_, addresses):
        kafka = {"brokers": addresses["brokers"]}
        assert wenliu("send", file, "--key=one", **kafka).stderr == "Sent 150.\n"
        answered = f"{addresses['http']}/metrics"
        eventually(lambda: b"wenliu_messages_total 150.0" in urlopen(answered).read())
        printed = wenliu("tail", "--no-follow", **kafka).stdout.splitlines()
    assert [json.loads(line)["id"] for line in printed] == list(range(150))


@needs_triton
@pytest.mark.parametrize("part", ["Triton", "One of Triton's model processes"])
def test_it_ends_and_says_why_when_a_part_of_triton_dies(rules_repository, part):
    with dev("--model-repo", rules_repository, "--no-worker", stderr=PIPE) as (process, _):
        triton, model = psutil.Process(process.pid).children(recursive=True)
        (triton if part == "Triton" else model).kill()
        assert process.wait(90) == 1
        assert f"{part} ended unexpectedly" in process.stderr.read()


@needs_triton
async def test_folders_that_hold_no_wenliu_model_are_passed_over(rules_repository, tmp_path):
    repository = shutil.copytree(rules_repository, tmp_path / "models")
    for stray in (".git/objects", "__MACOSX", "lost+found", "foreign/1"):
        (repository / stray).mkdir(parents=True)
    (repository / "foreign" / "config.pbtxt").write_text('backend: "onnxruntime"')
    models = ModelSettings(model_repo=repository)
    async with stack.local_stack(TopicSettings(), models, None) as running:
        assert running.triton
        assert running.tasks == ("sentiment",)


@pytest.mark.parametrize("option", ["--port", pytest.param("--triton-port", marks=needs_triton)])
def test_a_taken_port_is_named(option):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ended = wenliu("dev", "--port=0", "--triton-port=0", option, port)
    assert ended.returncode == 1
    assert f"port {port}: Address already in use. Choose another with {option}." in ended.stderr


async def test_without_tritons_wheel_the_worker_runs_the_models(rules_repository, monkeypatch):
    monkeypatch.setattr(stack, "server_home", lambda: None)
    settings = TopicSettings(), ModelSettings(model_repo=rules_repository), WorkerSettings()
    async with stack.local_stack(*settings) as running, Client(running.kafka) as client:
        await client.send("很差")
        async with aclosing(client.results()) as results:
            assert (running.triton, (await anext(results))["label"]) == (None, "negative")
