"""`send`, `tail` and `replay`, and the client behind them."""

import asyncio
from contextlib import aclosing, closing

import msgpack
import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from confluent_kafka.admin import AdminClient

from wenliu import Client
from wenliu.kafka.replay import replay
from wenliu.local.broker import PARTITIONS
from wenliu.schemas.errors import WenliuError
from wenliu.settings import KafkaSettings


def requests(deployment):
    """All that the input topic holds."""
    options = {"bootstrap.servers": deployment.broker.address, "group.id": "test"}
    with closing(Consumer(options | {"enable.partition.eof": True})) as consumer:
        partitions = range(PARTITIONS)
        consumer.assign([TopicPartition(deployment.input, p, OFFSET_BEGINNING) for p in partitions])
        found, ended = [], set()
        while len(ended) < PARTITIONS:
            message = consumer.poll(60)
            if message.error():
                ended.add(message.partition())
            else:
                found.append(msgpack.loads(message.value()))
        return found


def put(deployment, role, partition, fields):
    producer = deployment.producer()
    producer.produce(f"{deployment.prefix}.{role}", msgpack.dumps(fields), partition=partition)
    assert producer.flush(60) == 0


def put_letter(deployment, name, reason="unknown_task"):
    original = {"topic": deployment.input, "partition": 0, "offset": 0, "content_type": None}
    fields = {"reason": reason, "detail": "", "default_id": name, "value": msgpack.dumps(name)}
    put(deployment, "dead-letter", 0, original | fields)


def recreate(embedded, topic, partitions=PARTITIONS):
    embedded.cluster.call("topic_delete", topic.encode())
    embedded.cluster.create_topic(topic, partitions)


async def resent(deployment, reason=None, again=False):
    return (await replay(KafkaSettings(**deployment.kafka), reason, again=again)).resent


def test_default_ids_never_repeat_and_end_in_the_line_number(embedded, deploy, tmp_path):
    deployment, file = deploy(embedded), tmp_path / "texts.txt"
    file.write_text('好\n\n差\n{"id": 1, "text": "好"}\n', "utf-8")
    for _ in range(2):
        deployment.command("send", file, "--text=好", "--key=one")
    ids = [request["id"] for request in requests(deployment)]
    assert ids[3::4] == [1, 1]
    del ids[3::4]
    assert len(set(ids)) == 6
    assert [each.rpartition(":")[2] for each in ids] == ["1", "1", "3"] * 2


async def test_a_missing_topic_is_named_and_never_created(embedded):
    settings = KafkaSettings(brokers=embedded.address)
    async with Client(settings) as client:
        with pytest.raises(WenliuError, match=r"wenliu\.text does not exist"):
            await client.send("好")
        with pytest.raises(WenliuError, match=r"wenliu\.typo does not exist"):
            await anext(client.results(["typo"]))
    with pytest.raises(WenliuError, match=r"wenliu\.dead-letter does not exist"):
        await replay(settings, None, again=False)
    assert not AdminClient({"bootstrap.servers": embedded.address}).list_topics(timeout=30).topics


async def test_a_running_reader_takes_up_added_partitions_and_tasks(embedded, deploy):
    deployment = deploy(embedded, tasks=("sentiment", "typo"))
    async with (
        Client(KafkaSettings(**deployment.kafka)) as client,
        aclosing(client.results()) as results,
        asyncio.timeout(30),
    ):
        put(deployment, "sentiment", 0, {"id": "before"})
        assert (await anext(results))["id"] == "before"
        recreate(embedded, f"{deployment.prefix}.typo", 8)  # the mock cannot add partitions
        embedded.create_topic(f"{deployment.prefix}.spam")
        for role, partition in (("typo", 7), ("spam", 0), ("sentiment", 0)):
            deployment.producer().list_topics(f"{deployment.prefix}.{role}", 30)
            put(deployment, role, partition, {"id": role})
        assert {(await anext(results))["id"] for _ in range(3)} == {"typo", "spam", "sentiment"}


async def test_no_letter_is_resent_twice_whichever_reasons_are_asked_for(broker, deploy):
    deployment = deploy(broker)
    put_letter(deployment, "a", "invalid_json")
    put_letter(deployment, "b")
    assert [await resent(deployment, "invalid_json"), await resent(deployment)] == [1, 1]
    put_letter(deployment, "c")
    assert [await resent(deployment), await resent(deployment, "unknown_task")] == [1, 0]
    assert [await resent(deployment, again=True), await resent(deployment)] == [3, 0]


async def test_replay_needs_no_group_offsets_which_expire(embedded, deploy):
    deployment = deploy(embedded)
    put_letter(deployment, "a")
    assert await resent(deployment) == 1
    group = {"bootstrap.servers": embedded.address, "group.id": f"{deployment.prefix}.replay.all"}
    with closing(Consumer(group)) as consumer:
        forgotten = TopicPartition(f"{deployment.prefix}.dead-letter", 0, 0)
        consumer.commit(offsets=[forgotten], asynchronous=False)
    assert await resent(deployment) == 0


async def test_letters_in_a_topic_that_was_made_anew_are_resent(embedded, deploy):
    deployment = deploy(embedded)
    for name in "ab":
        put_letter(deployment, name)
    assert await resent(deployment) == 2
    recreate(embedded, f"{deployment.prefix}.dead-letter")
    put_letter(deployment, "c")
    assert [await resent(deployment), await resent(deployment)] == [1, 0]
    assert sorted(requests(deployment)) == ["a", "b", "c"]
