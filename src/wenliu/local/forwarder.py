"""Give the mock cluster a fixed port, and hide the ways in which it is unlike Kafka."""

import asyncio
import struct
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from wenliu.local.archive import FETCH, PRODUCE, Archive
from wenliu.local.processes import LOOPBACK

_SYNC_GROUP = 14
_CORRELATION_ID = slice(4, 8)
_LEADER_DELAY_SECONDS = 0.25
_BUFFER_BYTES = 1 << 20


@asynccontextmanager
async def forward(port: int, target: int, archive: Archive | None) -> AsyncIterator[None]:
    relays: set[asyncio.Task[None]] = set()
    produced = _Produced()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        relay = asyncio.create_task(_Relay(produced, archive).run(reader, writer, target))
        relays.add(relay)
        relay.add_done_callback(relays.discard)

    server = await asyncio.start_server(accept, LOOPBACK, port, limit=_BUFFER_BYTES)
    try:
        yield
    finally:
        server.close()
        for relay in relays:
            relay.cancel()
        await asyncio.gather(*relays, return_exceptions=True)


class _Produced:
    """`next` is set, and replaced, whenever a producer may have added records."""

    def __init__(self) -> None:
        self.next = asyncio.Event()

    def announce(self) -> None:
        self.next.set()
        self.next = asyncio.Event()


class _Relay:
    """One client's connection. As Kafka does, it takes one request at a time."""

    def __init__(self, produced: _Produced, archive: Archive | None) -> None:
        self._produced, self._archive = produced, archive
        self._last_fetch: list[int] = []
        self._produced_since_fetch = produced.next

    async def run(
        self, client: asyncio.StreamReader, to_client: asyncio.StreamWriter, target: int
    ) -> None:
        with suppress(OSError, EOFError, ValueError, struct.error), closing(to_client):
            broker, to_broker = await asyncio.open_connection(LOOPBACK, target, limit=_BUFFER_BYTES)
            with closing(to_broker):
                while True:
                    request = bytearray(await _read(client))
                    response = await self._answer(request, broker, to_broker)
                    await _write(to_client, request[_CORRELATION_ID] + response)

    async def _answer(
        self, request: bytearray, broker: asyncio.StreamReader, to_broker: asyncio.StreamWriter
    ) -> bytes:
        async def forward() -> bytes:
            await _write(to_broker, request)
            return (await _read(broker))[4:]  # after the correlation id

        key, version = struct.unpack_from(">hh", request)
        body = _after_string(request, _CORRELATION_ID.stop)  # the header ends with the client's id
        asked = bytes(request[body:])
        if key == FETCH:
            seconds = _take_wait(request, version, body)
            if not self._archive:  # which knows each partition's end, and so waits more exactly
                await self._long_poll(asked, seconds)
        elif key == _SYNC_GROUP and _is_leader(request, version, body):
            # The mock refuses a follower whose SyncGroup comes after the leader's.
            await asyncio.sleep(_LEADER_DELAY_SECONDS)
        if self._archive:
            response = await self._archive.answer(key, version, asked, forward)
        else:
            response = await forward()
        if key == PRODUCE:
            self._produced.announce()
        return response

    async def _long_poll(self, asked: bytes, seconds: float) -> None:
        """A fetch that repeats the last one, in any order of its partitions, found nothing."""
        if (fetch := sorted(asked)) == self._last_fetch:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._produced_since_fetch.wait(), seconds)
        self._last_fetch, self._produced_since_fetch = fetch, self._produced.next


def _take_wait(request: bytearray, version: int, body: int) -> float:
    """The mock sits out a fetch's whole wait even when records arrive, so it is given none."""
    place = body + (1 if version >= 12 else 0) + (4 if version < 15 else 0)  # tags, replica id
    (wait_ms,) = struct.unpack_from(">i", request, place)
    struct.pack_into(">i", request, place, 0)
    return float(wait_ms / 1000)


async def _read(reader: asyncio.StreamReader) -> bytes:
    return await reader.readexactly(int.from_bytes(await reader.readexactly(4)))


async def _write(writer: asyncio.StreamWriter, frame: bytearray) -> None:
    writer.write(len(frame).to_bytes(4) + frame)
    await writer.drain()


def _is_leader(request: bytearray, version: int, body: int) -> bool:
    """Only the leader's SyncGroup has assignments, which are its last field."""
    if version >= 4:
        return not request.endswith(b"\x01\x00")  # an empty compact array, and no tags
    place = _after_string(request, _after_string(request, body) + 4)  # group, generation, member
    return (_after_string(request, place) if version == 3 else place) + 4 < len(request)


def _after_string(request: bytearray, place: int) -> int:
    return place + 2 + max(int(struct.unpack_from(">h", request, place)[0]), 0)
