"""Give the mock cluster a fixed port, and hide two ways in which it is unlike Kafka."""

import asyncio
import struct
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from wenliu.local.processes import LOOPBACK
from wenliu.runtime.concurrency import first_to_finish

_PRODUCE, _FETCH, _SYNC_GROUP = 0, 1, 14
_LEADER_DELAY_SECONDS = 0.25
_BUFFER_BYTES = 1 << 20


@asynccontextmanager
async def forward(port: int, target: int) -> AsyncIterator[None]:
    relays: set[asyncio.Task[None]] = set()
    news = _News()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        relay = asyncio.create_task(_Relay(news).run(reader, writer, target))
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


class _News:
    """`next` is set, and replaced, whenever a producer may have added records."""

    def __init__(self) -> None:
        self.next = asyncio.Event()

    def announce(self) -> None:
        self.next.set()
        self.next = asyncio.Event()


class _Relay:
    """One client's connection."""

    def __init__(self, news: _News) -> None:
        self._news = news
        self._produces = self._fetching = False
        self._last_fetch: list[int] = []
        self._news_since_fetch = news.next

    async def run(
        self, client: asyncio.StreamReader, to_client: asyncio.StreamWriter, target: int
    ) -> None:
        with suppress(OSError, EOFError, struct.error), closing(to_client):
            broker, to_broker = await asyncio.open_connection(LOOPBACK, target, limit=_BUFFER_BYTES)
            with closing(to_broker):
                requests = self._requests(client, to_broker)
                await first_to_finish(requests, self._responses(broker, to_client))

    async def _responses(self, broker: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        while data := await broker.read(_BUFFER_BYTES):
            client.write(data)
            # Not a fetch's answer: a client that also produces would wake itself for ever.
            if self._produces and not self._fetching:
                self._news.announce()
            await client.drain()

    async def _requests(self, client: asyncio.StreamReader, broker: asyncio.StreamWriter) -> None:
        while True:
            size = await client.readexactly(4)
            request = bytearray(await client.readexactly(int.from_bytes(size)))
            key, version = struct.unpack_from(">hh", request)
            body = _after_string(request, 8)  # the header ends with the client's id
            self._produces |= key == _PRODUCE
            self._fetching = key == _FETCH
            if key == _FETCH:
                await self._long_poll(request, version, body)
            elif key == _SYNC_GROUP and _is_leader(request, version, body):
                # The mock refuses a follower whose SyncGroup comes after the leader's.
                await asyncio.sleep(_LEADER_DELAY_SECONDS)
            broker.write(size + request)
            await broker.drain()

    async def _long_poll(self, request: bytearray, version: int, body: int) -> None:
        """The mock sits out a fetch's whole wait even when records arrive, so do the waiting here.

        A fetch that repeats the last one, whatever the order of its partitions, found nothing.
        """
        place = body + (1 if version >= 12 else 0) + (4 if version < 15 else 0)  # tags, replica id
        (wait_ms,) = struct.unpack_from(">i", request, place)
        struct.pack_into(">i", request, place, 0)
        if (fetch := sorted(request[body:])) == self._last_fetch:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news_since_fetch.wait(), wait_ms / 1000)
        self._last_fetch, self._news_since_fetch = fetch, self._news.next


def _is_leader(request: bytearray, version: int, body: int) -> bool:
    """Only the leader's SyncGroup has assignments, which are its last field."""
    if version >= 4:
        return not request.endswith(b"\x01\x00")  # an empty compact array, and no tags
    place = _after_string(request, _after_string(request, body) + 4)  # group, generation, member
    return (_after_string(request, place) if version == 3 else place) + 4 < len(request)


def _after_string(request: bytearray, place: int) -> int:
    return place + 2 + max(int(struct.unpack_from(">h", request, place)[0]), 0)
