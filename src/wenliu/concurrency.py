"""Run coroutines side by side."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import TypeVar

T = TypeVar("T")


async def all_or_first_error(awaitables: Iterable[Awaitable[T]]) -> list[T]:
    """Like `gather`, but a failure cancels the rest. Unlike a task group, it is raised bare."""
    tasks = [asyncio.ensure_future(awaitable) for awaitable in awaitables]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
