"""Put records on the input topic, without ever outrunning the embedded broker's memory."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import AsyncExitStack
from itertools import count

from aiokafka import TopicPartition
from aiokafka.partitioner import murmur2

from wenliu.kafka.publisher import Publisher, Record
from wenliu.kafka.reader import Reader
from wenliu.runtime.concurrency import all_or_first_error
from wenliu.schemas.messages import INPUT
from wenliu.settings import KafkaSettings

log = logging.getLogger(__name__)

_EMBEDDED_CLUSTER = "mockCluster"
# It drops a partition's oldest records past 5 MiB. This leaves room for one more round.
_EMBEDDED_BACKLOG_BYTES = 3 << 20
_ROUND_BYTES = 512 << 10
_RUN_RECORDS = 256
_RECORD_OVERHEAD = 128
_POLL_SECONDS, _PATIENCE_SECONDS = 0.125, 10


class Sender:
    """Connects on first use."""

    def __init__(self, settings: KafkaSettings, *, compress: bool = False) -> None:
        self._settings, self._compress = settings, compress
        self._topic = settings.topic_for(INPUT)
        self._publisher = Publisher(settings)
        self._turns = count()
        self._sending = asyncio.Lock()
        self._backlog: _Backlog | None = None
        self._partitions: list[int] = []
        self._opened = AsyncExitStack()
        self._opened.push_async_callback(self._publisher.aclose)

    async def send(self, records: Iterable[Record]) -> int:
        """Returns how many, once the broker has confirmed them all."""
        sent = 0
        for chunk in _rounds(records):
            async with self._sending:
                self._partitions = self._partitions or await self._connect()
                await all_or_first_error(self._send(*pair) for pair in self._deal(chunk).items())
            sent += len(chunk)
        return sent

    async def aclose(self) -> None:
        await self._opened.aclose()

    async def _connect(self) -> list[int]:
        if (await self._publisher.cluster_id()).startswith(_EMBEDDED_CLUSTER):
            reader = Reader.open(self._settings, self._settings.group)
            self._backlog = _Backlog(await self._opened.enter_async_context(reader))
        return await self._publisher.partitions(self._topic)

    def _deal(self, records: list[Record]) -> dict[int, list[Record]]:
        """As in Java's client: by the key's hash, and without a key in runs, for fewer batches."""
        queues = defaultdict(list)
        for first in range(0, len(records), _RUN_RECORDS):
            turn = next(self._turns)
            for record in records[first : first + _RUN_RECORDS]:
                choice = turn if record[0] is None else murmur2(record[0]) & 0x7FFFFFFF
                queues[self._partitions[choice % len(self._partitions)]].append(record)
        return queues

    async def _send(self, partition: int, queue: list[Record]) -> None:
        if self._backlog:
            size = sum(_size(key, value) for key, value, _ in queue)
            await self._backlog.reserve(TopicPartition(self._topic, partition), size)
        await self._publisher.drain(self._topic, partition, queue, compress=self._compress)


class _Backlog:
    """For each partition, at most how many bytes the workers have yet to commit."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._bytes: dict[TopicPartition, int] = {}
        self._measuring = asyncio.Lock()

    async def reserve(self, partition: TopicPartition, size: int) -> None:
        if self._bytes.get(partition, _EMBEDDED_BACKLOG_BYTES) >= _EMBEDDED_BACKLOG_BYTES:
            async with self._measuring:
                self._bytes[partition] = await self._until_half_empty(partition)
        self._bytes[partition] += size

    async def _until_half_empty(self, partition: TopicPartition) -> int:
        """The backlog is read back, so that what other senders left counts too."""
        starts = {partition: await self._reader.committed(partition)}
        waiting = [
            (record.offset, _size(record.key, record.value))
            async for records in self._reader.read(starts, follow=False)
            for record in records
        ]
        for polls in count(1):
            committed = await self._reader.committed(partition) or 0
            left = sum(size for offset, size in waiting if offset >= committed)
            if left <= _EMBEDDED_BACKLOG_BYTES // 2:
                break
            if polls == _PATIENCE_SECONDS / _POLL_SECONDS:
                log.warning("The embedded broker is nearly full. Waiting for a worker to catch up.")
            await asyncio.sleep(_POLL_SECONDS)
        return left


def _rounds(records: Iterable[Record]) -> Iterator[list[Record]]:
    chunk, size = [], 0
    for record in records:
        chunk.append(record)
        size += _size(record[0], record[1])
        if size >= _ROUND_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _size(key: bytes | None, value: bytes | None) -> int:
    return len(key or b"") + len(value or b"") + _RECORD_OVERHEAD
