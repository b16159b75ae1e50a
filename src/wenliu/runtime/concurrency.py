"""Run coroutines side by side."""

import asyncio
import signal
from collections.abc import Awaitable, Coroutine, Iterable
from typing import Any, TypeVar

import uvloop

T = TypeVar("T")


async def all_or_first_error(awaitables: Iterable[Awaitable[T]]) -> list[T]:
    """Like `gather`, but a failure cancels the rest. Unlike a task group, it is raised bare."""
    tasks = [asyncio.ensure_future(awaitable) for awaitable in awaitables]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


async def first_to_finish(*awaitables: Awaitable[object]) -> None:
    """Wait until one returns or raises; cancel the others, and let them clean up."""
    tasks = [asyncio.ensure_future(awaitable) for awaitable in awaitables]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        outcomes = await asyncio.gather(*tasks, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome


def until_interrupted(work: Coroutine[Any, Any, T]) -> T | None:
    """Run on a new loop. Ctrl-C, SIGTERM or a lost terminal cancels the work, and gives None."""

    async def main() -> T | None:
        task = asyncio.ensure_future(work)

        def interrupt() -> None:
            if not task.cancelling():  # a second signal must not cut the clean-up short
                task.cancel()

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, interrupt)
        await asyncio.wait([task])
        return None if task.cancelled() else task.result()

    return uvloop.run(main())
