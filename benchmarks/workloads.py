"""The texts of each workload."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from wenliu.loadtest import texts
from wenliu.training.datasets import load

_QUESTIONS = ("hit_questions/test",)
_REVIEWS = ("chnsenticorp/test", "weibo2018/test")
_SENTENCES = ("sighan15/test", "sighan14/test", "cscd_ns/test")


@dataclass(frozen=True)
class Workload:
    tasks: tuple[str, ...]
    messages: int  # a few seconds of work for wenliu
    test_sets: tuple[str, ...]
    built_in: Iterator[str]

    def texts(self, data: Path | None) -> Iterator[str]:
        return _laps(data, self.test_sets) if data else self.built_in


WORKLOADS = {
    "question": Workload(("question",), 32_000, _QUESTIONS, texts.questions()),
    "sentiment": Workload(("sentiment",), 12_000, _REVIEWS, texts.reviews()),
    "typo": Workload(("typo",), 4_000, _SENTENCES, texts.reviews(seed=1)),
    "all": Workload(
        ("question", "sentiment", "typo"), 3_000, (*_QUESTIONS, *_REVIEWS), texts.mixed(seed=2)
    ),
}


def _laps(data: Path, splits: tuple[str, ...]) -> Iterator[str]:
    """The sets, shuffled, again and again. After the first lap a number keeps texts distinct."""
    pool = sorted({row["text"] for split in splits for row in load(data, split)})
    chance = random.Random(0)
    for lap in count():
        yield from (f"{text}{lap or ''}" for text in chance.sample(pool, len(pool)))
