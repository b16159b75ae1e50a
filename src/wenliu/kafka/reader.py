"""Read partitions directly, outside any consumer group's membership."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Self

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import OffsetOutOfRangeError

from wenliu.kafka import connection
from wenliu.kafka.workarounds import client_of
from wenliu.schemas.errors import Unavailable, WenliuError
from wenliu.settings import KafkaSettings

log = logging.getLogger(__name__)
Offsets = dict[TopicPartition, int]
_DISCOVERY_SECONDS = 3


class Reader:
    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._consumer = consumer

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: KafkaSettings) -> AsyncIterator[Self]:
        consumer = await connection.start_consumer(settings, auto_offset_reset="none")
        try:
            yield cls(consumer)
        finally:
            await connection.stop(consumer)

    async def topics(self) -> set[str]:
        return {partition.topic for partition in await self._all_partitions()}

    async def beginnings(self, topics: Collection[str]) -> Offsets:
        """The offset of the first record that is left, for every partition of these topics."""
        partitions = await self.partitions(topics)
        async with _answered():
            return dict(await self._consumer.beginning_offsets(partitions))

    async def ends(self, topics: Collection[str]) -> Offsets:
        """The offset after the last record, for every partition of these topics."""
        partitions = await self.partitions(topics)
        async with _answered():
            return dict(await self._consumer.end_offsets(partitions))

    async def partitions(self, topics: Collection[str]) -> list[TopicPartition]:
        partitions = [each for each in await self._all_partitions() if each.topic in topics]
        if missing := set(topics) - {partition.topic for partition in partitions}:
            raise WenliuError(f"The topic {min(missing)} does not exist, or is not authorised.")
        return partitions

    async def read(
        self,
        starts: Mapping[TopicPartition, int | None],
        *,
        follow: bool,
        discover: Callable[[str], bool] | None = None,
    ) -> AsyncIterator[list[ConsumerRecord]]:
        """From each start, or the earliest for None. Without `follow`, up to the present end.

        While following, it takes up partitions that appear in the topics which `discover` picks.
        """
        consumer, partitions, discovered = self._consumer, list(starts), time.monotonic()
        async with _answered():
            self._assign(starts)
            ends = None if follow else await consumer.end_offsets(partitions)
        while partitions:
            if follow and discover and time.monotonic() - discovered > _DISCOVERY_SECONDS:
                with suppress(Unavailable):  # a follower outlasts an outage
                    partitions = await self._add_partitions(partitions, discover)
                discovered = time.monotonic()
            async with _answered():
                records = await self._fetch(partitions)
                if ends:
                    records = [r for r in records if r.offset < ends[r.topic, r.partition]]
                    partitions = [p for p in partitions if await consumer.position(p) < ends[p]]
            if records:
                yield records

    async def _all_partitions(self) -> list[TopicPartition]:
        # Asking after one topic would make a broker on Kafka's defaults create it, unreplicated.
        async with _answered():
            cluster = await client_of(self._consumer).fetch_all_metadata()
        return sorted(
            TopicPartition(topic, partition)
            for topic in cluster.topics()
            for partition in cluster.partitions_for_topic(topic)
        )

    async def _add_partitions(
        self, known: list[TopicPartition], wanted: Callable[[str], bool]
    ) -> list[TopicPartition]:
        added = [p for p in await self._all_partitions() if wanted(p.topic) and p not in known]
        if added:
            async with _answered():
                positions = {each: await self._consumer.position(each) for each in known}
            self._assign(positions | dict.fromkeys(added))
        return known + added

    def _assign(self, starts: Mapping[TopicPartition, int | None]) -> None:
        self._consumer.assign(list(starts))
        for partition, start in starts.items():
            self._consumer.seek(partition, start or 0)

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
