"""Run texts through the product once, to score them at any threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from statistics import fmean
from typing import cast

from wenliu.api import Wenliu
from wenliu.schemas.messages import Typo, TypoResult
from wenliu.tasks.typo.differences import Edit, differences
from wenliu.training.datasets import Row
from wenliu.training.typo.scoring import Scores, answered, score

THRESHOLDS = [step / 100 for step in range(5, 100)]
# The share of each validation set's clean texts that a default threshold may flag.
FALSE_ALARMS = {"learners": 0.085, "natives": 0.085, "chat": 0.006, "left out": 0.035}


@dataclass(frozen=True)
class Predictions:
    texts: list[str]
    truths: list[list[Edit]]
    typos: list[list[Typo]]

    def answers(self, threshold: float) -> list[list[Edit]]:
        return [answered(*pair, threshold) for pair in zip(self.texts, self.typos, strict=True)]

    def scores(self, threshold: float) -> Scores:
        return score(self.truths, self.answers(threshold))

    def flagged(self, threshold: float) -> float:
        """The share of the clean texts that get a flag."""
        return self.scores(threshold).detection.false_alarm_rate

    def threshold_for(self, false_alarm_rate: float) -> float:
        """The lowest threshold, to four decimals, that flags at most this share of clean texts."""
        clean = (typos for typos, truth in zip(self.typos, self.truths, strict=True) if not truth)
        peaks = [max((typo["probability"] for typo in typos), default=0) for typos in clean]
        spared = sorted(peaks, reverse=True)[int(false_alarm_rate * len(peaks)) :]
        return min(ceil((max(spared, default=0) + 1e-6) * 1e4) / 1e4, 1)


def predict(wenliu: Wenliu, rows: Sequence[Row]) -> Predictions:
    """`wenliu` has a threshold of 0. A row with neither `corrected` nor `references` is clean."""
    texts = [row["text"] for row in rows]
    results = wenliu.analyze(texts, "typo", lang="zh")
    typos = [cast(TypoResult, result["typo"])["errors"] for result in results]
    return Predictions(texts, list(map(true_edits, rows)), typos)


def true_edits(row: Row) -> list[Edit]:
    text: str = row["text"]
    if "references" in row:
        return [e for each in row["references"] for e in differences(text, each, aligned=False)]
    corrected: str = row.get("corrected", text)
    return differences(text, corrected, aligned=len(text) == len(corrected))


def choose_threshold(
    validation: Mapping[str, Predictions], rates: Mapping[str, float] = FALSE_ALARMS
) -> float:
    """The threshold of the best mean strict F1, among those that keep to the `rates`."""
    limits = (each.threshold_for(rates.get(name, 1)) for name, each in validation.items())
    lowest = max(limits)
    return max(
        [threshold for threshold in THRESHOLDS if threshold >= lowest] or [lowest],
        key=lambda value: fmean(each.scores(value).strict.f1 for each in validation.values()),
    )
