"""A real Triton that a test can stop, freeze and start again."""

import asyncio
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager

import grpc
import pytest

from support.background import entered
from wenliu.local.processes import LOOPBACK, free_port
from wenliu.local.triton import local_triton, server_home


class Triton(ExitStack):
    def __init__(self, repository, *flags, host=LOOPBACK, port=None):
        super().__init__()
        if not server_home():
            pytest.skip("Triton has no wheel for this platform")
        self.port = port or free_port()
        self.address = f"{host}:{self.port}"
        self._options = repository, self.port, flags, host

    def __enter__(self):
        self.start()
        return self

    def start(self):
        self.enter_context(entered(self._supervised()))

    def kill(self):
        os.killpg(self._process.pid, signal.SIGKILL)
        self.close()

    @contextmanager
    def frozen(self):
        os.killpg(self._process.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.killpg(self._process.pid, signal.SIGCONT)

    @asynccontextmanager
    async def _supervised(self):
        """Restarted after a crash, as its pod would be.

        Triton 2.51 now and then crashes when a call is cancelled just as it arrives
        (triton-inference-server/server#8034), which any test that kills a worker can cause.
        """

        async def restart_after_crashes(running):
            while await self._process.wait() != -signal.SIGKILL:
                await running.aclose()
                self._process = await running.enter_async_context(local_triton(*self._options))

        async with AsyncExitStack() as running:
            self._process = await running.enter_async_context(local_triton(*self._options))
            supervisor = asyncio.create_task(restart_after_crashes(running))
            yield
            supervisor.cancel()
            await asyncio.wait([supervisor])


class HoldingProxy(grpc.GenericRpcHandler):
    """Stands in front of a Triton, and holds each large call back until `release` is set."""

    def __init__(self, triton, large_bytes):
        self.holding, self.release = threading.Event(), threading.Event()
        self._large_bytes = large_bytes
        self._channel = grpc.insecure_channel(triton.address, [("grpc.enable_http_proxy", 0)])
        self._server = grpc.server(ThreadPoolExecutor(16), [self])
        self.address = f"{LOOPBACK}:{self._server.add_insecure_port(f'{LOOPBACK}:0')}"
        self._server.start()

    def service(self, call):
        def forward(request, _):
            if len(request) > self._large_bytes:
                self.holding.set()
                self.release.wait()
            return self._channel.unary_unary(call.method)(request)

        return grpc.unary_unary_rpc_method_handler(forward)

    def close(self):
        self.release.set()
        self._server.stop(0).wait()
        self._channel.close()
