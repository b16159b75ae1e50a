"""The texts of each workload: real ones that no model was trained on, or built-in ones."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

from wenliu.loadtest import texts
from wenliu.training.annotations import Annotated, Split, load_written
from wenliu.training.chinese.corpus import Corpus
from wenliu.training.datasets import Row, load

KINDS = ("reviews", "chat")  # of the texts on which sentiment is scored
_ALL_THREE = ("question", "sentiment", "typo")


@dataclass(frozen=True)
class Workload:
    tasks: tuple[str, ...]
    messages: int  # a second or two of work for wenliu
    real: Callable[[Path], Sequence[Row]]
    built_in: Callable[[], Iterator[str]]

    def texts(self, data: Path | None) -> Iterator[str]:
        return laps(self.real(data)) if data else self.built_in()


def labelled_rows(data: Path, kind: str, split: Split = "test") -> list[Row]:
    """Texts of one of the `KINDS`, with their sentiment. Chat keeps its natural repeats."""
    if kind == "chat":
        return _rows(Corpus(data).customers(split))
    return _rows(Corpus(data).reviews(split)) + load(data, f"chnsenticorp/{split}")


def laps(rows: Sequence[Row]) -> Iterator[str]:
    """Shuffled, again and again. A lap's number is added, so that no lap repeats another."""
    chance = random.Random(0)
    for lap in count(1):
        yield from (f"{row['text']}{lap}" for row in chance.sample(rows, len(rows)))


def _rows(annotated: Sequence[Annotated]) -> list[Row]:
    return [{"text": row.text, "label": row.sentiment} for row in annotated]


def _tests(*names: str) -> Callable[[Path], list[Row]]:
    return lambda data: [row for name in names for row in load(data, f"{name}/test")]


WORKLOADS = {
    "question": Workload(("question",), 24_000, _tests("hit_questions"), texts.questions),
    "sentiment": Workload(
        ("sentiment",), 12_000, partial(labelled_rows, kind="reviews"), texts.reviews
    ),
    "typo": Workload(
        ("typo",), 3_000, _tests("sighan15", "sighan14", "cscd_ns"), partial(texts.reviews, 1)
    ),
    "all": Workload(
        _ALL_THREE,
        2_000,
        _tests("hit_questions", "chnsenticorp", "weibo2018"),
        partial(texts.mixed, 2),
    ),
    "chat": Workload(
        _ALL_THREE, 6_000, partial(labelled_rows, kind="chat"), lambda: laps(_rows(load_written()))
    ),
}
