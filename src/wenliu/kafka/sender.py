"""Put records on an input topic."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count

from aiokafka.partitioner import murmur2
from more_itertools import constrained_batches

from wenliu.kafka.publisher import Publisher, Record
from wenliu.runtime.concurrency import all_or_first_error
from wenliu.schemas.messages import INPUT
from wenliu.settings import KafkaSettings

_ROUND_BYTES = 512 << 10
_RUN_RECORDS = 256
_RECORD_OVERHEAD = 128


class Sender:
    """Connects on first use."""

    def __init__(self, settings: KafkaSettings, *, compress: bool = False) -> None:
        self._settings, self._compress = settings, compress
        self._publisher = Publisher(settings)
        self._turns = count()
        self._sending = asyncio.Lock()

    async def send(
        self, records: Iterable[Record], topic: str | None = None, partition: int | None = None
    ) -> int:
        """Returns how many, once the broker has confirmed them all. Default: the first input."""
        sent, topic = 0, topic or self._settings.topic_for(INPUT)
        for chunk in constrained_batches(records, _ROUND_BYTES, get_len=_size, strict=False):
            async with self._sending:
                partitions = await self._publisher.partitions(topic)
                if partition in partitions:
                    partitions = [partition]
                await all_or_first_error(
                    self._publisher.drain(topic, chosen, queue, compress=self._compress)
                    for chosen, queue in self._by_partition(chunk, partitions).items()
                )
            sent += len(chunk)
        return sent

    async def aclose(self) -> None:
        await self._publisher.aclose()

    def _by_partition(
        self, records: Sequence[Record], partitions: list[int]
    ) -> dict[int, list[Record]]:
        """As in Java's client: by the key's hash, and without a key in runs, for fewer batches."""
        queues = defaultdict(list)
        for first in range(0, len(records), _RUN_RECORDS):
            turn = next(self._turns)
            for record in records[first : first + _RUN_RECORDS]:
                choice = turn if record[0] is None else murmur2(record[0]) & 0x7FFFFFFF
                queues[partitions[choice % len(partitions)]].append(record)
        return queues


def _size(record: Record) -> int:
    return len(record[0] or b"") + len(record[1] or b"") + _RECORD_OVERHEAD
