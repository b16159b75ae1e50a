"""Where Apache Kafka's group coordinator and logs go beyond the local brokers', staged."""

import asyncio
import socket
import struct
import time
from contextlib import closing

from aiokafka.conn import create_conn
from aiokafka.protocol.produce import ProduceRequest
from confluent_kafka import Consumer, KafkaError, TopicPartition

from support.background import eventually, run
from support.batches import commit_marker
from support.gateway import (
    FETCH,
    HEARTBEAT,
    JOIN_GROUP,
    LIST_OFFSETS,
    METADATA,
    OFFSET_COMMIT,
    OFFSET_FETCH,
    staged,
)
from wenliu import Client
from wenliu.local.processes import LOOPBACK


def commit(deployment, offset, metadata=""):
    options = {"bootstrap.servers": deployment.broker.address, "group.id": deployment.prefix}
    with closing(Consumer(options)) as consumer:
        offsets = [TopicPartition(deployment.input, 0, offset, metadata)]
        consumer.commit(offsets=offsets, asynchronous=False)


def test_a_topic_made_anew_under_a_held_up_worker_is_read_from_its_start(embedded, deploy):
    held_up, waiting = [], set()

    async def hold(asked):
        while held_up and asked.key in (FETCH, LIST_OFFSETS, METADATA):
            waiting.add(asked.key)
            await asyncio.sleep(0.05)

    with staged(embedded, hold):
        deployment = deploy(embedded)
        deployment.produce(*[{"text": "好", "id": "old"}] * 10, partition=0)
        worker = deployment.start_worker()
        eventually(lambda: deployment.committed() == 10)
        held_up.append(True)
        eventually(lambda: waiting)
        embedded.cluster.call("topic_delete", deployment.input.encode())
        embedded.create_topic(deployment.input)
        new = ({"text": "好", "id": number} for number in range(30))
        deployment.produce(*new, partition=0, options={"client.id": "another"})
        held_up.clear()
        eventually(lambda: deployment.answered().keys() == {"old", *range(30)}, 60)
    assert worker.logged("made anew")


def test_an_offset_that_was_committed_for_an_earlier_topic_skips_nothing(embedded, deploy):
    deployment = deploy(embedded)
    deployment.produce(*({"text": "好", "id": number} for number in range(3)), partition=0)
    commit(deployment, 2, "topic-id:0123")
    deployment.start_worker()
    assert deployment.wait_for(1, "sentiment")[0].fields["id"] == 0


def test_a_coordinator_that_has_moved_does_not_rewind_the_group(embedded, deploy):
    refusals = [KafkaError.NOT_COORDINATOR, KafkaError.COORDINATOR_LOAD_IN_PROGRESS]

    async def refuse(asked):
        if asked.key == OFFSET_FETCH and refusals:
            return struct.pack(">iih", 0, 0, refusals.pop())  # no topics, and the group's error
        return None

    with staged(embedded, refuse):
        deployment = deploy(embedded)
        deployment.produce(*({"text": "好", "id": number} for number in range(3)), partition=0)
        commit(deployment, 2)
        deployment.start_worker()
        assert deployment.wait_for(1, "sentiment")[0].fields["id"] == 2
    assert not refusals


def test_a_frozen_coordinator_pauses_the_worker_and_is_soon_given_up(embedded, deploy):
    frozen = []

    async def freeze(asked):
        if frozen and asked.key in (HEARTBEAT, OFFSET_COMMIT):
            await asyncio.sleep(60)

    with staged(embedded, freeze):
        deployment = deploy(embedded)
        worker = deployment.start_worker()
        with deployment.under_load():
            deployment.keeps_answering()
            frozen.append(True)
            eventually(lambda: not worker.is_ready(), 25)
            answered = worker.metric("wenliu_messages_total")
            time.sleep(1)
            assert worker.metric("wenliu_messages_total") == answered
            committed = deployment.committed()
            frozen.clear()
        eventually(lambda: deployment.committed() > committed, 25)
        eventually(lambda: deployment.committed() == deployment.sent)
        deployment.assert_nothing_lost()


async def test_silent_bootstrap_brokers_are_passed_over(embedded):
    embedded.create_topic("wenliu.text")
    with socket.create_server((LOOPBACK, 0)) as silent:
        brokers = [f"{LOOPBACK}:{silent.getsockname()[1]}"] * 9 + [embedded.address]
        async with Client(",".join(brokers)) as client:
            assert await client.send("好") == 1


def test_offsets_reach_the_end_of_a_log_that_ends_in_transaction_markers(embedded, deploy):
    async def end_transaction(partition):
        connection = await create_conn(LOOPBACK, embedded.cluster.private_port)
        batches = [(deployment.input, [(partition, commit_marker())])]
        await connection.send(ProduceRequest(None, 1, 1000, batches))
        connection.close()

    deployment = deploy(embedded)
    deployment.produce({"text": "好"}, partition=0)
    run(end_transaction(0))
    deployment.start_worker()
    eventually(lambda: deployment.committed() == 2, 60)
    run(end_transaction(1))
    eventually(lambda: deployment.committed() == 3, 60)
    assert len(deployment.wait_for(1)) == 1


def test_an_outside_broker_is_asked_for_a_session_that_kafka_allows(embedded, deploy, monkeypatch):
    sessions = []

    async def note(asked):
        if asked.key == JOIN_GROUP:
            sessions.extend(struct.unpack_from(">i", asked.body, 2 + len(deployment.prefix)))

    monkeypatch.setenv("WENLIU_TEST_BROKERS", embedded.address)
    with staged(embedded, note):
        deployment = deploy(embedded)
        deployment.start_worker()
        assert min(eventually(lambda: sessions)) >= 6000
