"""`send`, `tail` and `replay`, and the client behind them."""

from contextlib import closing

import msgpack
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from wenliu.local.broker import PARTITIONS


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
