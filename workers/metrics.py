"""Every Prometheus metric of the worker and of the HTTP server."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import get_args

import numpy as np
from prometheus_client import REGISTRY, Counter, Gauge, Histogram
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from wenliu.schemas.errors import Reason
from wenliu.tensors.arrays import Array

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120, np.inf)


class _BulkHistogram(Collector):
    """Takes a batch's observations at once; the client's own histogram takes a lock for each."""

    def __init__(self, name: str, documentation: str) -> None:
        self._name, self._documentation = name, documentation
        self._counts, self._sum = np.zeros(len(_SECONDS), np.int64), 0.0
        REGISTRY.register(self)

    def observe(self, seconds: Array) -> None:
        self._counts += np.bincount(np.searchsorted(_SECONDS, seconds), minlength=len(_SECONDS))
        self._sum += float(seconds.sum())

    def collect(self) -> Iterator[HistogramMetricFamily]:
        edges = map(floatToGoString, _SECONDS)  # type: ignore[arg-type,unused-ignore]
        buckets = list(zip(edges, self._counts.cumsum().tolist(), strict=True))
        yield HistogramMetricFamily(self._name, self._documentation, buckets, self._sum)


MESSAGES = Counter("wenliu_messages", "Requests whose outputs the broker has confirmed.")
RESULTS = Counter("wenliu_results", "Results, by label or reason for skipping.", ["task", "label"])
DEAD_LETTERS = Counter("wenliu_dead_letters", "Dead letters.", ["reason"])
PASSED_THROUGH = Counter("wenliu_passed_through", "Events without a text, under --enrich.")
EXPIRED = Counter("wenliu_expired_offsets", "Times that retention deleted unread messages.")
RETRIES = Counter("wenliu_dependency_failures", "Failed calls, which are retried.", ["dependency"])
LAG = Gauge(
    "wenliu_lag_messages",
    "Messages not yet answered, by assigned partition.",
    ["topic", "partition"],
)
HELD = Gauge("wenliu_held_messages", "Messages that are fetched and not yet answered.")
BATCH_SIZE = Histogram(
    "wenliu_batch_messages", "Messages in a batch.", buckets=[4**power for power in range(7)]
)
TOKENS = Counter("wenliu_tokens", "Tokens sent to a model, padding included.", ["model"])
PADDING = Counter("wenliu_padding_tokens", "Of wenliu_tokens, those that are padding.", ["model"])
STAGES = Histogram(
    "wenliu_stage_seconds", "A batch's time in a stage.", ["stage"], buckets=_SECONDS
)
LATENCY = _BulkHistogram(
    "wenliu_latency_seconds", "From a request's Kafka timestamp until its outputs are confirmed."
)
HTTP_CALLS = Histogram(
    "wenliu_http_seconds", "A call to /v1/analyze, by its status.", ["status"], buckets=_SECONDS
)

# A series that is born at 1 hides its first event from rate().
for _reason in get_args(Reason):
    DEAD_LETTERS.labels(_reason)
for _dependency in ("kafka", "triton", "registry"):
    RETRIES.labels(_dependency)


def count_confirmed(timestamps: list[int], labels: Mapping[tuple[str, str], int]) -> None:
    sent = np.array(timestamps) / 1000
    LATENCY.observe(np.maximum(time.time() - sent[sent > 0], 0))
    MESSAGES.inc(len(timestamps))
    count_results(labels)


def count_results(labels: Mapping[tuple[str, str], int]) -> None:
    for (task, label), results in labels.items():
        RESULTS.labels(task, label).inc(results)


def leave_out_kafka() -> None:
    """Or an HTTP server would pass for a worker, and hide the alert that none runs."""
    for metric in (MESSAGES, DEAD_LETTERS, PASSED_THROUGH, EXPIRED, LAG, HELD, LATENCY):
        REGISTRY.unregister(metric)


STAGE_SPAN: ContextVar[Callable[[str], AbstractContextManager[object]]]
STAGE_SPAN = ContextVar("stage_span", default=nullcontext)  # set within a batch that is traced


@contextmanager
def stage(name: str) -> Iterator[None]:
    with STAGES.labels(name).time(), STAGE_SPAN.get()(name):
        yield
