"""The Faust agent: requests from any source gather here into batches, by their cost.

Short and long texts have a queue each, so a long one never holds up a short one.
"""

import asyncio
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import AsyncIterable, Awaitable, Callable, Sequence, Sized
from dataclasses import dataclass, field
from itertools import accumulate, chain, islice

import faust
from more_itertools import partition

from wenliu.analyzer import Outcome
from wenliu.api import BATCH_CHARACTERS, costs
from wenliu.runtime.concurrency import all_or_first_error
from wenliu.schemas.messages import AnyRequest
from wenliu.workers import metrics
from wenliu.workers.batch_queue import Batch, BatchQueue

Analyze = Callable[[Sequence[AnyRequest]], Awaitable[list[Outcome]]]

LONG_CHARACTERS = 1000
_FULL_CHARACTERS = 4 * BATCH_CHARACTERS
_JOBS_IN_A_BATCH = 8  # a batch takes whole jobs, so larger ones would leave it half empty


def is_long(request: AnyRequest) -> bool:
    return len(request.text) > LONG_CHARACTERS


@dataclass(eq=False, repr=False)  # a repr would put message text into a traceback
class _Job:
    """Requests of one caller that are all short or all long, and fit in a batch."""

    requests: Sequence[AnyRequest]
    cost: int
    since: float = field(default_factory=time.monotonic)
    outcomes: asyncio.Future[list[Outcome]] = field(default_factory=asyncio.Future)


_Queue = BatchQueue[_Job]


class Batcher:
    def __init__(
        self, app: faust.App, analyze: Analyze, replicas: Sized, target: float, name: str = "kafka"
    ) -> None:
        self._analyze, self._replicas = analyze, replicas
        # With two extra, one batch is segmented and one interpreted while a third is inferred.
        self._short = _Queue(target, BATCH_CHARACTERS, extra_batches=2)
        self._long = _Queue(target, BATCH_CHARACTERS // 4, extra_batches=0)
        self._waiting: Counter[_Queue] = Counter()  # the cost of its jobs, in the channel too
        self._reminders: dict[_Queue, asyncio.TimerHandle] = {}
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
        return any(self._waiting[queue] >= _FULL_CHARACTERS for queue in queues)

    async def answer(self, requests: Sequence[AnyRequest]) -> list[Outcome]:
        """An outcome for each request. Raises what `analyze` raises on a batch that holds one."""
        await self._listening.wait()  # a channel drops what nobody listens for
        if max([len(request.text) for request in requests], default=0) <= LONG_CHARACTERS:
            return await _outcomes(await self._submit(self._short, requests))
        short, long = map(list, partition(is_long, requests))
        jobs = await self._submit(self._short, short) + await self._submit(self._long, long)
        answered = await _outcomes(jobs)
        outcomes = iter(answered), iter(answered[len(short) :])
        return [next(outcomes[is_long(request)]) for request in requests]

    async def _submit(self, queue: _Queue, requests: Sequence[AnyRequest]) -> list[_Job]:
        """Does not suspend, so `is_full` counts every caller of a burst."""
        if not requests:
            return []
        totals, jobs, start = list(accumulate(costs(requests), initial=0)), [], 0
        while start < len(requests):
            limit = totals[start] + queue.most // _JOBS_IN_A_BATCH
            end = max(bisect_right(totals, limit) - 1, start + 1)
            jobs.append(_Job(requests[start:end], totals[end] - totals[start]))
            start = end
        await self._channel.put((queue, jobs))  # type: ignore[arg-type]
        self._waiting[queue] += totals[-1]
        return jobs

    async def _gather(self, submitted: AsyncIterable[tuple[_Queue, list[_Job]]]) -> None:
        self._listening.set()
        try:
            async for queue, jobs in submitted:
                queue.add(jobs)
                self._begin_batches(queue)
        finally:
            for batch in self._batches:
                batch.cancel()
            for reminder in self._reminders.values():
                reminder.cancel()

    def _begin_batches(self, queue: _Queue) -> None:
        now = time.monotonic()
        while batch := queue.begin(len(self._replicas) or 1, now):
            self._waiting[queue] -= batch.cost
            running = asyncio.create_task(self._run(queue, batch))
            self._batches.add(running)
            running.add_done_callback(self._batches.discard)
        if reminder := self._reminders.pop(queue, None):
            reminder.cancel()
        if (overdue_at := queue.overdue_at) and overdue_at > now:
            later = asyncio.get_running_loop().call_later
            self._reminders[queue] = later(overdue_at - now, self._begin_batches, queue)

    async def _run(self, queue: _Queue, batch: Batch[_Job]) -> None:
        if jobs := [job for job in batch.jobs if not job.outcomes.cancelled()]:
            await self._answer_jobs(jobs)
            self.finished += 1
        queue.end(batch, time.monotonic())
        self._begin_batches(queue)

    async def _answer_jobs(self, jobs: Sequence[_Job]) -> None:
        requests = list(chain.from_iterable(job.requests for job in jobs))
        metrics.BATCH_SIZE.observe(len(requests))
        try:
            outcomes = iter(await self._analyze(requests))
        except Exception as error:  # the callers decide what it means
            for job in jobs:
                if not job.outcomes.done():
                    job.outcomes.set_exception(error)
        else:
            for job in jobs:
                own = list(islice(outcomes, len(job.requests)))
                if not job.outcomes.done():
                    job.outcomes.set_result(own)


async def _outcomes(jobs: Sequence[_Job]) -> list[Outcome]:
    return list(chain(*await all_or_first_error(job.outcomes for job in jobs)))
