"""What an operator sees: probes, metrics and logs."""

import asyncio
import gc
import logging
import socket
import time
import weakref
from unittest.mock import Mock

from support.background import eventually
from support.worker import wenliu
from wenliu.runtime.concurrency import first_to_finish
from wenliu.settings import KafkaSettings, ModelSettings, TritonSettings
from wenliu.workers import logs, metrics
from wenliu.workers.delivery import Delivery
from wenliu.workers.health import Health
from wenliu.workers.records import RecordCodec
from wenliu.workers.settings import Configuration, WorkerSettings
from wenliu.workers.tracing import Tracing


def test_metrics_count_what_was_published_on_loopback_only(embedded, deploy):
    deployment = deploy(embedded)
    worker = deployment.start_worker(stall_timeout=3).ready()
    deployment.send(100)
    deployment.produce(b"", "好好好好好好好好".encode())
    eventually(lambda: deployment.committed() == 102)

    assert worker.metric("wenliu_messages_total") == 102
    assert worker.metric("wenliu_results_total", task="sentiment", label="negative") == 50
    assert worker.metric("wenliu_results_total", label="empty") == 1
    assert worker.metric("wenliu_batch_messages_sum") == 102
    assert worker.metric("wenliu_latency_seconds_bucket", le="120.0") == 102
    assert worker.metric("wenliu_padding_tokens_total") < worker.metric("wenliu_tokens_total")
    for stage in ("decode", "segment", "infer", "encode", "publish", "commit"):
        eventually(lambda stage=stage: worker.metric("wenliu_stage_seconds_sum", stage=stage) > 0)
    no_lag = f'wenliu_lag_messages{{partition="3",topic="{deployment.input}"}} 0.0'
    eventually(lambda: no_lag in worker.get("/metrics")[1])
    assert worker.get("/healthz")[0] == 200
    with socket.socket() as other_address:
        assert other_address.connect_ex(("127.0.0.2", worker.port)) != 0


async def deliver_while(deployment, observe, stall_timeout=120):
    """Delivery in this process, with a batcher that never answers a text with 慢."""
    kafka = KafkaSettings(**deployment.kafka)
    configuration = Configuration(kafka, ModelSettings(), TritonSettings(), WorkerSettings())
    health = Health(stall_timeout)
    health.passed("models")
    health.passed("output")

    async def answer(requests):
        if any("慢" in request.text for request in requests):
            await asyncio.Event().wait()
        return [[{"id": r.id, "task": "sentiment", "skipped": "empty"}] for r in requests]

    codec = RecordCodec(configuration, None)
    delivery = Delivery(configuration, codec, Mock(answer=answer), health, Tracing())
    await first_to_finish(delivery.run(), asyncio.to_thread(observe, health))


async def test_liveness_fails_on_work_without_progress_but_not_on_idleness(embedded, deploy):
    def observe(health):
        eventually(lambda: not health.problems)
        time.sleep(4)
        assert not health.stalled()
        deployment.produce({"text": "慢"})
        eventually(health.stalled)

    deployment = deploy(embedded, Mock())
    await deliver_while(deployment, observe, stall_timeout=3)
    assert deployment.committed() == 0


async def test_short_messages_pass_long_ones_unless_they_share_a_key(embedded, deploy, monkeypatch):
    def observe(_):
        eventually(lambda: "behind" in deployment.answered(), 30)
        deployment.produce(*[long] * 100, partition=0, options={"compression.type": "zstd"})
        eventually(lambda: metrics.REGISTRY.get_sample_value("wenliu_held_messages") > 50)
        deployment.produce({"text": "好", "id": "beside"}, partition=1)
        eventually(lambda: "beside" in deployment.answered(), 30)

    monkeypatch.setattr("wenliu.workers.delivery._SETTLE_SECONDS", 0)
    deployment, long = deploy(embedded, Mock()), "慢".encode() * 100_000
    deployment.produce(*[long] * 13, {"text": "好", "id": "in turn"}, key="a", partition=0)
    deployment.produce({"text": "好", "id": "behind"}, key="b", partition=0)
    await deliver_while(deployment, observe)
    assert deployment.answered().keys() == {"behind", "beside"}
    assert metrics.REGISTRY.get_sample_value("wenliu_held_messages") < 110


def test_a_repeated_warning_is_held_back_and_then_counted(monkeypatch):
    limit, now = logs._RateLimit(), Mock(return_value=0)
    monkeypatch.setattr(logs.time, "monotonic", now)
    lines = [logging.makeLogRecord({"levelno": logging.WARNING}) for _ in range(4)]
    assert [limit.filter(line) for line in lines[:3]] == [True, False, False]
    now.return_value = 11
    assert limit.filter(lines[3])
    assert lines[3].fields == {"suppressed": 2}


def test_a_taken_http_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ended = wenliu("worker", http_port=port)
    assert ended.returncode == 1
    assert f"error: Cannot serve HTTP on 127.0.0.1:{port}" in ended.stderr


async def test_a_batch_that_was_waited_for_is_freed_without_the_garbage_collector():
    async def attempt():
        return set()

    gc.disable()
    try:
        outcome = weakref.ref(await Health(1).persist("triton", attempt))
        assert outcome() is None
    finally:
        gc.enable()
