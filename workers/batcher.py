"""The Faust agent: requests from any source gather here into batches, by their cost.

Short and long texts have a queue each, so a long one never holds up a short one.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterable, Awaitable, Callable, Sequence, Sized
from dataclasses import dataclass, field
from itertools import chain, islice

import faust
from more_itertools import partition

from wenliu.analyzer import Outcome
from wenliu.api import BATCH_CHARACTERS, batches, cost
from wenliu.runtime.concurrency import all_or_first_error
from wenliu.schemas.messages import AnyRequest
from wenliu.workers import metrics

Analyze = Callable[[Sequence[AnyRequest]], Awaitable[list[Outcome]]]

LONG_CHARACTERS = 1000
_FULL_CHARACTERS = 4 * BATCH_CHARACTERS


def is_long(request: AnyRequest) -> bool:
    return len(request.text) > LONG_CHARACTERS


@dataclass(eq=False, repr=False)  # a repr would put message text into a traceback
class _Job:
    """Requests of one caller that are all short or all long, and fit in a batch."""

    queue: "_Queue"
    requests: Sequence[AnyRequest]
    cost: int
    outcomes: asyncio.Future[list[Outcome]] = field(default_factory=asyncio.Future)
    overdue: bool = False


@dataclass(repr=False)
class _Queue:
    batch_cost: int
    extra_batches: int  # that may run beyond one for each replica
    jobs: deque[_Job] = field(default_factory=deque)
    cost: int = 0  # of what waits
    running: int = 0

    def is_due(self, replicas: int) -> bool:
        """Every batch has a fixed cost, so a busy replica gets another only when it must."""
        pressing = self.cost >= self.batch_cost or self.jobs[0].overdue
        return self.running < replicas + pressing * self.extra_batches

    def take(self) -> list[_Job]:
        first = next(batches(self.jobs, lambda job: job.cost, self.batch_cost))
        self.cost -= sum(self.jobs.popleft().cost for _ in first)
        return [job for job in first if not job.outcomes.cancelled()]


class Batcher:
    """A batch begins when a replica is idle, it is full, or it has waited the latency target."""

    def __init__(
        self, app: faust.App, analyze: Analyze, replicas: Sized, target: float, name: str = "kafka"
    ) -> None:
        self._analyze, self._replicas, self._latency_target = analyze, replicas, target
        # With two extra, one batch is segmented and one interpreted while a third is inferred.
        self._short, self._long = _Queue(BATCH_CHARACTERS, 2), _Queue(BATCH_CHARACTERS // 4, 0)
        self._batches: set[asyncio.Task[None]] = set()
        self._channel, self._listening = app.channel(), asyncio.Event()
        app.agent(self._channel, name=f"{name}-batcher")(self._gather)
        self.finished = 0  # batches

    @property
    def is_idle(self) -> bool:
        return not self._batches

    def is_full(self, requests: Sequence[AnyRequest]) -> bool:
        """Whether a source that can turn these requests away should do so."""
        queues = (self._long if long else self._short for long in set(map(is_long, requests)))
        return any(queue.cost >= _FULL_CHARACTERS for queue in queues)

    async def answer(self, requests: Sequence[AnyRequest]) -> list[Outcome]:
        """An outcome for each request. Raises what `analyze` raises on a batch that holds one."""
        await self._listening.wait()  # a channel drops what nobody listens for
        lengths = list(map(is_long, requests))
        if not any(lengths):
            return await _outcomes(await self._submit(self._short, requests))
        short, long = map(list, partition(is_long, requests))
        jobs = await self._submit(self._short, short) + await self._submit(self._long, long)
        answered = await _outcomes(jobs)
        outcomes = iter(answered), iter(answered[len(short) :])
        return [next(outcomes[own]) for own in lengths]

    async def _submit(self, queue: _Queue, requests: Sequence[AnyRequest]) -> list[_Job]:
        """Does not suspend, so `is_full` counts every caller of a burst."""
        jobs, unplaced = [], iter(requests)
        for costs in batches(map(cost, requests), int, queue.batch_cost):
            jobs.append(_Job(queue, list(islice(unplaced, len(costs))), sum(costs)))
            await self._channel.put(jobs[-1])  # type: ignore[arg-type]
            queue.cost += jobs[-1].cost
        return jobs

    async def _gather(self, jobs: AsyncIterable[_Job]) -> None:
        self._listening.set()
        try:
            async for job in jobs:
                job.queue.jobs.append(job)
                asyncio.get_running_loop().call_later(self._latency_target, self._hurry, job)
                self._begin_batches(job.queue)
        finally:
            for batch in self._batches:
                batch.cancel()

    def _hurry(self, job: _Job) -> None:
        job.overdue = True
        self._begin_batches(job.queue)

    def _begin_batches(self, queue: _Queue) -> None:
        while queue.jobs and queue.is_due(len(self._replicas) or 1):
            if jobs := queue.take():
                queue.running += 1
                batch = asyncio.create_task(self._run(queue, jobs))
                self._batches.add(batch)
                batch.add_done_callback(self._batches.discard)

    async def _run(self, queue: _Queue, jobs: Sequence[_Job]) -> None:
        requests = [request for job in jobs for request in job.requests]
        metrics.BATCH_SIZE.observe(len(requests))
        try:
            outcomes = await self._analyze(requests)
        except Exception as error:  # the callers decide what it means
            for job in jobs:
                if not job.outcomes.done():
                    job.outcomes.set_exception(error)
        else:
            for job in jobs:
                own, outcomes = outcomes[: len(job.requests)], outcomes[len(job.requests) :]
                if not job.outcomes.done():
                    job.outcomes.set_result(own)
        queue.running -= 1
        self.finished += 1
        self._begin_batches(queue)


async def _outcomes(jobs: Sequence[_Job]) -> list[Outcome]:
    return list(chain(*await all_or_first_error(job.outcomes for job in jobs)))
