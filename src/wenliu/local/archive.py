"""Keep every record on disk, and serve those that the mock cluster has dropped.

The mock holds 5 MiB a partition, read or not, and has no setting for more.
"""

import asyncio
import logging
import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import islice
from typing import IO, Any, NamedTuple

from aiokafka.errors import OffsetOutOfRangeError
from aiokafka.protocol import fetch, offset, produce

log = logging.getLogger(__name__)

PRODUCE, FETCH, LIST_OFFSETS = 0, 1, 2
# The versions whose layout aiokafka knows. The broker must offer no others.
VERSIONS = {PRODUCE: range(8), FETCH: range(12), LIST_OFFSETS: range(1, 4)}
_EARLIEST = -2
_RECORD_COUNT = slice(57, 61)  # of a record batch, which starts with its 8-byte offset

Forward = Callable[[], Awaitable[bytes]]


class _Batch(NamedTuple):
    offset: int
    end: int  # the offset after its last record
    position: int  # in the file
    size: int


class Archive:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._size = file.fileno(), 0
        self._batches: defaultdict[tuple[str, int], list[_Batch]] = defaultdict(list)
        self._producing = asyncio.Lock()  # keeps each partition's batches in order
        self._grown = asyncio.Condition()

    async def answer(self, key: int, version: int, body: bytes, forward: Forward) -> bytes:
        """The response to a request, given `forward`, which gets the mock's."""
        if version not in VERSIONS.get(key, ()):
            return await forward()
        module, name, handle = {
            PRODUCE: (produce, "Produce", self._produce),
            FETCH: (fetch, "Fetch", self._fetch),
            LIST_OFFSETS: (offset, "Offset", self._list_offsets),
        }[key]
        request = getattr(module, f"{name}Request_v{version}").decode(body)
        return await handle(request, forward)

    async def _produce(self, request: Any, forward: Forward) -> bytes:
        async with self._producing:
            # Stored first, so that nothing is confirmed which the disk has not taken.
            batches = {key: row[1] for key, row in _partitions(request).items() if row[1]}
            positions = {key: await self._store(batch) for key, batch in batches.items()}
            response = await forward()
            for key, (_, error, first, *_) in _partitions(_decode(request, response)).items():
                # A batch that is sent again is confirmed with no new offset.
                if key in batches and not error and first >= self._end(key):
                    end = first + int.from_bytes(batches[key][_RECORD_COUNT])
                    self._batches[key].append(_Batch(first, end, positions[key], len(batches[key])))
        async with self._grown:
            self._grown.notify_all()
        return response

    async def _fetch(self, request: Any, forward: Forward) -> bytes:
        wanted = _partitions(request)
        at = 2 if request.API_VERSION >= 9 else 1  # the offset; 9 adds a leader epoch before it

        def has_news() -> bool:
            return any(row[at] != self._end(key) for key, row in wanted.items())

        with suppress(TimeoutError):
            async with self._grown, asyncio.timeout(request.max_wait_time / 1000):
                await self._grown.wait_for(has_news)
        answer = await forward()
        response, amended = _decode(request, answer), False
        for topic, rows in response.topics:
            for index, (partition, error, *marks, _) in enumerate(rows):
                if error == OffsetOutOfRangeError.errno:
                    row = wanted[topic, partition]
                    if records := self._load(self._batches[topic, partition], row[at], row[-1]):
                        rows[index], amended = (partition, 0, *marks, records), True
        return bytes(response.encode()) if amended else answer

    async def _list_offsets(self, request: Any, forward: Forward) -> bytes:
        wanted, response = _partitions(request), _decode(request, await forward())
        for topic, rows in response.topics:
            for index, (partition, error, timestamp, _) in enumerate(rows):
                if not error and wanted[topic, partition][1] == _EARLIEST:
                    rows[index] = partition, error, timestamp, 0
        return bytes(response.encode())

    async def _store(self, batch: bytes) -> int:
        """Returns its position. Waits for as long as the disk is full."""
        position, warned = self._size, False
        while rest := batch[self._size - position :]:
            try:
                self._size += os.pwrite(self._file, rest, self._size)
            except OSError as error:
                if not warned:
                    log.error("The broker cannot store more, so senders wait: %s.", error.strerror)
                warned = True
                await asyncio.sleep(1)
        return position

    def _end(self, partition: tuple[str, int]) -> int:
        stored = self._batches[partition]
        return stored[-1].end if stored else 0

    def _load(self, batches: list[_Batch], start: int, limit: int) -> bytes:
        """Whole batches from the one that holds `start`: up to `limit` bytes, and at least one."""
        records = bytearray()
        for batch in islice(batches, bisect_right(batches, start, key=lambda b: b.end), None):
            if records and len(records) + batch.size > limit:
                break
            records += batch.offset.to_bytes(8)
            records += os.pread(self._file, batch.size - 8, batch.position + 8)
        return bytes(records)


def _decode(request: Any, response: bytes) -> Any:
    return request.RESPONSE_TYPE.decode(response)


def _partitions(message: Any) -> dict[tuple[str, int], tuple[Any, ...]]:
    """Each of these messages has a row for a partition, which starts with its number."""
    return {(topic, row[0]): row for topic, rows in message.topics for row in rows}
