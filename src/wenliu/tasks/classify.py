"""Label texts with a word-level classifier."""

import numpy as np

from wenliu.arrays import Array
from wenliu.batching import Windows, cut_evenly
from wenliu.engines import Engine, Model, infer_windows
from wenliu.schemas.manifest import ClassifierManifest
from wenliu.schemas.messages import Classification
from wenliu.text import Segmented

DECIMALS = 6


async def classify(
    engine: Engine, model: Model[ClassifierManifest], text: Segmented, rows: Array
) -> list[Classification]:
    """One classification for each of these rows of `text`, none of which is empty."""
    starts, ends = text.word_bounds
    windows = cut_evenly(starts[rows], ends[rows], model.manifest.window)
    logits = np.empty((len(windows), len(model.manifest.labels) + 1))
    for group, (batch_logits,) in await infer_windows(engine, model, text.word_columns, windows):
        logits[group] = batch_logits
    return interpret(model.manifest, mean_by_owner(logits, windows))


def mean_by_owner(logits: Array, windows: Windows) -> Array:
    """A text's logits are the mean of its windows', which are of equal length."""
    counts = np.bincount(windows.owners)
    if len(counts) == len(windows):
        return logits
    means: Array = np.add.reduceat(logits, np.cumsum(counts) - counts) / counts[:, None]
    return means


def interpret(manifest: ClassifierManifest, logits: Array) -> list[Classification]:
    """Read [texts, classes + 1] logits, whose last column says that the task does not apply."""
    leaves = np.exp(logits[:, :-1] - logits[:, :-1].max(axis=1, keepdims=True))
    leaves /= leaves.sum(axis=1, keepdims=True)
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
        for row in np.flatnonzero(inapplicable > gate.threshold).tolist():
            findings[row] = {
                "label": None,
                "probability": None,
                "probabilities": findings[row]["probabilities"],
                "skipped": gate.reason,
            }
    return findings
