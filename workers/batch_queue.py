"""When a batch begins, and so how large it is. The caller keeps the clock.

Every batch has a fixed cost, so a cap on its size would lower throughput just when the queue
grows. A batch therefore takes all that waits, and its size is set by when it begins.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Generic, Protocol, TypeVar

from wenliu.api import batches

# A request waits for its batch to gather and for the one ahead, then runs, and is published.
_SHARE_OF_TARGET = 1 / 4
# Whatever the target, an extra batch must be worth its fixed cost so many times over.
_FIXED_COSTS = 3
# An extra batch may be this part of what runs. So batches shrink only while the models keep up.
_SHRINKAGE = 0.9
_REMEMBERED = 9  # batches, by their median, so that an outage or a pause misleads for none


class Job(Protocol):
    cost: int  # in characters
    since: float


J = TypeVar("J", bound=Job)


@dataclass(frozen=True, eq=False, repr=False)
class Batch(Generic[J]):
    jobs: Sequence[J]
    cost: int
    since: float


class BatchQueue(Generic[J]):
    def __init__(self, target: float, most: int, extra_batches: int) -> None:
        """No batch costs over `most`, and `extra_batches` may run beyond one for each replica."""
        self.most, self._target, self._extra_batches = most, target, extra_batches
        self._jobs: deque[J] = deque()
        self._waiting = 0  # their cost
        self._running: set[Batch[J]] = set()
        self._recent: deque[tuple[int, float]] = deque(maxlen=_REMEMBERED)  # cost and seconds
        self._quickest = math.inf  # that batches have been, which is about their fixed cost
        self._enough: float = most  # for an extra batch
        self._patience = target

    @property
    def overdue_at(self) -> float | None:
        """When the first job stops waiting for the running batches, which are then held up."""
        return self._jobs[0].since + self._patience if self._jobs else None

    def add(self, jobs: Sequence[J]) -> None:
        self._jobs += jobs
        self._waiting += sum(job.cost for job in jobs)

    def begin(self, replicas: int, now: float) -> Batch[J] | None:
        """The next batch, if one is due."""
        if not self._is_due(replicas, now):
            return None
        jobs = next(batches(self._jobs, lambda job: job.cost, self.most))
        batch = Batch(jobs, sum(self._jobs.popleft().cost for _ in jobs), now)
        self._waiting -= batch.cost
        self._running.add(batch)
        return batch

    def end(self, batch: Batch[J], now: float) -> None:
        self._running.remove(batch)
        if now > batch.since:
            self._recent.append((batch.cost, now - batch.since))
            speed = median(cost / seconds for cost, seconds in self._recent)
            usual = median(seconds for _, seconds in self._recent)
            self._quickest = min(self._quickest, usual)
            allowed = max(self._target * _SHARE_OF_TARGET, self._quickest * _FIXED_COSTS)
            self._enough = speed * allowed
            # Where every batch is slow, more at once would only make each slower still.
            self._patience = max(self._target, 2 * usual)

    def _is_due(self, replicas: int, now: float) -> bool:
        extra = len(self._running) - replicas
        if (overdue_at := self.overdue_at) is None or extra >= self._extra_batches:
            return False
        running = sum(batch.cost for batch in self._running) / replicas
        is_large = self._waiting >= min(max(self._enough, running * _SHRINKAGE), self.most)
        return extra < 0 or is_large or now >= overdue_at
