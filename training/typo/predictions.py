"""Run texts through the product once, to score them at any threshold."""

from collections.abc import Sequence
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
LEARNER_FALSE_ALARMS = 0.08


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
    learners: Predictions, natives: Predictions, left_out: Predictions, rate: float
) -> float:
    """The threshold of the best mean F1, among those that flag at most `rate` of `left_out`."""
    lowest = max(left_out.threshold_for(rate), learners.threshold_for(LEARNER_FALSE_ALARMS))
    return max(
        [threshold for threshold in THRESHOLDS if threshold >= lowest] or [lowest],
        key=lambda each: fmean(
            predictions.scores(each).detection.f1 for predictions in (learners, natives)
        ),
    )
