"""Texts with what a network should answer, from whatever source."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wenliu.tensors.arrays import Array
from wenliu.training.datasets import Row, fingerprint

# Data sets copy from each other and cut long texts at different places.
_OPENING = 32


@dataclass(frozen=True)
class Dataset:
    texts: Sequence[str]
    # [texts, classes] probabilities. A row that sums to less than 1 counts for less, and None
    # trains the gate alone.
    targets: Array | None = None
    # The probability that the task applies, to all texts or to each. None leaves the gate alone.
    applies: float | Array | None = 1.0
    repeats: float = 1.0  # how often an epoch draws each text, on average

    @cached_property
    def labels(self) -> Array:
        assert self.targets is not None, "a data set for the gate alone has no labels"
        labels: Array = self.targets.argmax(1)
        return labels

    def select(self, rows: Sequence[int]) -> "Dataset":
        rows = list(rows)
        return replace(
            self,
            texts=[self.texts[row] for row in rows],
            targets=None if self.targets is None else self.targets[rows],
            applies=self.applies[rows] if isinstance(self.applies, np.ndarray) else self.applies,
        )

    def without(self, openings: frozenset[str]) -> "Dataset":
        return self.select(
            [n for n, text in enumerate(self.texts) if opening(text) not in openings]
        )

    def outputs(self, classes: int) -> Array:
        """[texts, classes + 1] targets for the logits. An unknown gate is -1."""
        outputs = np.zeros((len(self.texts), classes + 1), np.float32)
        if self.targets is not None:
            outputs[:, :-1] = self.targets
        outputs[:, -1] = -1 if self.applies is None else 1 - self.applies
        return outputs


def labelled(
    rows: Sequence[Row],
    classes: Sequence[str],
    field: str = "label",
    *,
    applies: float | None = 1.0,
    repeats: float = 1.0,
) -> Dataset:
    index = {label: number for number, label in enumerate(classes)}
    targets = np.eye(len(classes), dtype=np.float32)[[index[row[field]] for row in rows]]
    return Dataset(texts_of(rows), targets, applies, repeats)


def texts_of(rows: Iterable[Row]) -> list[str]:
    return [row["text"] for row in rows]


def all_texts(datasets: Iterable[Dataset]) -> list[str]:
    return [text for dataset in datasets for text in dataset.texts]


def all_repeats(datasets: Iterable[Dataset]) -> Array:
    return np.concatenate([np.full(len(dataset.texts), dataset.repeats) for dataset in datasets])


def opening(text: str) -> str:
    """Equal for copies of a text, even if one was cut short. A text of symbols is its own."""
    return fingerprint(text[: 8 * _OPENING])[:_OPENING] or text


def reserved(validation: Iterable[Dataset], tests: Iterable[Row]) -> frozenset[str]:
    """What all training data must go `without`."""
    return frozenset(map(opening, texts_of(tests) + all_texts(validation)))
