"""What every kind of task provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from wenliu.engines import Engine, Model
from wenliu.schemas.errors import Unavailable
from wenliu.schemas.manifest import TaskManifest
from wenliu.settings import ModelSettings
from wenliu.tensors.arrays import Array
from wenliu.text import Segmented, normalise, segment

Finding = Mapping[str, Any]
"""A result without its envelope: what the model found in one text."""

M = TypeVar("M", bound=TaskManifest)

DECIMALS = 6


class Mention(NamedTuple):
    """Something that a finding points at in its text, which a report counts by `subject`."""

    subject: str
    excerpt: str
    sentiment: str | None = None


class Task(ABC, Generic[M]):
    """One model of one language, with everything that depends on its kind."""

    answer_field: ClassVar[str]  # the field that only this kind's results have
    by_default: ClassVar[bool] = True  # whether it runs without being named
    # As MODULE:FUNCTION, since they need the `train` extra, which a worker does without.
    evaluator: ClassVar[str]  # scores the task, given its name and an `Evaluation`
    trainer: ClassVar[str] = "wenliu.training.custom.own_file:train_classifier"

    def __init__(
        self, engine: Engine, model: Model[M], served: Sequence[Model[Any]], settings: ModelSettings
    ) -> None:
        """`served` is every model of the engine, for a task that has a second stage."""
        self.engine, self.model = engine, model
        self.threshold = settings.threshold(model.manifest.task)

    @abstractmethod
    async def run(self, text: Segmented, rows: Array) -> Sequence[Finding]:
        """One finding for each of these rows of `text`, none of which is empty."""

    @staticmethod
    @abstractmethod
    def blank() -> Finding:
        """The finding for a text that no model has read."""

    @staticmethod
    @abstractmethod
    def labels(finding: Finding) -> Sequence[str]:
        """The names under which metrics and summaries count a finding that was not skipped."""

    @classmethod
    def verdict(cls, finding: Finding) -> str:
        """A finding without mentions, in a few words."""
        return ", ".join(cls.labels(finding))

    @staticmethod
    def mentions(finding: Finding, text: str) -> Sequence[Mention]:
        return ()

    @staticmethod
    def columns(name: str, finding: Finding, text: str) -> dict[str, object]:
        """A spreadsheet's cells beyond, or in place of, the labels and the probability."""
        return {}

    @abstractmethod
    async def passes_probe(self, text: Segmented, rows: Array) -> bool:
        """Whether the probe's text gets its known answer, whatever the user's options."""

    async def probe(self) -> None:
        """Raise `Unavailable` unless the model gives its known answer."""
        manifest = self.model.manifest
        text = segment(normalise([manifest.probe.text]), manifest.segmenter)
        if not await self.passes_probe(text, np.arange(1)):
            raise Unavailable(f"Model {self.model.name} gives the wrong answer to its probe.")
