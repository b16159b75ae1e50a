"""What became of each message of one run, and the figures that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wenliu.tensors.arrays import Array

# Later than this at the 99th percentile, and the run did not offer the load that it was asked to.
_LATE_SECONDS = 0.05
_SLICES = 40
PERCENTILES = (0, 50, 75, 90, 95, 99, 99.9, 100)


@dataclass(frozen=True)
class Slice:
    """Latency of the messages due in a stretch of the run; throughput of those answered in it."""

    second: float
    throughput: float
    p50_ms: float | None
    p99_ms: float | None


@dataclass(frozen=True)
class Summary:
    rate: float
    sent: int
    answered: int
    lost: int
    duplicated: int
    dead_lettered: int
    throughput: float
    p50_ms: float | None
    p99_ms: float | None
    max_ms: float | None
    send_delay_p99_ms: float
    generator_limited: bool
    percentiles_ms: dict[str, float | None]
    timeline: list[Slice]

    def holds(self, max_p99_ms: float | None) -> bool:
        in_time = max_p99_ms is None or (self.p99_ms is not None and self.p99_ms <= max_p99_ms)
        return in_time and not self.lost


class Audit:
    """Times are in seconds from the start of the run. Message n is due at n / rate."""

    def __init__(self, rate: float, messages: int, tasks: int) -> None:
        self.rate = rate
        self.due = np.arange(messages) / rate
        self.sent_at = np.zeros(messages)
        # A row for each task, and a last one for dead letters.
        self._arrived_at = np.full((tasks + 1, messages), np.inf)
        self._outputs = 0
        self.finished = 0
        self._finished_at = np.full(messages, np.inf)

    def arrived(self, rows: Sequence[int], numbers: Sequence[int], now: float) -> None:
        self._outputs += len(numbers)
        np.minimum.at(self._arrived_at, (rows, numbers), now)
        touched = np.unique(np.array(numbers, int))
        outputs = self._arrived_at[:, touched]
        finished_at = np.minimum(outputs[:-1].max(axis=0), outputs[-1])
        self.finished += int(
            (np.isinf(self._finished_at[touched]) & np.isfinite(finished_at)).sum()
        )
        self._finished_at[touched] = finished_at

    def summary(self) -> Summary:
        answered_at = self._arrived_at[:-1].max(axis=0)
        answered = np.isfinite(answered_at)
        answered_at, due = answered_at[answered], self.due[answered]
        # From when a message was due, not sent: a sender that is held up must not hide the wait.
        latency = answered_at - due
        span = max(len(self.due) / self.rate, float(answered_at.max(initial=0)))
        delay = float(np.percentile(self.sent_at - self.due, 99))
        step = span / _SLICES
        arrivals, _ = np.histogram(answered_at, _SLICES, (0, span))
        slices = np.split(latency, np.searchsorted(due, step * np.arange(1, _SLICES)))
        return Summary(
            rate=self.rate,
            sent=len(self.due),
            answered=len(latency),
            lost=len(self.due) - self.finished,
            duplicated=self._outputs - int(np.isfinite(self._arrived_at).sum()),
            dead_lettered=int(np.isfinite(self._arrived_at[-1]).sum()),
            throughput=round(len(latency) / span, 1),
            p50_ms=_milliseconds(latency, 50),
            p99_ms=_milliseconds(latency, 99),
            max_ms=_milliseconds(latency, 100),
            send_delay_p99_ms=round(1000 * delay, 1),
            generator_limited=delay > _LATE_SECONDS,
            percentiles_ms={str(share): _milliseconds(latency, share) for share in PERCENTILES},
            timeline=[
                Slice(
                    round(step * (index + 0.5), 3),
                    round(int(arrivals[index]) / step, 1),
                    _milliseconds(part, 50),
                    _milliseconds(part, 99),
                )
                for index, part in enumerate(slices)
            ],
        )


def _milliseconds(seconds: Array, percentile: float) -> float | None:
    return round(1000 * float(np.percentile(seconds, percentile)), 1) if len(seconds) else None
