"""What `wenliu evaluate` was asked, for each kind of task to answer in its own way."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from wenliu.api import Wenliu
from wenliu.files import read_examples
from wenliu.schemas.errors import WenliuError
from wenliu.schemas.manifest import TaskManifest
from wenliu.schemas.messages import Language
from wenliu.settings import FileSettings, ModelSettings, TritonSettings
from wenliu.tasks import KINDS
from wenliu.training.datasets import Row

THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


@dataclass(frozen=True)
class Evaluation:
    models: ModelSettings
    triton: TritonSettings
    files: FileSettings
    data: Path | None = None
    file: Path | None = None
    label_field: str | None = None
    lang: Language | None = None
    baseline: bool = True
    cost: bool = False
    plots: Path | None = None
    limit: int | None = None
    label_names: Sequence[str] = ()  # YOURS=OURS
    errors: int = 20
    clean: Path | None = None
    false_alarm_rate: float = 0.01

    def run(self) -> None:
        """Score the tasks that were named, or else every one that is served."""
        with Wenliu(models=self.models, triton=self.triton) as wenliu:
            manifests = [m.manifest for m in wenliu.models if isinstance(m.manifest, TaskManifest)]
        kinds = {manifest.task: KINDS[manifest.kind] for manifest in manifests}
        for task in self.models.task or kinds:
            resolve_name(kinds[task].evaluator)(task, self)

    def open(self, task: str, threshold: float | None = None) -> Wenliu:
        """The task as users get it, or at another threshold."""
        changes: dict[str, Any] = {} if threshold is None else {f"{task}_threshold": threshold}
        models = self.models.model_copy(update={"task": [task], **changes})
        return Wenliu(models=models, triton=self.triton)

    def labelled_rows(self, *, may_be_blank: bool = False) -> list[Row]:
        """The rows of the user's file. Unlabelled ones are left out, unless blank is an answer."""
        assert self.file
        columns = {"text": self.files.text_field, "label": self.label_field}
        if may_be_blank:
            return read_examples(self.file, ("text",), columns, self.files.encoding)
        rows = read_examples(
            self.file, ("text", "label"), columns, self.files.encoding, unlabelled_too=True
        )
        if not (labelled := [row for row in rows if row["label"]]):
            raise WenliuError(f"{self.file} has no labels. Name their column with --label-field.")
        if blank := len(rows) - len(labelled):
            print(f"Rows left out as unlabelled: {blank:,}.", file=sys.stderr)
        return labelled

    def given_names(self) -> dict[str, str]:
        """The user's labels, in lower case, with ours."""
        if any("=" not in pair for pair in self.label_names):
            raise WenliuError("--map-label takes YOURS=OURS, such as 5=positive.")
        pairs = (pair.rsplit("=", 1) for pair in self.label_names)
        return {yours.strip().casefold(): ours.strip() for yours, ours in pairs}
