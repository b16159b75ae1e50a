"""Whether the worker is ready and alive, and how it waits out an outage."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection, Iterable
from typing import Literal, NoReturn, TypeVar

import tenacity

from wenliu.schemas.errors import SchemaNeeded, Unavailable
from wenliu.workers import metrics
from wenliu.workers.logs import fields

T = TypeVar("T")
Dependency = Literal["kafka", "triton", "registry"]
Check = Literal["input", "output", "writes", "models", "schemas"]

log = logging.getLogger(__name__)
_OUTAGE = tenacity.retry_if_exception_type(Unavailable)
_BACK_OFF = tenacity.wait_random_exponential(0.05, max=3, min=0.025)
_CHECK_SECONDS = 2
_AT_FIRST: dict[Check, str] = {
    "input": "Not connected to Kafka yet.",
    "output": "The output topics are not checked yet.",
    "models": "The models have not answered yet.",
}


class Health:
    def __init__(self, stall_timeout: float, checks: Iterable[Check] = tuple(_AT_FIRST)) -> None:
        self._stall_timeout = stall_timeout
        self._accounted_for = time.monotonic()
        self._asking_registry = asyncio.Lock()
        self.problems = {check: _AT_FIRST[check] for check in checks}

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
        await self.until_ready(apart_from=[check])

    async def until_ready(self, apart_from: Collection[Check] = ()) -> None:
        while self.problems.keys() - apart_from:  # noqa: ASYNC110
            await asyncio.sleep(0.05)

    async def keep_checking(
        self, dependency: Dependency, check: Check, attempt: Callable[[], Awaitable[object]]
    ) -> NoReturn:
        while True:
            await self.persist(dependency, attempt, check)
            self.passed(check)
            await asyncio.sleep(_CHECK_SECONDS)

    def report(self, dependency: Dependency, problem: str, check: Check | None = None) -> None:
        self._accounted_for = time.monotonic()
        if check:
            self.problems[check] = problem
        metrics.RETRIES.labels(dependency).inc()
        # Keyed by its opening words, so that a new cause is not hidden behind the last one.
        extra = fields(kind=(dependency, check, problem[:12]), dependency=dependency)
        log.warning("Will retry. %s", problem, extra=extra)

    async def wait_for(self, needed: SchemaNeeded) -> None:
        """Wait out the registry's outage. Callers take turns, so that it is asked only once."""
        async with self._asking_registry:
            try:
                await self.persist("registry", needed.fetch, "schemas")
            finally:
                self.passed("schemas")

    async def persist(
        self,
        dependency: Dependency,
        attempt: Callable[[], Awaitable[T]],
        check: Check | None = None,
    ) -> T:
        """Repeat the attempt, with back-off, for as long as the dependency is unavailable."""

        def report(state: tenacity.RetryCallState) -> None:
            self.report(dependency, str(state.outcome and state.outcome.exception()), check)

        # Not called with the attempt: it would keep the result, a whole batch's, in a cycle.
        async for trying in tenacity.AsyncRetrying(
            retry=_OUTAGE, wait=_BACK_OFF, before_sleep=report
        ):
            with trying:
                outcome = await attempt()
        return outcome
