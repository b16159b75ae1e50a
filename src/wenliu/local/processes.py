"""Loopback ports, and child processes that never outlive their parent."""

import asyncio
import ctypes
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from wenliu.runtime.concurrency import first_to_finish
from wenliu.schemas.errors import WenliuError

LOOPBACK = "127.0.0.1"
_PR_SET_PDEATHSIG = 1
_STOP_SECONDS = 10


def free_port(port: int = 0, option: str = "") -> int:
    """The port if nothing listens on it, or any free one for 0."""
    try:
        with socket.create_server((LOOPBACK, port)) as server:
            # A closed connection keeps the system from handing the port to anyone else for a
            # minute, while a server that asks for it by number still gets it.
            with socket.create_connection(server.getsockname()):
                server.accept()[0].close()
            return int(server.getsockname()[1])
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise WenliuError(
            f"Cannot use port {port}: {cause}. Choose another with {option}."
        ) from None


@asynccontextmanager
async def child(*command: str, **options: Any) -> AsyncIterator[asyncio.subprocess.Process]:
    """In a session of its own, so that Ctrl-C reaches only the parent, which stops it in order."""
    if sys.platform == "linux":  # this covers a parent that is killed outright
        prctl = ctypes.CDLL(None).prctl
        options["preexec_fn"] = partial(prctl, _PR_SET_PDEATHSIG, signal.SIGTERM)
    process = await asyncio.create_subprocess_exec(
        *command, stdin=asyncio.subprocess.DEVNULL, start_new_session=True, **options
    )
    try:
        yield process
    finally:
        try:
            with suppress(ProcessLookupError, TimeoutError):
                process.terminate()
                await asyncio.wait_for(process.wait(), _STOP_SECONDS)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()


async def while_running(
    process: asyncio.subprocess.Process, work: Awaitable[object], seconds: float | None = None
) -> bool:
    """Await the work; false if the process ends or the time runs out first."""
    try:
        await asyncio.wait_for(first_to_finish(process.wait(), work), seconds)
    except TimeoutError:
        return False
    return process.returncode is None
