"""`wenliu dev` as a process."""

import subprocess
import sys
from contextlib import contextmanager

import psutil

from support.background import eventually


@contextmanager
def dev(*arguments, python=sys.executable, **options):
    """Yields the process and the addresses on its ready line. Afterwards nothing of it may run."""
    command = [python, "-m", "wenliu", "dev", "--port=0", "--triton-port=0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            word, *addresses = process.stdout.readline().split()
            assert word == "ready"
            family = psutil.Process(process.pid).children(recursive=True)
            yield process, dict(address.split("=") for address in addresses)
        finally:
            process.terminate()
    eventually(lambda: not any(map(_runs, family)), seconds=30)


def _runs(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
