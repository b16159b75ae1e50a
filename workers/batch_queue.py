"""When a batch begins, and so how large it is. The caller keeps the clock.

Every batch has a fixed cost, so a cap on its size would lower throughput just when the queue
grows. A batch therefore takes all that waits, and its size is set by when it begins.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Generic, Protocol, TypeVar

from wenliu.api import batches

# A request waits for its batch to gather and for the one ahead, then runs, and is published.
_SHARE_OF_TARGET = 1 / 4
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
        self._ripe: float = (
            most  # the cost that the models get through in their share of the target
        )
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
            self._ripe = speed * self._target * _SHARE_OF_TARGET
            # Where every batch is slow, more at once would only make each slower still.
            self._patience = max(self._target, 2 * median(seconds for _, seconds in self._recent))

    def _is_due(self, replicas: int, now: float) -> bool:
        extra = len(self._running) - replicas
        if (overdue_at := self.overdue_at) is None or extra >= self._extra_batches:
            return False
        # While less waits than runs, the models keep up, and a further batch would only slow them.
        running = sum(batch.cost for batch in self._running) / replicas
        is_ripe = self._waiting >= min(max(self._ripe, running), self.most)
        return extra < 0 or is_ripe or now >= overdue_at
