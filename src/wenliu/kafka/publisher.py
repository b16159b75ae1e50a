"""Produce records in whole batches, in order, and know which the broker has confirmed."""

import asyncio

from aiokafka import AIOKafkaProducer
from aiokafka.errors import InvalidTimestampError, MessageSizeTooLargeError, RecordListTooLargeError
from aiokafka.producer.message_accumulator import BatchBuilder

from wenliu.kafka import connection
from wenliu.kafka.workarounds import InvalidRecordError
from wenliu.schemas.errors import Unavailable, WenliuError
from wenliu.settings import KafkaSettings

Headers = list[tuple[str, bytes | None]]
# Key, value and headers, and a timestamp where it is not to be the present time.
Record = (
    tuple[bytes | None, bytes | None, Headers]
    | tuple[bytes | None, bytes | None, Headers, int | None]
)

_CONFIRM_SECONDS = 15
_BATCH_BYTES = 512 << 10
_UNCOMPRESSED, _GZIP = 0, 1


class Refused(WenliuError):
    """The broker refuses the first of the records, even alone."""


class TooLarge(Refused):
    pass


class Invalid(Refused):
    """By the topic's own rules: a compacted one wants a key."""


class Publisher:
    """Connects on first use, and again after any failure."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._producer: AIOKafkaProducer | None = None
        self._connecting = asyncio.Lock()
        self._retiring: set[asyncio.Task[None]] = set()
        self._batch_bytes = min(_BATCH_BYTES, settings.max_message_bytes)

    async def partitions(self, topic: str) -> list[int]:
        return await connection.partitions_of((await self._connect()).client, topic)

    async def drain(
        self, topic: str, partition: int, queue: list[Record], *, compress: bool = False
    ) -> None:
        """Send the whole queue.

        Records leave the queue only once the broker has confirmed them. So after `Unavailable` or
        `Refused` it holds what is still owed, and calling again keeps the order.
        """
        batch_bytes = self._batch_bytes
        while queue:
            batch = BatchBuilder(batch_bytes, _GZIP if compress else _UNCOMPRESSED)
            for each in queue:
                at = each[3] if len(each) == 4 else None
                if batch.append(timestamp=at, key=each[0], value=each[1], headers=each[2]) is None:
                    break
            count, size = batch.record_count(), batch.size()
            try:
                await self._confirm(batch, topic, partition)
                del queue[:count]
            except Refused:
                if count == 1:
                    raise
                batch_bytes = size // 2

    async def aclose(self) -> None:
        if self._producer:
            self._retire(self._producer)
        await asyncio.gather(*self._retiring)

    async def _confirm(self, batch: BatchBuilder, topic: str, partition: int) -> None:
        producer = await self._connect()
        try:
            async with asyncio.timeout(_CONFIRM_SECONDS):
                await (await producer.send_batch(batch, topic, partition=partition))
        except connection.CONNECTION_ERRORS as error:
            # A failed batch leaves a gap in an idempotent producer's sequence numbers.
            self._retire(producer)
            place = f"{topic}:{partition}"
            if isinstance(error, (MessageSizeTooLargeError, RecordListTooLargeError)):
                raise TooLarge(f"Kafka refuses a record for {place} as too large.") from None
            if isinstance(error, InvalidRecordError):
                why = "as invalid. A compacted topic needs a key"
                raise Invalid(f"Kafka refuses a record for {place} {why}.") from None
            if isinstance(error, InvalidTimestampError):
                raise Refused(f"Kafka refuses a record's timestamp for {place}.") from None
            cause = connection.describe(error)
            raise Unavailable(f"Kafka did not confirm records for {place}: {cause}") from None

    async def _connect(self) -> AIOKafkaProducer:
        async with self._connecting:
            self._producer = self._producer or await connection.start_producer(self._settings)
            return self._producer

    def _retire(self, producer: AIOKafkaProducer) -> None:
        if producer is self._producer:
            self._producer = None
            stopping = asyncio.create_task(connection.stop(producer))
            self._retiring.add(stopping)
            stopping.add_done_callback(self._retiring.discard)
