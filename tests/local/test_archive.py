"""The embedded broker keeps every record, for any client."""

import errno
import os
import random
import tempfile
from contextlib import closing

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from support.background import entered, eventually
from wenliu.local.archive import Archive
from wenliu.local.broker import embedded_broker
from wenliu.local.processes import LOOPBACK, free_port


@pytest.fixture
def client():
    port = free_port()
    with tempfile.TemporaryFile() as file, entered(embedded_broker(port, Archive(file))) as cluster:
        cluster.create_topic("topic")
        yield {"bootstrap.servers": f"{LOOPBACK}:{port}", "log_level": 0}


def read(client, count, start=None):
    reading = {"group.id": "reader", "auto.offset.reset": "earliest", "check.crcs": True}
    with closing(Consumer(client | reading | {"fetch.wait.max.ms": 10})) as consumer:
        consumer.assign([TopicPartition("topic", 0, *filter(None, [start]))])
        return [(each.offset(), each.value()) for each in consumer.consume(count, 60)]


@pytest.mark.parametrize(
    "options", [{"enable.idempotence": True}, {"acks": 0}, {"compression.type": "zstd"}]
)
def test_any_offset_can_be_read_past_the_mocks_own_limit(client, options):
    chance, producer = random.Random(0), Producer(client | options)
    values = [chance.randbytes(chance.randrange(1, 80_000)) for _ in range(200)]  # 8 MB
    for value in values:
        producer.produce("topic", value, partition=0)
    assert producer.flush(60) == 0
    records = list(enumerate(values))
    assert read(client, 200) == records
    for start in chance.sample(range(1, 60), 3):
        assert read(client, 5, start) == records[start : start + 5]


def test_a_full_disk_is_named_and_nothing_is_confirmed_until_it_has_room(
    client, monkeypatch, caplog
):
    def refuse(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    producer = Producer(client)
    with monkeypatch.context() as full:
        full.setattr(os, "pwrite", refuse)
        producer.produce("topic", b"kept", partition=0)
        eventually(lambda: "senders wait: No space left" in caplog.text)
        assert producer.flush(0.1) == 1
    assert producer.flush(60) == 0
    assert read(client, 1) == [(0, b"kept")]
