"""What a paper compares: methods, the data that they meet, and the figures that it reports."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil
from typing import Any, TypeVar

from wenliu.schemas.errors import WenliuError
from wenliu.schemas.manifest import ClassifierManifest, Probe, Segmenter
from wenliu.schemas.messages import Language
from wenliu.tensors.arrays import Array
from wenliu.training.classifiers.dataset import labelled
from wenliu.training.classifiers.validation import Validation
from wenliu.training.classifiers.vectors import WordVectors
from wenliu.training.datasets import Row
from wenliu.training.loop import Schedule
from wenliu.training.networks.question import QuestionSettings
from wenliu.training.networks.sentiment import SentimentSettings
from wenliu.training.networks.typo import TypoSettings

Network = TypeVar("Network", QuestionSettings, SentimentSettings, TypoSettings)


@dataclass(frozen=True)
class Split:
    lang: Language
    window: int
    training: Sequence[Row]
    validation: Sequence[Row]
    test: Sequence[Row]
    pairs: Array | None = None  # training rows with one number are batched side by side

    @cached_property
    def parts(self) -> Validation:
        """The three parts by name. Of two classes, the second in the alphabet is the positive."""
        parts = {"training": self.training, "validation": self.validation, "test": self.test}
        if empty := [name for name, rows in parts.items() if not rows]:
            raise WenliuError(f"The data set is too small: it leaves no {empty[0]} rows.")
        classes = tuple(sorted({row["label"] for rows in parts.values() for row in rows}))
        manifest = ClassifierManifest(
            task="paper",
            lang=self.lang,
            segmenter=segmenter(self.lang),
            window=self.window,
            probe=Probe(text="", answer=""),
            labels=classes,
        )
        datasets = {name: labelled(rows, classes, applies=None) for name, rows in parts.items()}
        return Validation.of(manifest, datasets)


def segmenter(lang: Language) -> Segmenter:
    return Segmenter(name="jieba" if lang == "zh" else "english")


@dataclass(frozen=True)
class Variant:
    """A network and how to train it. Its `repr` names its folder, so each size has its own."""

    network: QuestionSettings | SentimentSettings | TypoSettings
    vectors: Callable[[Split], WordVectors] = field(repr=False)
    schedule: Schedule
    batch_words: int
    bfloat16: bool = False  # for the training steps, where the processor has it


def scaled(network: Network, scale: float, *widths: str) -> Network:
    changes: dict[str, Any] = {name: ceil(getattr(network, name) * scale) for name in widths}
    return replace(network, **changes)


Baseline = Callable[[Split], Array]
"""Gives a class for each test row, with no network and no seed."""


@dataclass(frozen=True)
class Study:
    """The methods that meet one data set."""

    split: Callable[[int], Split]  # of a fold
    methods: Mapping[str, Variant | Baseline]
    measures: Sequence[str]  # the table's columns
    reported: Mapping[str, Mapping[str, float]]  # by measure and method, in percent
    folds: int = 1


@dataclass(frozen=True)
class Paper:
    studies: Mapping[str, Study]
    comparisons: Mapping[str, Sequence[str]]  # the methods whose curves share a chart
    curves: Sequence[str]
    seeds: int
    scale: float  # of the paper's widths
