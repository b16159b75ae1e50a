"""A real Triton that a test can stop, freeze and start again."""

import os
import signal
from contextlib import ExitStack, contextmanager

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
        self._process = self.enter_context(entered(local_triton(*self._options)))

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
