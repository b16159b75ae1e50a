"""The input topic, as one member of the consumer group sees it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager, suppress

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, ConsumerRecord, TopicPartition
from aiokafka.errors import (
    CommitFailedError,
    IllegalStateError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
)

from wenliu.kafka import connection
from wenliu.kafka.workarounds import tolerate_any_header_name
from wenliu.schemas.errors import Unavailable
from wenliu.schemas.messages import INPUT
from wenliu.workers import metrics
from wenliu.workers.logs import fields
from wenliu.workers.settings import Configuration

log = logging.getLogger(__name__)

_ANSWER_SECONDS = 5
# Taken a few at a time, as compressed records may unpack to far more than a fetch's size.
_RECORDS_AT_ONCE = 256


class GroupConsumer(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(
        self, consumer: AIOKafkaConsumer, topic: str, settle: Callable[[], Awaitable[None]]
    ) -> None:
        """`settle` must finish or abandon all fetched work; it runs before partitions are lost."""
        self._consumer, self._topic, self._settle = consumer, topic, settle
        self.joined = asyncio.Event()

    @property
    def partitions(self) -> int:
        return len(self._consumer.assignment())

    def join(self) -> None:
        self._consumer.subscribe([self._topic], listener=self)

    async def fetch(self) -> dict[TopicPartition, list[ConsumerRecord]]:
        """Some of the records at hand; none if a second passes without any."""
        try:
            fetched = await self._consumer.getmany(timeout_ms=1000, max_records=_RECORDS_AT_ONCE)
        except (NoOffsetForPartitionError, OffsetOutOfRangeError) as error:
            await self._restart_at_earliest(error)
            return {}
        except UnicodeDecodeError:
            # The fetch's other records are gone too, so start again from the committed offsets.
            tolerate_any_header_name()
            raise Unavailable("A record has a header name that is not UTF-8.") from None
        return dict(fetched)

    async def commit(self, offsets: dict[TopicPartition, int]) -> None:
        try:
            await self._consumer.commit(offsets)
        except (CommitFailedError, IllegalStateError):
            log.warning("The group is rebalancing, so some messages will be answered twice.")

    async def unfetched(self) -> dict[TopicPartition, int]:
        """How many messages wait in each assigned partition. Raises if the broker is away."""
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                if not (self.joined.is_set() and (assigned := self._consumer.assignment())):
                    await self.require_topic()
                    return {}
                ends = await self._consumer.end_offsets(assigned)
        except connection.CONNECTION_ERRORS as error:
            raise Unavailable(f"Kafka does not answer: {connection.describe(error)}") from None
        waiting = {}
        for partition, end in ends.items():
            with suppress(
                IllegalStateError, TimeoutError
            ):  # a partition on the move has no position
                position = await asyncio.wait_for(self._consumer.position(partition), 1)
                waiting[partition] = max(end - position, 0)
        return waiting

    async def require_topic(self) -> None:
        # Listing all topics, unlike asking for one, never makes the broker create a misspelt name.
        if self._topic not in await self._consumer.topics():
            raise Unavailable(f"The topic {self._topic} does not exist, or is not authorised.")

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self.joined.clear()
        await self._settle()

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.joined.set()
        partitions = sorted(partition.partition for partition in assigned)
        log.info("Joined the group.", extra=fields(topic=self._topic, partitions=partitions))

    async def _restart_at_earliest(self, error: Exception) -> None:
        """Routine for a new group. For an offset that is out of range, messages are gone."""
        partition = error.args[0]
        if isinstance(error, OffsetOutOfRangeError):
            ((partition, offset),) = error.args[0].items()
            place = {"topic": self._topic, "partition": partition.partition, "offset": offset}
            metrics.EXPIRED.inc()
            log.error(
                "The offset is out of range: the topic's retention deleted messages before they "
                "were read, or the topic was recreated. Going on from the earliest that is left.",
                extra=fields(kind=partition, **place),
            )
        if partition in self._consumer.assignment():
            await self._consumer.seek_to_beginning(partition)


@asynccontextmanager
async def open_consumer(
    configuration: Configuration, settle: Callable[[], Awaitable[None]]
) -> AsyncIterator[GroupConsumer]:
    """Connect. Any failure of the consumer, then or later, is raised as `Unavailable`."""
    session_ms = int(configuration.worker.session_timeout * 1000)
    consumer = await connection.start_consumer(
        configuration.kafka,
        group_id=configuration.kafka.group,
        auto_offset_reset="none",  # so that skipping expired messages is never silent
        session_timeout_ms=session_ms,
        heartbeat_interval_ms=min(session_ms // 3, 1000),
        rebalance_timeout_ms=30_000,
        # Waiting out an outage is no reason to leave the group; /healthz catches a real stall.
        max_poll_interval_ms=2**31 - 1,
    )
    try:
        member = GroupConsumer(consumer, configuration.kafka.topic_for(INPUT), settle)
        await member.require_topic()
        yield member
    except connection.CONNECTION_ERRORS as error:
        raise Unavailable(f"Kafka's consumer failed: {connection.describe(error)}") from None
    finally:
        await connection.stop(consumer)
