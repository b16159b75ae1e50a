"""Give the mock cluster a fixed port, and hide two ways in which it is unlike Kafka."""

import asyncio
import struct
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from wenliu.concurrency import first_to_finish
from wenliu.workers.local.processes import LOOPBACK

_FETCH, _SYNC_GROUP = 1, 14
_LONGEST_FETCH_WAIT_MS = 5
_LEADER_DELAY_SECONDS = 0.25
_BUFFER_BYTES = 1 << 20


@asynccontextmanager
async def forward(port: int, target: int) -> AsyncIterator[None]:
    relays: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        relay = asyncio.create_task(_relay(reader, writer, target))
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


async def _relay(
    client: asyncio.StreamReader, to_client: asyncio.StreamWriter, target: int
) -> None:
    with suppress(OSError, EOFError, struct.error), closing(to_client):
        broker, to_broker = await asyncio.open_connection(LOOPBACK, target, limit=_BUFFER_BYTES)
        with closing(to_broker):
            await first_to_finish(_requests(client, to_broker), _responses(broker, to_client))


async def _responses(broker: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
    while data := await broker.read(_BUFFER_BYTES):
        client.write(data)
        await client.drain()


async def _requests(client: asyncio.StreamReader, broker: asyncio.StreamWriter) -> None:
    while True:
        size = await client.readexactly(4)
        request = bytearray(await client.readexactly(int.from_bytes(size)))
        key, version = struct.unpack_from(">hh", request)
        body = _after_string(request, 8)  # the header ends with the client's id
        if key == _FETCH:
            _shorten_wait(request, version, body)
        elif key == _SYNC_GROUP and _is_leader(request, version, body):
            # The mock refuses a follower whose SyncGroup comes after the leader's.
            await asyncio.sleep(_LEADER_DELAY_SECONDS)
        broker.write(size + request)
        await broker.drain()


def _shorten_wait(request: bytearray, version: int, body: int) -> None:
    """The mock sits out a fetch's whole wait, even when records arrive meanwhile."""
    place = body + (1 if version >= 12 else 0) + (4 if version < 15 else 0)  # tags, replica id
    (wait,) = struct.unpack_from(">i", request, place)
    struct.pack_into(">i", request, place, min(wait, _LONGEST_FETCH_WAIT_MS))


def _is_leader(request: bytearray, version: int, body: int) -> bool:
    """Only the leader's SyncGroup has assignments, which are its last field."""
    if version >= 4:
        return not request.endswith(b"\x01\x00")  # an empty compact array, and no tags
    place = _after_string(request, _after_string(request, body) + 4)  # group, generation, member
    return (_after_string(request, place) if version == 3 else place) + 4 < len(request)


def _after_string(request: bytearray, place: int) -> int:
    return place + 2 + max(int(struct.unpack_from(">h", request, place)[0]), 0)
