"""A good effort in FastStream: a batch consumer, rjieba, and padded batches of a fixed size.

It is given wenliu's own vectorised text code, gRPC client and result building, which a team
assembling it would have to write. What it lacks is batching by length, and wenliu's Kafka path.
"""

import asyncio
import gc
from collections import defaultdict
from unittest.mock import patch

import msgspec
import numpy as np
import uvloop
from faststream import AckPolicy, Context
from faststream.kafka import KafkaBroker, KafkaPublishMessage

from wenliu.api import open_analyzer, open_engine
from wenliu.schemas.messages import INPUT, Request
from wenliu.settings import KafkaSettings, ModelSettings, TritonSettings
from wenliu.tensors.arrays import Array

# The runner finds the best size by trying several, and names the one to use in each message.
ROWS_FIELD = "rows"
_PUBLISHED_AT_ONCE = 1000


async def main() -> None:
    kafka, models = KafkaSettings(), ModelSettings()
    analyzer = await open_analyzer(open_engine(models, TritonSettings()), models)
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
        max_records=4096,
        ack_policy=AckPolicy.NACK_ON_ERROR,
        decoder=undecoded,
    )
    async def answer(records=Context("message.raw_message")) -> None:  # noqa: B008
        messages = [msgspec.msgpack.decode(record.value) for record in records]
        rows = messages[0][ROWS_FIELD]

        def in_arrival_order(lengths: Array, *_: int, **__: int) -> list[Array]:
            return np.split(np.arange(len(lengths)), range(rows, len(lengths), rows))

        with patch("wenliu.engines.group_by_length", in_arrival_order):
            outcomes = await analyzer.analyze([Request.model_validate(each) for each in messages])
        outputs = defaultdict(list)
        for record, results in zip(records, outcomes, strict=True):
            for result in results:
                value = msgspec.msgpack.encode(result)
                outputs[result["task"], record.partition].append(
                    value if record.key is None else KafkaPublishMessage(value, key=record.key)
                )
        for (task, partition), values in outputs.items():
            for start in range(0, len(values), _PUBLISHED_AT_ONCE):
                chunk = values[start : start + _PUBLISHED_AT_ONCE]
                await broker.publish_batch(*chunk, topic=kafka.topic_for(task), partition=partition)

    await broker.start()
    gc.freeze()
    gc.set_threshold(100_000)
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(main())
