"""The records between fetch and commit: which must wait for which, and what may be committed."""

import asyncio
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from aiokafka import ConsumerRecord, TopicPartition

# Enough for one batch to be segmented while another is inferred and a third is published.
BATCHES_IN_FLIGHT = 3
# Past this, nothing more is begun until the batch that holds up the commit is through.
_BATCHES_UNCOMMITTED = 1000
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
        self._waiting: list[ConsumerRecord] = []
        self._sizes: list[int] = []  # of the waiting records
        self._batches: deque[Batch] = deque()

    def hold(self, records: Sequence[ConsumerRecord]) -> None:
        """Keep fetched records, which are in order within each partition, for the next batch."""
        self._waiting += records
        self._sizes += map(_size, records)

    def wants_more(self) -> bool:
        return len(self._waiting) < BATCH_RECORDS and sum(self._sizes) < BATCH_BYTES

    def drop_waiting(self) -> None:
        self._waiting, self._sizes = [], []

    def next_batch(self) -> Batch | None:
        """All that has gathered, up to a batch, if there is room for one."""
        unconfirmed = self._unconfirmed()
        full = len(unconfirmed) >= BATCHES_IN_FLIGHT or len(self._batches) >= _BATCHES_UNCOMMITTED
        if full or not self._waiting:
            return None
        count = _batch_length(self._sizes)
        records, self._waiting = self._waiting[:count], self._waiting[count:]
        del self._sizes[:count]
        keys = {record.key for record in records} - {None}
        ends = {record.partition: record.offset + 1 for record in records}
        offsets = {TopicPartition(records[0].topic, part): end for part, end in ends.items()}
        after = [batch.confirmed for batch in unconfirmed if not keys.isdisjoint(batch.keys)]
        self._batches.append(Batch(records, keys, offsets, after))
        return self._batches[-1]

    def unanswered(self) -> Counter[int]:
        """How many records of each partition are here and not confirmed."""
        runs = self._waiting, *(batch.records for batch in self._unconfirmed())
        return Counter([record.partition for run in runs for record in run])

    def confirm(self, batch: Batch) -> None:
        batch.confirmed.set()
        batch.records, batch.keys = (), set()  # only its offsets wait for the batches ahead

    def take_committable(self) -> dict[TopicPartition, int]:
        offsets: dict[TopicPartition, int] = {}
        while self._batches and self._batches[0].confirmed.is_set():
            offsets |= self._batches.popleft().offsets
        return offsets

    def _unconfirmed(self) -> list[Batch]:
        return [batch for batch in self._batches if not batch.confirmed.is_set()]


def _size(record: ConsumerRecord) -> int:
    size: int = record.serialized_value_size + record.serialized_key_size
    for name, value in record.headers:
        size += len(name) + len(value or b"")
    return size


def _batch_length(sizes: Sequence[int]) -> int:
    total = 0
    for index, size in enumerate(sizes[:BATCH_RECORDS]):
        total += size
        if total > BATCH_BYTES or size > LONG_VALUE_BYTES:
            return max(index, 1)
    return min(len(sizes), BATCH_RECORDS)
