"""One bad message harms only itself."""

import base64
import json
import sys
from contextlib import aclosing

import pytest
from aiokafka.producer import message_accumulator
from aiokafka.protocol import produce
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy
from aiokafka.record.memory_records import MemoryRecords
from confluent_kafka import KafkaError

from support.background import eventually
from support.brokers import PRODUCE
from support.gateway import staged
from support.rules import POISON
from wenliu.kafka.sender import Sender
from wenliu.settings import KafkaSettings

INVALID_RECORD = 87
SECRET = "卡号6222"
BAD = {
    "null_value": None,
    "invalid_request": b'{"text": 5}',
    "invalid_json": f'{{"text": "{SECRET}"'.encode(),
    "invalid_utf8": b"\xff\xfe\xfd",
    "invalid_msgpack": b"\x81\xa4text",
    "unknown_task": json.dumps({"text": SECRET, "tasks": ["poetry"]}).encode(),
    "text_too_long": ("好" * 100_001).encode(),
    "value_too_large": b"a" * ((1 << 20) + 1),
    "meta_too_deep": b'{"text": "x", "meta": ' + b'{"a":' * 33 + b"1" + b"}" * 34,
    "inference_failed": (SECRET + POISON).encode(),
}


@pytest.mark.parametrize("output_format", ["msgpack", "json"])
def test_each_bad_message_gets_one_whole_dead_letter(embedded, deploy, output_format):
    deployment = deploy(embedded)
    for reason, value in BAD.items():
        deployment.produce(value, "好".encode(), key=reason, partition=1)
    worker = deployment.start_worker(output_format=output_format, log_level="debug")
    eventually(lambda: deployment.committed() == 2 * len(BAD))

    assert len(deployment.wait_for(len(BAD), "sentiment")) == len(BAD)
    letters = {o.key.decode(): o.fields for o in deployment.wait_for(len(BAD), "dead-letter")}
    assert len(deployment.outputs("dead-letter")) == len(BAD)
    for index, (reason, value) in enumerate(BAD.items()):
        letter = letters[reason]
        place = letter["topic"], letter["partition"], letter["offset"]
        assert (letter["reason"], place) == (reason, (deployment.input, 1, 2 * index))
        as_written = (
            value and base64.b64encode(value).decode() if output_format == "json" else value
        )
        assert letter["value"] == as_written
        assert worker.metric("wenliu_dead_letters_total", reason=reason) == 1
    assert SECRET not in worker.log()


def test_a_result_over_the_limit_becomes_a_dead_letter(embedded, deploy):
    deployment = deploy(embedded)
    deployment.produce({"text": "好", "meta": {"note": "x" * 5000}}, {"text": "好", "id": "next"})
    deployment.start_worker(max_message_bytes=4096)
    (letter,) = deployment.wait_for(1, "dead-letter")
    assert letter.fields["reason"] == "result_too_large"
    assert [output.fields["id"] for output in deployment.wait_for(1, "sentiment")] == ["next"]


def test_outputs_that_the_broker_finds_too_large_shrink_until_one_fits(embedded, deploy):
    deployment = deploy(embedded)
    value = "好".encode() * 100
    deployment.produce(value, "差".encode(), partition=0)
    too_large = KafkaError.MSG_SIZE_TOO_LARGE
    # Both results; the first alone; the second goes through; the first's whole dead letter.
    embedded.refuse(PRODUCE, [too_large, too_large, 0, too_large])
    deployment.start_worker()
    (letter,) = deployment.wait_for(1, "dead-letter")
    assert (letter.fields["reason"], letter.fields["truncated"]) == ("result_too_large", True)
    assert letter.fields["value"] == value[:150]
    assert [output.fields["label"] for output in deployment.wait_for(1, "sentiment")] == [
        "negative"
    ]

    replayed = deployment.command("replay")
    assert (replayed.returncode, f"{deployment.input}:0:0" in replayed.stderr) == (1, True)


