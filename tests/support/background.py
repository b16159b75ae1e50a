"""Run servers on a loop in the background, so that tests can read as plain sequences."""

import asyncio
import threading
import time
from contextlib import contextmanager

_LOOP = asyncio.new_event_loop()
threading.Thread(target=_LOOP.run_forever, daemon=True).start()


def run(coroutine):
    return asyncio.run_coroutine_threadsafe(coroutine, _LOOP).result()


@contextmanager
def entered(asynchronous):
    value = run(asynchronous.__aenter__())
    try:
        yield value
    finally:
        run(asynchronous.__aexit__(None, None, None))


def eventually(condition, seconds=90):
    """The condition's first true value. The limit is generous, as the machine may be busy."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not true within {seconds} s"
        time.sleep(0.05)
    return value
