"""Metrics of each classifier's live answers, beside its answers on validation."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from prometheus_client import REGISTRY, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, SummaryMetricFamily
from prometheus_client.registry import Collector

from wenliu.analyzer import Outcome
from wenliu.engines import Model
from wenliu.formats.text import printable
from wenliu.schemas.manifest import ClassifierManifest
from wenliu.schemas.messages import Result
from wenliu.tasks.classifier.tally import Tally

_MODEL, _LABEL = ("model", "version"), ("model", "version", "label")


@dataclass
class _Live:
    texts: int = 0
    labels: Counter[str] = field(default_factory=Counter)
    answered: int = 0
    probability: float = 0  # summed over the answered texts


class Drift(Collector):
    """It has series only for the versions in service."""

    def __init__(self) -> None:
        self._models: dict[tuple[str, int], ClassifierManifest] = {}
        self._live: defaultdict[tuple[str, int], _Live] = defaultdict(_Live)

    def serving(self, models: Iterable[Model[Any]]) -> None:
        self._models = {
            (model.name, model.version): model.manifest
            for model in models
            if isinstance(model.manifest, ClassifierManifest)
        }

    def observe(self, models: Iterable[Model[Any]], outcomes: Iterable[Outcome]) -> None:
        """`models` are those of the replica that answered."""
        results: defaultdict[str | None, list[Result]] = defaultdict(list)
        for outcome in outcomes:
            for result in outcome if isinstance(outcome, list) else ():
                results[result["model"]].append(result)
        for model in models:
            if model.name in results and isinstance(model.manifest, ClassifierManifest):
                live, tally = self._live[model.name, model.version], Tally.of(results[model.name])
                live.texts += tally.texts
                live.labels.update(tally.labels)
                live.answered += len(tally.probabilities)
                live.probability += sum(tally.probabilities)

    def collect(self) -> Iterator[Metric]:
        families = texts, labels, confidence, usual_share, usual_confidence = (
            CounterMetricFamily(
                "wenliu_live_texts", "Texts that a classifier read.", labels=_MODEL
            ),
            CounterMetricFamily("wenliu_live_labels", "Its labels and skips.", labels=_LABEL),
            SummaryMetricFamily("wenliu_live_confidence", "Its probabilities.", labels=_MODEL),
            GaugeMetricFamily("wenliu_validation_share", "Of validation texts.", labels=_LABEL),
            GaugeMetricFamily("wenliu_validation_confidence", "Mean probability.", labels=_MODEL),
        )
        for (name, version), manifest in self._models.items():
            live, usual, model = (
                self._live[name, version],
                manifest.validation,
                [name, str(version)],
            )
            texts.add_metric(model, live.texts)
            confidence.add_metric(model, live.answered, live.probability)
            if usual:
                usual_confidence.add_metric(model, usual.confidence)
            # Both sides have every label, or one that is missing on either would show no gap.
            for label in sorted({*manifest.labels, *live.labels, *(usual.shares if usual else ())}):
                labels.add_metric([*model, printable(label)], live.labels[label])
                if usual:
                    usual_share.add_metric([*model, printable(label)], usual.shares.get(label, 0))
        yield from families


DRIFT = Drift()
REGISTRY.register(DRIFT)
