"""The batches between fetch and commit: which must wait for which, and what may be committed."""

import asyncio
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from aiokafka import ConsumerRecord, TopicPartition

BATCH_RECORDS = 4096
BATCH_BYTES = 512 << 10
# A value this long travels alone, so that short ones can overtake it.
LONG_VALUE_BYTES = 32 << 10


@dataclass(eq=False, repr=False)  # a repr would put message text into a traceback
class Batch:
    records: Sequence[ConsumerRecord]
    keys: set[bytes]
    offsets: dict[TopicPartition, int]  # what to commit: the offset after the batch
    after: list[asyncio.Event]  # earlier batches with any of the same keys
    confirmed: asyncio.Event = field(default_factory=asyncio.Event)

    async def turn(self) -> None:
        """Wait until publishing keeps every key's order."""
        for earlier in self.after:
            await earlier.wait()


class Ledger:
    """Batches may be confirmed in any order, but offsets move only over an unbroken run of them."""

    def __init__(self) -> None:
        self._batches: deque[Batch] = deque()

    def __len__(self) -> int:
        return len(self._batches)

    def unconfirmed(self) -> list[Batch]:
        return [batch for batch in self._batches if not batch.confirmed.is_set()]

    def enter(self, records: Sequence[ConsumerRecord]) -> list[Batch]:
        """Cut fetched records, which are in order within each partition, into batches."""
        batches = []
        for run in _cut(records):
            keys = {record.key for record in run} - {None}
            ends = {record.partition: record.offset + 1 for record in run}
            offsets = {TopicPartition(run[0].topic, part): end for part, end in ends.items()}
            after = [b.confirmed for b in self.unconfirmed() if not keys.isdisjoint(b.keys)]
            batches.append(Batch(run, keys, offsets, after))
            self._batches.append(batches[-1])
        return batches

    def confirm(self, batch: Batch) -> None:
        batch.confirmed.set()
        batch.records, batch.keys = (), set()  # only its offsets wait for the batches ahead

    def take_committable(self) -> dict[TopicPartition, int]:
        offsets: dict[TopicPartition, int] = {}
        while self._batches and self._batches[0].confirmed.is_set():
            offsets |= self._batches.popleft().offsets
        return offsets


def _cut(records: Sequence[ConsumerRecord]) -> Iterator[Sequence[ConsumerRecord]]:
    start, size = 0, 0
    for index, record in enumerate(records):
        length = record.serialized_value_size
        weight = BATCH_BYTES if length > LONG_VALUE_BYTES else max(length, 1)
        if size + weight > BATCH_BYTES:
            yield records[start:index]
            start, size = index, 0
        size += weight
    if records:
        yield records[start:]
