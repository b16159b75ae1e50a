"""What the local servers cannot do themselves: TLS, SASL, and staged faults."""

import asyncio
import struct
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from dataclasses import dataclass

from scramp import ScramException, ScramMechanism

from support.background import entered
from wenliu.local.processes import LOOPBACK, free_port
from wenliu.runtime.concurrency import first_to_finish

FETCH, LIST_OFFSETS, METADATA = 1, 2, 3
OFFSET_COMMIT, OFFSET_FETCH, JOIN_GROUP, HEARTBEAT = 8, 9, 11, 12
SASL_HANDSHAKE, SASL_AUTHENTICATE = 17, 36
AUTHENTICATION_FAILED = 58
USER, PASSWORD = "worker", "correct horse battery"
TOKEN = "signed.access.token"


@dataclass
class Asked:
    key: int
    version: int
    body: bytes


async def _pass_on(_):
    return None


@asynccontextmanager
async def gateway(port, target, tls=None, mechanism=None, stage=_pass_on):
    """Yields a list that collects the isolation level of each fetch.

    `stage` sees each of wenliu's requests, and may answer in the broker's place.
    """
    isolation_levels = []

    async def serve(client, to_client):
        with suppress(OSError, EOFError), closing(to_client):
            broker, to_broker = await asyncio.open_connection(LOOPBACK, target)
            with closing(to_broker):
                if mechanism and not await _log_in(mechanism, client, to_client, broker, to_broker):
                    return
                while request := await _read(client):
                    if staged := await look(request):
                        _write(to_client, request[4:8] + staged)
                    else:
                        _write(to_broker, request)
                        _write(to_client, await _read(broker))

    async def look(request):
        asked = Asked(*struct.unpack_from(">hh", request), _body(request))
        if asked.key == FETCH and 4 <= asked.version < 12:
            isolation_levels.append(asked.body[16])
        return request[10:].startswith(b"wenliu") and await stage(asked)

    server = await asyncio.start_server(serve, LOOPBACK, port, ssl=tls)
    with closing(server):
        yield isolation_levels


@contextmanager
def staged(embedded, stage):
    """Send every client of the embedded broker through a gateway."""
    port = free_port()
    with entered(gateway(port, int(embedded.address.rpartition(":")[2]), stage=stage)):
        embedded.cluster.advertise(port)
        yield


@asynccontextmanager
async def relay(target, look=_pass_on):
    """Yields a server that passes bytes on. `look` may delay a client's, or raise to hang up."""

    async def copy(reader, writer, look):
        while data := await reader.read(1 << 20):
            await look(data)
            writer.write(data)

    async def serve(client, to_client):
        with suppress(OSError), closing(to_client):
            far, to_far = await asyncio.open_connection(LOOPBACK, target)
            with closing(to_far):
                await first_to_finish(copy(client, to_far, look), copy(far, to_client, _pass_on))

    with closing(await asyncio.start_server(serve, LOOPBACK, 0)) as server:
        server.address = f"{LOOPBACK}:{server.sockets[0].getsockname()[1]}"
        yield server


async def _log_in(mechanism, client, to_client, broker, to_broker):
    _write(to_broker, await _read(client))
    versions = await _read(broker)
    (count,) = struct.unpack_from(">i", versions, 6)
    added = struct.pack(">i6h", count + 2, SASL_HANDSHAKE, 1, 1, SASL_AUTHENTICATE, 0, 0)
    _write(to_client, versions[:6] + added + versions[10:])

    handshake = await _read(client)
    offered = struct.pack(">hih", 0, 1, len(mechanism)) + mechanism.encode()
    _write(to_client, handshake[4:8] + offered)
    for step in {"PLAIN": _plain, "OAUTHBEARER": _bearer}.get(mechanism, _scram)(mechanism):
        request = await _read(client)
        try:
            reply = step(_body(request)[4:].decode()).encode()
        except (ScramException, PermissionError):
            message = b"Authentication failed: Invalid username or password"
            refusal = struct.pack(">hh", AUTHENTICATION_FAILED, len(message)) + message + bytes(4)
            _write(to_client, request[4:8] + refusal)
            return False
        _write(to_client, request[4:8] + struct.pack(">hhi", 0, -1, len(reply)) + reply)
    return True


def _plain(_):
    def check(message):
        if message.split("\0")[1:] != [USER, PASSWORD]:
            raise PermissionError
        return ""

    return [check]


def _bearer(_):
    def check(message):
        if message != f"n,,\x01auth=Bearer {TOKEN}\x01logicalCluster=lkc-1\x01\x01":
            raise PermissionError
        return ""

    return [check]


def _scram(name):
    mechanism = ScramMechanism(name)
    server = mechanism.make_server({USER: mechanism.make_auth_info(PASSWORD, 4096)}.__getitem__)
    return [
        lambda message: server.set_client_first(message) or server.get_server_first(),
        lambda message: server.set_client_final(message) or server.get_server_final(),
    ]


async def _read(reader):
    return await reader.readexactly(int.from_bytes(await reader.readexactly(4)))


def _write(writer, frame):
    writer.write(len(frame).to_bytes(4) + frame)


def _body(request):
    return request[10 + int.from_bytes(request[8:10]) :]
