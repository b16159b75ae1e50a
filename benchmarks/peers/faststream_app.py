"""FastStream's batch subscriber. It commits a batch once its handler has returned."""

import asyncio
from collections import defaultdict

import msgspec
import uvloop
from faststream import AckPolicy, Context
from faststream.kafka import KafkaBroker, KafkaPublishMessage
from more_itertools import chunked

from benchmarks.peers import HEADERS, Answer
from wenliu.schemas.messages import INPUT
from wenliu.settings import KafkaSettings

_PUBLISHED_AT_ONCE = 1000  # `publish_batch` raises on more than fits in one Kafka batch


def run(kafka: KafkaSettings, answer: Answer, batch: int) -> None:
    uvloop.run(_serve(kafka, answer, batch))


async def _serve(kafka: KafkaSettings, answer: Answer, batch: int) -> None:
    broker = KafkaBroker(
        kafka.brokers, acks="all", enable_idempotence=True, max_batch_size=1 << 20, logger=None
    )

    async def undecoded(_: object) -> None:
        return None

    @broker.subscriber(
        kafka.topic_for(INPUT),
        group_id=kafka.group,
        auto_offset_reset="earliest",
        batch=True,
        max_records=batch,
        ack_policy=AckPolicy.NACK_ON_ERROR,
        decoder=undecoded,
    )
    async def handle(records=Context("message.raw_message")) -> None:  # noqa: B008
        # On a thread, so that heartbeats go on during a long batch.
        answers = await asyncio.to_thread(lambda: list(answer([each.value for each in records])))
        outputs = defaultdict(list)
        for record, results in zip(records, answers, strict=True):
            for result in results:
                value = msgspec.msgpack.encode(result)
                outputs[result["task"], record.partition].append(
                    value if record.key is None else KafkaPublishMessage(value, key=record.key)
                )
        for (task, partition), values in outputs.items():
            for chunk in chunked(values, _PUBLISHED_AT_ONCE):
                await broker.publish_batch(
                    *chunk, topic=kafka.topic_for(task), partition=partition, headers=HEADERS
                )

    await broker.start()
    await asyncio.Event().wait()
