"""What an operator sees: probes, metrics and logs."""

import asyncio
import logging
import socket
from unittest.mock import Mock

from support.background import eventually
from support.worker import wenliu
from wenliu.runtime.concurrency import first_to_finish
from wenliu.settings import KafkaSettings, ModelSettings, TritonSettings
from wenliu.workers import logs
from wenliu.workers.delivery import Delivery
from wenliu.workers.health import Health
from wenliu.workers.settings import Configuration, WorkerSettings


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
    eventually(lambda: 'wenliu_lag_messages{partition="3"} 0.0' in worker.get("/metrics")[1])
    assert worker.get("/healthz")[0] == 200
    with socket.socket() as other_address:
        assert other_address.connect_ex(("127.0.0.2", worker.port)) != 0


async def test_liveness_fails_on_work_without_progress_but_not_on_idleness(embedded, deploy):
    deployment = deploy(embedded, Mock())
    settings = (
        KafkaSettings(**deployment.kafka),
        ModelSettings(),
        TritonSettings(),
        WorkerSettings(),
    )
    health = Health(stall_timeout=3)
    health.passed("models")
    health.passed("output")

    async def never_answer(_):
        await asyncio.Event().wait()

    async def observe():
        await asyncio.to_thread(eventually, lambda: not health.problems)
        await asyncio.sleep(4)
        assert not health.stalled()
        await asyncio.to_thread(deployment.send, 1)
        await asyncio.to_thread(eventually, health.stalled)

    delivery = Delivery(Configuration(*settings), Mock(answer=never_answer), health)
    await first_to_finish(delivery.run(), observe())
    assert deployment.committed() == 0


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
