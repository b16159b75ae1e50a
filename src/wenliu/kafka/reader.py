"""Read partitions directly, outside any consumer group's membership."""

import asyncio
import logging
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from typing import Self

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import OffsetOutOfRangeError

from wenliu.kafka import connection
from wenliu.kafka.workarounds import client_of
from wenliu.schemas.errors import Unavailable
from wenliu.settings import KafkaSettings

log = logging.getLogger(__name__)
Offsets = dict[TopicPartition, int]


class Reader:
    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._consumer = consumer

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: KafkaSettings, group: str | None = None) -> AsyncIterator[Self]:
        """`group` only names whose offsets `committed` and `commit` mean."""
        consumer = await connection.start_consumer(
            settings, group_id=group, auto_offset_reset="none"
        )
        try:
            yield cls(consumer)
        finally:
            await connection.stop(consumer)

    async def topics(self) -> set[str]:
        async with _answered():
            return set(await self._consumer.topics())

    async def ends(self, topics: Collection[str]) -> Offsets:
        """The offset after the last record, for every partition of these topics."""
        async with _answered():
            partitions = [
                TopicPartition(topic, partition)
                for topic in topics
                for partition in await connection.partitions_of(client_of(self._consumer), topic)
            ]
            return dict(await self._consumer.end_offsets(partitions))

    async def committed(self, partition: TopicPartition) -> int | None:
        async with _answered():
            return await self._consumer.committed(partition)  # type: ignore[no-any-return]

    async def commit(self, offsets: Offsets) -> None:
        async with _answered():
            await self._consumer.commit(offsets)

    async def read(
        self, starts: Mapping[TopicPartition, int | None], *, follow: bool
    ) -> AsyncIterator[list[ConsumerRecord]]:
        """From each start, or the earliest for None. Without `follow`, up to the present end."""
        consumer, partitions = self._consumer, list(starts)
        async with _answered():
            consumer.assign(partitions)
            for partition, start in starts.items():
                consumer.seek(partition, start or 0)
            ends = None if follow else await consumer.end_offsets(partitions)
        while partitions:
            async with _answered():
                records = await self._fetch(partitions)
                if ends:
                    records = [r for r in records if r.offset < ends[r.topic, r.partition]]
                    partitions = [p for p in partitions if await consumer.position(p) < ends[p]]
            if records:
                yield records

    async def _fetch(self, partitions: list[TopicPartition]) -> list[ConsumerRecord]:
        try:
            fetched = await self._consumer.getmany(*partitions, timeout_ms=50, max_records=4096)
        except OffsetOutOfRangeError as error:
            ((partition, offset),) = error.args[0].items()
            await self._consumer.seek_to_beginning(partition)
            if (gone := await self._consumer.position(partition) - offset) > 0:
                log.warning("The broker has dropped %d older records of %s:%d.", gone, *partition)
            return []
        return [record for run in fetched.values() for record in run]


@asynccontextmanager
async def _answered() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(connection.CONNECT_SECONDS):
            yield
    except connection.CONNECTION_ERRORS as error:
        raise Unavailable(f"Kafka does not answer: {connection.describe(error)}") from None
