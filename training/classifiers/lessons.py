"""Texts with what a network should answer, from whatever source."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wenliu.tensors.arrays import Array
from wenliu.training.datasets import Row, fingerprint

# Data sets copy from each other and cut long texts at different places.
_OPENING = 32


@dataclass(frozen=True)
class Lesson:
    texts: Sequence[str]
    targets: Array | None = None  # [texts, classes] probabilities; None teaches the gate alone
    applies: bool | None = True  # whether the task applies; None teaches the classes alone
    visits: float = 1.0  # how often an epoch draws each text, on average

    @cached_property
    def labels(self) -> Array:
        assert self.targets is not None, "a lesson for the gate alone has no labels"
        labels: Array = self.targets.argmax(1)
        return labels

    def without(self, openings: frozenset[str]) -> "Lesson":
        rows = [row for row, text in enumerate(self.texts) if opening(text) not in openings]
        targets = None if self.targets is None else self.targets[rows]
        return Lesson([self.texts[row] for row in rows], targets, self.applies, self.visits)


def labelled(
    rows: Sequence[Row],
    classes: Sequence[str],
    field: str = "label",
    *,
    applies: bool | None = True,
    visits: float = 1.0,
) -> Lesson:
    index = {label: number for number, label in enumerate(classes)}
    targets = np.eye(len(classes), dtype=np.float32)[[index[row[field]] for row in rows]]
    return Lesson(texts_of(rows), targets, applies, visits)


def texts_of(rows: Iterable[Row]) -> list[str]:
    return [row["text"] for row in rows]


def all_texts(lessons: Iterable[Lesson]) -> list[str]:
    return [text for lesson in lessons for text in lesson.texts]


def opening(text: str) -> str:
    """Equal for copies of a text, even if one was cut short. A text of symbols is its own."""
    return fingerprint(text[: 8 * _OPENING])[:_OPENING] or text


def reserved(validation: Iterable[Lesson], tests: Iterable[Row]) -> frozenset[str]:
    """What every lesson must go `without`."""
    return frozenset(map(opening, texts_of(tests) + all_texts(validation)))


def hold_out(rows: Iterable[Row], percent: int) -> tuple[list[Row], list[Row]]:
    """Training rows and validation rows. The text decides, so its copies fall on one side."""
    sides: tuple[list[Row], list[Row]] = [], []
    for row in rows:
        sides[lot(row["text"]) < percent].append(row)
    return sides


def lot(text: str) -> int:
    """From 0 to 99, and the same for copies of a text."""
    return zlib.crc32(fingerprint(text).encode()) % 100
