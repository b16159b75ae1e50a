"""The input topics, as one member of the consumer group sees them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, ConsumerRecord, TopicPartition
from aiokafka.errors import (
    CommitFailedError,
    IllegalStateError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
)

from wenliu.kafka import connection, workarounds
from wenliu.runtime.concurrency import all_or_first_error
from wenliu.schemas.errors import Unavailable
from wenliu.settings import KafkaSettings
from wenliu.workers import metrics
from wenliu.workers.logs import fields
from wenliu.workers.settings import Configuration

log = logging.getLogger(__name__)

_ANSWER_SECONDS, _COMMIT_SECONDS = 5, 1
_RECORDS_AT_ONCE = 4000  # so that a backlog's first batch is a full one
# Stored beside each offset, as an offset means nothing in a later topic of the same name.
_TOPIC_ID = "topic-id:"


class _Outdated(Exception):
    """Only a new consumer can go on."""


class GroupConsumer(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(
        self,
        consumer: AIOKafkaConsumer,
        settings: KafkaSettings,
        secrets: object,
        settle: Callable[[], Awaitable[None]],
    ) -> None:
        """`settle` must finish or abandon all fetched work; it runs before partitions are lost."""
        self._consumer, self._settings, self._settle = consumer, settings, settle
        self._labels = dict.fromkeys(settings.input_topics, _TOPIC_ID)
        self.joined, self._commits_arrive = asyncio.Event(), asyncio.Event()
        self._commits_arrive.set()
        self._secrets = secrets  # as they were when it logged in

    @property
    def partitions(self) -> set[TopicPartition]:
        return set(self._consumer.assignment())

    def join(self) -> None:
        workarounds.forget_offsets(self._consumer, self._is_of_another_topic)
        self._consumer.subscribe(list(self._labels), listener=self)

    async def fetch(
        self, partitions: Collection[TopicPartition]
    ) -> dict[TopicPartition, list[ConsumerRecord]]:
        """Some of the records at hand in these partitions, or in any if none is named."""
        # Out of touch with the coordinator, it may have lost them to a worker that repeats them.
        await self._commits_arrive.wait()
        try:
            fetched = await self._consumer.getmany(
                *partitions, timeout_ms=50 if partitions else 1000, max_records=_RECORDS_AT_ONCE
            )
        except (NoOffsetForPartitionError, OffsetOutOfRangeError) as error:
            await self._restart_at_earliest(error)
            return {}
        return dict(fetched)

    def positions(self) -> dict[TopicPartition, int]:
        """Past what was fetched, and past transaction markers and what retention has deleted."""
        return workarounds.positions(self._consumer) if self.joined.is_set() else {}

    async def commit(self, offsets: dict[TopicPartition, int]) -> None:
        overdue = asyncio.get_running_loop().call_later(_COMMIT_SECONDS, self._commits_arrive.clear)
        labelled = {place: (at, self._labels[place.topic]) for place, at in offsets.items()}
        try:
            await self._consumer.commit(labelled)
        except (CommitFailedError, IllegalStateError):
            log.warning("The group is rebalancing, so some messages will be answered twice.")
        finally:
            overdue.cancel()
            self._commits_arrive.set()

    async def unfetched(self) -> dict[TopicPartition, int]:
        """How many messages wait in each assigned partition. Raises if the broker is away."""
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                await self.require_topics()
                ends = await self._consumer.end_offsets(list(positions := self.positions()))
                await self._commits_arrive.wait()
        except connection.CONNECTION_ERRORS as error:
            await self._require_current()
            raise Unavailable(f"Kafka does not answer: {connection.describe(error)}") from None
        return {place: max(ends[place] - at, 0) for place, at in positions.items()}

    async def require_topics(self) -> None:
        await all_or_first_error(map(self._require_topic, self._labels))

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self.joined.clear()
        await self._settle()

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.joined.set()
        for topic in self._labels:
            partitions = sorted(each.partition for each in assigned if each.topic == topic)
            log.info("Joined the group.", extra=fields(topic=topic, partitions=partitions))

    async def _require_topic(self, topic: str) -> None:
        if (topic_id := await workarounds.topic_id(self._consumer, topic)) is None:
            raise Unavailable(f"The topic {topic} does not exist, or is not authorised.")
        if topic_id:
            if self._is_of_another_topic(topic, _TOPIC_ID + topic_id):
                raise _Outdated(f"The topic {topic} was deleted and made anew. Reading it all.")
            self._labels[topic] = _TOPIC_ID + topic_id

    def _is_of_another_topic(self, topic: str, label: str) -> bool:
        current = self._labels[topic]
        both_known = label.startswith(_TOPIC_ID) and _TOPIC_ID not in (label, current)
        return both_known and label != current

    async def _require_current(self) -> None:
        """aiokafka keeps its first credentials, and never goes back to the bootstrap brokers."""
        await connection.reachable_broker(self._settings)
        if connection.secrets(self._settings) != self._secrets:
            raise _Outdated("Kafka's credentials have changed. Logging in again.")
        try:
            await self._consumer.topics()
        except connection.CONNECTION_ERRORS:
            raise _Outdated("Kafka's brokers have moved. Connecting again.") from None

    async def _restart_at_earliest(self, error: Exception) -> None:
        """Routine for a new group. For an offset that is out of range, messages are gone."""
        partition = error.args[0]
        if isinstance(error, OffsetOutOfRangeError):
            ((partition, offset),) = error.args[0].items()
            place = {"topic": partition.topic, "partition": partition.partition, "offset": offset}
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
    workarounds.read_in_pieces()
    session_ms = int(configuration.worker.session_timeout * 1000)
    secrets = connection.secrets(configuration.kafka)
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
        member = GroupConsumer(consumer, configuration.kafka, secrets, settle)
        await member.require_topics()
        yield member
    except _Outdated as error:
        raise Unavailable(str(error)) from None
    except connection.CONNECTION_ERRORS as error:
        raise Unavailable(f"Kafka's consumer failed: {connection.describe(error)}") from None
    finally:
        await connection.stop(consumer)