def test_replay_resends_once_with_the_original_key_trace_and_id(broker, deploy):
    deployment = deploy(broker)
    headers = {"traceparent": "00-abc-def-01", "content-type": "application/json"}
    deployment.produce({"body": "很差"}, key="order-7", headers=headers, partition=2)
    mistaken = deployment.start_worker(output_format="json")
    eventually(lambda: deployment.committed() == 1)
    mistaken.process.terminate()
    mistaken.process.wait()
    deployment.start_worker(text_field="body")

    assert deployment.command("replay", "--reason", "invalid_json").stderr == "Resent 0.\n"
    assert deployment.command("replay").stderr == "Resent 1.\n"
    assert deployment.command("replay").stderr == "Resent 0.\n"
    (result,) = deployment.wait_for(1, "sentiment")
    assert (result.fields["id"], result.fields["label"]) == (f"{deployment.input}:2:0", "negative")
    assert (result.key, result.headers["traceparent"]) == (b"order-7", b"00-abc-def-01")


async def test_a_header_name_that_is_not_utf8_stops_nothing(embedded, deploy, monkeypatch):
    class InGbk(str):
        def encode(self, *_):
            return str(self).encode("gbk")

    monkeypatch.setattr(
        message_accumulator, "DefaultRecordBatchBuilder", _DefaultRecordBatchBuilderPy
    )
    monkeypatch.setattr(message_accumulator.BatchBuilder, "_set_producer_state", lambda *_: None)
    deployment = deploy(embedded)
    records = [(None, "好".encode(), headers) for headers in ([], [(InGbk("来源"), b"x")], [])]
    async with aclosing(Sender(KafkaSettings(**deployment.kafka))) as sender:
        await sender.send(records)
    deployment.start_worker()
    assert len(deployment.wait_for(3, "sentiment")) == 3


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_batch_that_unpacks_to_hundreds_of_megabytes_is_read_in_little_memory(embedded, deploy):
    deployment = deploy(embedded)
    padded = json.dumps({"text": "好", "padding": "x" * 1_000_000}).encode()
    one_batch = {"compression.type": "gzip", "linger.ms": 60_000, "batch.size": 10**9}
    options = one_batch | {"message.max.bytes": 10**9, "compression.level": 1}
    deployment.produce(*[padded] * 250, b"x" * 150_000_000, padded, options=options, partition=0)
    worker = deployment.start_worker()
    assert len(deployment.wait_for(251, "sentiment")) == 251
    assert worker.peak_megabytes() < 400
    (letter,) = deployment.wait_for(1, "dead-letter")
    assert (letter.fields["reason"], letter.fields["truncated"]) == ("value_too_large", True)


def test_a_compacted_topic_gets_keys_and_what_it_still_refuses_is_a_dead_letter(embedded, deploy):
    async def validate(asked):
        if asked.key != PRODUCE:
            return None
        structure = getattr(produce, f"ProduceRequest_v{asked.version}")
        outcomes = []
        for topic, partitions in structure.decode(asked.body).topics:
            for partition, batch in partitions:
                keys = {record.key for record in MemoryRecords(batch).next_batch()}
                if None in keys or (b"banned" in keys and topic.endswith("sentiment")):
                    outcomes.append((topic, [(partition, INVALID_RECORD, -1, -1, -1)]))
        return outcomes and structure.RESPONSE_TYPE(outcomes, 0).encode()

    with staged(embedded, validate):
        deployment = deploy(embedded)
        for key, text in [("a", "好"), (None, "好"), ("banned", "好"), (None, 5), ("b", "好")]:
            deployment.produce({"text": text}, key=key, partition=0)
        deployment.start_worker()
        eventually(lambda: deployment.committed() == 5)
        place = f"{deployment.input}:0:".encode()
        assert [o.key for o in deployment.wait_for(3, "sentiment")] == [b"a", place + b"1", b"b"]
        letters = {o.key: o.fields["reason"] for o in deployment.wait_for(2, "dead-letter")}
        assert letters == {b"banned": "result_refused", place + b"3": "invalid_request"}
