"""Label texts with a word-level classifier."""

from collections.abc import Sequence

import numpy as np

from wenliu.engines import infer_windows
from wenliu.schemas.manifest import ClassifierManifest
from wenliu.schemas.messages import Classification
from wenliu.tasks.kind import DECIMALS, Finding, Task
from wenliu.tensors.arrays import Array, softmax
from wenliu.tensors.batching import Windows, cut_evenly
from wenliu.text import Segmented


class ClassifierTask(Task[ClassifierManifest]):
    answer_field = "label"
    evaluator = "wenliu.training.evaluation.classifier:evaluate"

    async def run(self, text: Segmented, rows: Array) -> list[Classification]:
        return interpret(self.model.manifest, await self._logits(text, rows), self.threshold)

    async def _logits(self, text: Segmented, rows: Array) -> Array:
        manifest, (starts, ends) = self.model.manifest, text.word_bounds
        windows = cut_evenly(starts[rows], ends[rows], manifest.window)
        logits = np.empty((len(windows), len(manifest.labels) + 1))
        for group, outputs in await infer_windows(
            self.engine, self.model, text.word_columns, windows
        ):
            logits[group] = outputs[0]
        return mean_by_owner(logits, windows)

    @staticmethod
    def blank() -> Classification:
        return {"label": None, "probability": None}

    @staticmethod
    def labels(finding: Finding) -> Sequence[str]:
        return (finding["label"],)

    @classmethod
    def verdict(cls, finding: Finding) -> str:
        fine = f" ({finding['fine_label']})" if "fine_label" in finding else ""
        return f"{finding['label']} {finding['probability']:.0%}{fine}"

    @staticmethod
    def columns(name: str, finding: Finding, text: str) -> dict[str, object]:
        return {f"{name}_fine_label": finding["fine_label"]} if "fine_label" in finding else {}

    async def passes_probe(self, text: Segmented, rows: Array) -> bool:
        (finding,) = interpret(self.model.manifest, await self._logits(text, rows))
        return finding["label"] == self.model.manifest.probe.answer


def mean_by_owner(logits: Array, windows: Windows) -> Array:
    """A text's logits are the mean of its windows', which are of equal length."""
    counts = np.bincount(windows.owners)
    if len(counts) == len(windows):
        return logits
    means: Array = np.add.reduceat(logits, np.cumsum(counts) - counts) / counts[:, None]
    return means


def interpret(
    manifest: ClassifierManifest, logits: Array, threshold: float | None = None
) -> list[Classification]:
    """Read [texts, classes + 1] logits, whose last column says that the task does not apply.

    A user's `threshold` is the least probability that the task applies.
    """
    leaves = softmax(logits[:, :-1])
    labels = list(dict.fromkeys(manifest.labels))
    parents = np.array([labels.index(label) for label in manifest.labels])
    # einsum, as a matrix product would wake a pool of BLAS threads that then spin.
    summed = np.einsum("tl,lc->tc", leaves, np.eye(len(labels))[parents])
    best = summed.argmax(axis=1)

    findings: list[Classification] = [
        {
            "label": labels[index],
            "probability": row[index],
            "probabilities": dict(zip(labels, row, strict=False)),
        }
        for index, row in zip(best.tolist(), summed.round(DECIMALS).tolist(), strict=True)
    ]
    if manifest.fine_labels:
        within = np.where(parents == best[:, None], leaves, -1)
        fine = zip(within.argmax(1).tolist(), within.max(1).round(DECIMALS).tolist(), strict=True)
        for finding, (index, probability) in zip(findings, fine, strict=True):
            finding["fine_label"] = manifest.fine_labels[index]
            finding["fine_probability"] = probability
    if gate := manifest.gate:
        inapplicable = (1 + np.tanh(logits[:, -1] / 2)) / 2  # a sigmoid that cannot overflow
        most = gate.threshold if threshold is None else 1 - threshold
        for row in np.flatnonzero(inapplicable > most).tolist():
            findings[row] = {
                "label": None,
                "probability": None,
                "probabilities": findings[row]["probabilities"],
                "skipped": gate.reason,
            }
    return findings
