"""Triton is down, slow, restarting or changing. None of it may become a dead letter."""

import asyncio
import shutil
import socket
import time
from types import SimpleNamespace

import pytest

from support.background import entered, eventually
from support.gateway import relay
from support.rules import export_rules
from support.triton import Triton
from wenliu.engines.triton import TritonEngine
from wenliu.schemas.errors import Unavailable
from wenliu.schemas.messages import Request
from wenliu.settings import ModelSettings, TritonSettings
from wenliu.workers.replicas import Replicas

POLLING = "--model-control-mode=poll", "--repository-poll-secs=1"


def test_a_triton_that_is_late_killed_and_restarted_loses_nothing(broker, deploy, rules_repository):
    triton = Triton(rules_repository)
    deployment = deploy(broker, triton)
    worker = deployment.start_worker(stall_timeout=5)
    eventually(lambda: worker.logged("Triton at"))
    with deployment.under_load(), triton:
        deployment.keeps_answering()
        triton.kill()
        eventually(lambda: not worker.is_ready())
        time.sleep(worker.session_timeout + 2)  # longer than the session and the stall timeouts
        assert worker.get("/healthz")[0] == 200
        triton.start()
        deployment.keeps_answering()
        triton.close()
    with triton:
        deployment.assert_nothing_lost()
    assert len(worker.logged("Joined")) == len(deployment.inputs)


def test_a_frozen_triton_is_waited_for_with_bounded_work(embedded, deploy, rules_repository):
    with Triton(rules_repository) as triton:
        deployment = deploy(embedded, triton)
        worker = deployment.start_worker(triton_timeout=1).ready()
        with triton.frozen():
            deployment.send(30_000)
            eventually(lambda: worker.logged("DEADLINE_EXCEEDED"))
            eventually(lambda: worker.metric("wenliu_lag_messages") == deployment.sent)
            eventually(lambda: worker.metric("wenliu_held_messages") > 16_000)
            time.sleep(2)  # for it to fetch more, if it would
            assert worker.metric("wenliu_held_messages") < 21_000
            assert 0 < worker.metric("wenliu_batch_messages_count") <= 3
            assert deployment.committed() == 0
            worker.process.terminate()
            assert worker.process.wait(10) == 0
        triton.close()  # it does not always survive the thaw
        triton.start()
        deployment.start_worker()
        deployment.assert_nothing_lost()


@pytest.mark.parametrize("harm", ["stops", "stalls"])
def test_a_text_that_brings_triton_down_harms_only_itself(embedded, deploy, rules_triton, harm):
    async def look(data):
        if "龘".encode("utf-32-le") in data:
            if harm == "stalls":
                await asyncio.sleep(1.5)
            raise ConnectionResetError

    with entered(relay(rules_triton.port, look)) as triton:
        deployment = deploy(embedded, SimpleNamespace(address=triton.address))
        deployment.produce(*({"text": text} for text in "好" * 20 + "龘" + "好" * 20), partition=0)
        deployment.start_worker(triton_timeout=1)
        eventually(lambda: deployment.committed() == 41)
    (letter,) = deployment.wait_for(1, "dead-letter")
    assert (letter.fields["reason"], letter.fields["offset"]) == ("inference_failed", 20)
    assert len(deployment.wait_for(40, "sentiment")) == 40


async def test_a_long_text_never_queues_a_second_call_for_a_model(rules_triton, monkeypatch):
    running, most, infer = [], [], TritonEngine.infer

    async def counted(*arguments):
        running.append(True)
        most.append(len(running))
        outputs = await infer(*arguments)
        running.pop()
        return outputs

    monkeypatch.setattr(TritonEngine, "infer", counted)
    replicas = Replicas(ModelSettings(), TritonSettings(triton=rules_triton.address))
    await replicas.analyze([Request(text="很好，" * 20_000)])
    await replicas.close()
    assert (len(most) > 3, max(most)) == (True, 1)


async def test_a_connection_that_cannot_be_renewed_is_kept(rules_triton, monkeypatch):
    monkeypatch.setattr("wenliu.workers.replicas.CONNECTION_SECONDS", 0)
    async with relay(rules_triton.port) as triton:
        replicas = Replicas(ModelSettings(), TritonSettings(triton=triton.address))
        await replicas.refresh()
        triton.close()  # to new connections only
        await replicas.refresh()
        ((result,),) = await replicas.analyze([Request(text="好")])
        assert result["label"] == "positive"
        await replicas.close()


def test_new_versions_never_mix_labels_and_a_broken_one_is_an_outage(embedded, deploy, tmp_path):
    repository = tmp_path / "models"
    versions = ("positive", "negative"), ("never", "seen"), ("glad", "cross")
    export_rules(repository, labels=versions[0])
    with Triton(repository, *POLLING) as triton:
        deployment = deploy(embedded, triton)
        worker = deployment.start_worker()
        with deployment.under_load():
            deployment.keeps_answering()
            export_rules(repository, labels=versions[1], broken=True)
            eventually(lambda: "fails even on its probe" in worker.get("/readyz")[1])
            export_rules(repository, labels=versions[2])
            eventually(lambda: deployment.outputs()[-1].fields["model_version"] == 3)
        deployment.assert_nothing_lost(versions)


async def test_batches_spread_over_the_replicas_behind_a_name(rules_triton, tmp_path, monkeypatch):
    export_rules(tmp_path / "models", labels=("glad", "cross"))
    export_rules(tmp_path / "models", "mood", ("calm", "tense"))
    hosts, resolve = ["127.0.0.1", "127.0.0.2"], socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda _, *rest: [a for h in hosts for a in resolve(h, *rest)]
    )
    replicas = Replicas(ModelSettings(), TritonSettings(triton=f"triton:{rules_triton.port}"))

    async def labels():
        await replicas.refresh()
        outcomes = [await replicas.analyze([Request(text="好")]) for _ in range(4)]
        return {result["label"] for (results,) in outcomes for result in results}

    assert await labels() == {"positive"}
    with Triton(tmp_path / "models", host=hosts[1], port=rules_triton.port):
        assert await labels() == {"positive", "glad"}
        hosts.pop(0)
        assert await labels() == {"glad", "calm"}  # a new task, now that every replica has it
    with pytest.raises(Unavailable, match=r"127\.0\.0\.2"):
        await labels()
    await replicas.close()


async def test_a_model_that_disappears_is_an_outage_not_a_missing_result(tmp_path):
    repository = tmp_path / "models"
    export_rules(repository)
    export_rules(repository, "mood")
    with Triton(repository) as triton:
        replicas = Replicas(ModelSettings(), TritonSettings(triton=triton.address))
        assert len((await replicas.analyze([Request(text="好")]))[0]) == 2
        triton.close()
        shutil.rmtree(repository / "mood_zh")
        with pytest.raises(Unavailable):
            await replicas.refresh()
        triton.start()
        with pytest.raises(Unavailable, match="no longer serves mood_zh"):
            await replicas.analyze([Request(text="好")])
        await replicas.close()
