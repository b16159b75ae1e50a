"""Whether the worker is ready and alive, and how it waits out an outage."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from typing import Literal, NoReturn, TypeVar

from wenliu.schemas.errors import Unavailable
from wenliu.workers import metrics
from wenliu.workers.logs import fields

T = TypeVar("T")
Dependency = Literal["kafka", "triton"]
Check = Literal["input", "output", "models"]

log = logging.getLogger(__name__)
_FIRST_DELAY, _LONGEST_DELAY = 0.05, 3.0
_CHECK_SECONDS = 2


class Health:
    def __init__(self, stall_timeout: float) -> None:
        self._stall_timeout = stall_timeout
        self._accounted_for = time.monotonic()
        self.problems: dict[Check, str] = {
            "input": "Not connected to Kafka yet.",
            "output": "The output topics are not checked yet.",
            "models": "The models have not answered yet.",
        }

    def progressed(self) -> None:
        """A batch was delivered, or there is nothing to do."""
        self._accounted_for = time.monotonic()

    def stalled(self) -> bool:
        """No progress, and no dependency to blame: the one case in which a restart can help."""
        return time.monotonic() - self._accounted_for > self._stall_timeout

    def passed(self, check: Check) -> None:
        if self.problems.pop(check, None) and not self.problems:
            log.info("Ready.")

    async def until_only(self, check: Check, problem: str) -> None:
        """Wait for every other check to pass."""
        self.problems[check] = problem
        while len(self.problems) > 1:  # noqa: ASYNC110
            await asyncio.sleep(_FIRST_DELAY)

    async def keep_checking(
        self, dependency: Dependency, check: Check, attempt: Callable[[], Awaitable[object]]
    ) -> NoReturn:
        while True:
            await self.persist(dependency, attempt, check)
            self.passed(check)
            await asyncio.sleep(_CHECK_SECONDS)

    async def wait_out(
        self,
        dependency: Dependency,
        error: Unavailable,
        check: Check | None = None,
        delay: float = _LONGEST_DELAY,
    ) -> None:
        """Report a dependency's failure, and pause before the caller tries again."""
        self._accounted_for = time.monotonic()
        if check:
            self.problems[check] = str(error)
        metrics.RETRIES.labels(dependency).inc()
        # Keyed by its opening words, so that a new cause is not hidden behind the last one.
        kind = dependency, check, str(error)[:12]
        log.warning("Will retry. %s", error, extra=fields(kind=kind, dependency=dependency))
        await asyncio.sleep(random.uniform(delay / 2, delay))

    async def persist(
        self,
        dependency: Dependency,
        attempt: Callable[[], Awaitable[T]],
        check: Check | None = None,
    ) -> T:
        """Repeat the attempt, with back-off, for as long as the dependency is unavailable."""
        delay = _FIRST_DELAY
        while True:
            try:
                return await attempt()
            except Unavailable as error:
                await self.wait_out(dependency, error, check, delay)
            delay = min(2 * delay, _LONGEST_DELAY)
