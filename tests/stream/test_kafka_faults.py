"""The broker is away, refuses, or lacks something."""

import time

import pytest
from confluent_kafka import KafkaError

from support.background import eventually
from support.brokers import OFFSET_COMMIT, PRODUCE


def test_a_broker_outage_is_waited_out_quietly(embedded, deploy):
    deployment = deploy(embedded)
    worker = deployment.start_worker(stall_timeout=7).ready()
    with deployment.under_load():
        deployment.keeps_answering()
        with embedded.down():
            eventually(lambda: not worker.is_ready())
            time.sleep(8)
            assert worker.get("/healthz")[0] == 200
            assert len(worker.log().splitlines()) < 40
        worker.ready()
    deployment.assert_nothing_lost()


def test_sigterm_during_a_broker_outage_still_exits_in_time(embedded, deploy):
    deployment = deploy(embedded)
    worker = deployment.start_worker().ready()
    with deployment.under_load():
        deployment.keeps_answering()
        with embedded.down():
            time.sleep(1)
            worker.process.terminate()
            assert worker.process.wait(10) == 0
    deployment.start_worker()
    deployment.assert_nothing_lost()


@pytest.mark.parametrize(
    "error", [KafkaError.NOT_ENOUGH_REPLICAS, KafkaError.TOPIC_AUTHORIZATION_FAILED]
)
def test_nothing_is_committed_while_produce_requests_are_refused(embedded, deploy, error):
    deployment = deploy(embedded)
    deployment.send(500)
    embedded.refuse(PRODUCE, [error] * 10_000)
    worker = deployment.start_worker()
    eventually(lambda: worker.logged("did not confirm") or worker.logged("error produce response"))
    time.sleep(1)
    assert len(worker.logged("Joined")) == len(deployment.inputs)
    if error == KafkaError.TOPIC_AUTHORIZATION_FAILED:
        assert "did not confirm" in worker.get("/readyz")[1]
    worker.kill()
    embedded.accept(PRODUCE)
    deployment.start_worker()
    deployment.assert_nothing_lost()


def test_passing_refusals_are_retried_in_order(embedded, deploy):
    deployment = deploy(embedded, enrich=True)
    for _ in range(20):
        deployment.send(500)
    refusals = [KafkaError.UNKNOWN, 0, KafkaError.OUT_OF_ORDER_SEQUENCE_NUMBER, 0]
    embedded.refuse(PRODUCE, [*refusals, KafkaError.NOT_LEADER_FOR_PARTITION] * 3)
    embedded.refuse(OFFSET_COMMIT, [KafkaError.UNKNOWN, KafkaError.REBALANCE_IN_PROGRESS])
    deployment.start_worker()
    deployment.assert_nothing_lost()
    eventually(lambda: deployment.committed() == deployment.sent)


def test_a_missing_input_topic_is_named_and_waited_for(broker, deploy):
    deployment = deploy(broker, create_input=False)
    worker = deployment.start_worker()
    eventually(lambda: worker.logged(f"The topic {deployment.input} does not exist"))
    status, body = worker.get("/readyz")
    assert (status, deployment.input in body) == (503, True)
    broker.create_topic(deployment.input)
    deployment.send(10)
    deployment.assert_nothing_lost()


def test_a_missing_output_topic_is_named_and_waited_for_but_not_created(embedded, deploy):
    deployment = deploy(embedded)
    deployment.send(10)
    worker = deployment.start_worker(topic=f"{deployment.roles[0]}=absent")
    eventually(lambda: worker.logged("The topic absent does not exist") or worker.is_ready())
    assert not worker.is_ready()
    assert "absent" not in deployment.producer().list_topics().topics
    embedded.create_topic("absent")
    eventually(lambda: deployment.committed() == 10)


def test_an_offset_that_left_retention_is_reported(embedded, deploy):
    deployment = deploy(embedded)
    deployment.produce({"text": "好"}, partition=0)
    worker = deployment.start_worker()
    eventually(lambda: deployment.committed() == 1)
    worker.process.terminate()
    worker.process.wait()
    for _ in range(7):  # the embedded broker keeps 5 MiB
        deployment.produce({"text": "好", "padding": "x" * 1_000_000}, partition=0)
    deployment.produce({"text": "好", "id": "last"}, partition=0)

    worker = deployment.start_worker()
    eventually(lambda: "last" in deployment.answered())
    (line,) = worker.logged("retention")
    assert (line["level"], line["partition"], line["offset"]) == ("error", 0, 1)
    assert worker.metric("wenliu_expired_offsets_total") == 1


def test_compressed_input_is_read(embedded, deploy):
    deployment = deploy(embedded)
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        deployment.send(200, **{"compression.type": codec, "linger.ms": 100})
    deployment.start_worker()
    deployment.assert_nothing_lost()
