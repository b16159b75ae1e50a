"""Label texts with a word-level classifier."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from wenliu.engines import infer_windows
from wenliu.schemas.manifest import ClassifierManifest, MultiLabelManifest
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
        manifest = self.model.manifest
        if manifest.gate and manifest.gate.reason == "unsure":  # a probe is not on its subject
            manifest = manifest.model_copy(update={"gate": None})
        (finding,) = interpret(manifest, await self._logits(text, rows))
        return finding["label"] == manifest.probe.answer


class MultiLabelTask(ClassifierTask):
    answer_field = "labels"
    evaluator = "wenliu.training.evaluation.multi_label:evaluate"

    @staticmethod
    def blank() -> Classification:
        return {"label": None, "probability": None, "labels": []}

    @staticmethod
    def labels(finding: Finding) -> Sequence[str]:
        return tuple(finding["labels"])

    @classmethod
    def verdict(cls, finding: Finding) -> str:
        shares = finding["probabilities"]
        return ", ".join(f"{label} {shares[label]:.0%}" for label in finding["labels"])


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
    read = _several_labels if isinstance(manifest, MultiLabelManifest) else _one_label
    findings = read(manifest, logits[:, :-1])
    if gate := manifest.gate:
        most = gate.threshold if threshold is None else 1 - threshold
        for row in np.flatnonzero(_sigmoid(logits[:, -1]) > most).tolist():
            findings[row] = {
                "label": None,
                "probability": None,
                "probabilities": findings[row]["probabilities"],
                "skipped": gate.reason,
            }
            if read is _several_labels:
                findings[row]["labels"] = []
    return findings


def _one_label(manifest: ClassifierManifest, logits: Array) -> list[Classification]:
    leaves = softmax(logits)
    labels, parents, members = _families(manifest.labels)
    # einsum, as a matrix product would wake a pool of BLAS threads that then spin.
    summed = np.einsum("tl,lc->tc", leaves, members)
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
    return findings


@lru_cache(maxsize=64)
def _families(of_each_logit: tuple[str, ...]) -> tuple[list[str], Array, Array]:
    """The distinct labels, each logit's index among them, and the same as [logits, labels]."""
    labels = list(dict.fromkeys(of_each_logit))
    parents = np.array([labels.index(label) for label in of_each_logit])
    return labels, parents, np.eye(len(labels))[parents]


def _several_labels(manifest: ClassifierManifest, logits: Array) -> list[Classification]:
    """Every label that is likelier than not, and always the likeliest."""
    names, counts = manifest.labels, (logits > 0).sum(axis=1).clip(min=1).tolist()
    ranked = np.argsort(-logits, axis=1, kind="stable")[:, : max(counts, default=1)].tolist()
    rows = zip(ranked, counts, _sigmoid(logits).round(DECIMALS).tolist(), strict=True)
    return [
        {
            "label": names[order[0]],
            "probability": row[order[0]],
            "probabilities": dict(zip(names, row, strict=True)),
            "labels": [names[index] for index in order[:count]],
        }
        for order, count, row in rows
    ]


def _sigmoid(logits: Array) -> Array:
    """In a form that cannot overflow."""
    shares: Array = (1 + np.tanh(logits / 2)) / 2
    return shares
