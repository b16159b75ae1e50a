"""TLS and SASL in front of the embedded broker, which has neither."""

import asyncio
import struct
from contextlib import asynccontextmanager, closing, suppress

from scramp import ScramException, ScramMechanism

from wenliu.local.processes import LOOPBACK
from wenliu.runtime.concurrency import first_to_finish

FETCH, SASL_HANDSHAKE, API_VERSIONS, SASL_AUTHENTICATE = 1, 17, 18, 36
AUTHENTICATION_FAILED = 58
USER, PASSWORD = "worker", "correct horse battery"


@asynccontextmanager
async def gateway(port, target, tls=None, mechanism=None):
    """Yields a list that collects the isolation level of each fetch."""
    isolation_levels = []

    async def serve(client, to_client):
        with suppress(OSError, EOFError), closing(to_client):
            broker, to_broker = await asyncio.open_connection(LOOPBACK, target)
            with closing(to_broker):
                if mechanism and not await _log_in(mechanism, client, to_client, broker, to_broker):
                    return
                await first_to_finish(relay(client, to_broker, note), relay(broker, to_client))

    async def relay(reader, writer, look=len):
        while frame := await _read(reader):
            look(frame)
            _write(writer, frame)

    def note(request):
        key, version = struct.unpack_from(">hh", request)
        if key == FETCH and 4 <= version < 12:
            isolation_levels.append(_body(request)[16])

    server = await asyncio.start_server(serve, LOOPBACK, port, ssl=tls)
    with closing(server):
        yield isolation_levels


async def _log_in(mechanism, client, to_client, broker, to_broker):
    _write(to_broker, await _read(client))
    versions = await _read(broker)
    (count,) = struct.unpack_from(">i", versions, 6)
    added = struct.pack(">i6h", count + 2, SASL_HANDSHAKE, 1, 1, SASL_AUTHENTICATE, 0, 0)
    _write(to_client, versions[:6] + added + versions[10:])

    handshake = await _read(client)
    offered = struct.pack(">hih", 0, 1, len(mechanism)) + mechanism.encode()
    _write(to_client, handshake[4:8] + offered)
    for step in _plain() if mechanism == "PLAIN" else _scram(mechanism):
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


def _plain():
    def check(message):
        if message.split("\0")[1:] != [USER, PASSWORD]:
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
