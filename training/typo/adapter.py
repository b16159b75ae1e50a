"""Fit the verifier's adapter to a detector's candidates."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from wenliu.engines import Model
from wenliu.engines.in_process import InProcessEngine
from wenliu.schemas.manifest import TypoManifest
from wenliu.schemas.messages import Typo
from wenliu.tasks.typo.differences import Edit, settle
from wenliu.tasks.typo.edits import edits
from wenliu.tasks.typo.stages import KINDS, Candidates, detect, verifier_batches
from wenliu.tensors.arrays import Array
from wenliu.text import Normalised, normalise, segment
from wenliu.training.datasets import Row
from wenliu.training.loop import to_tensors
from wenliu.training.typo.predictions import Predictions, true_edits
from wenliu.training.typo.verifier import Features, verifier_manifest


@dataclass(frozen=True)
class Examples:
    """The candidates that a verifier would rescore in some rows, and their features."""

    text: Normalised
    truths: list[list[Edit]]
    candidates: Candidates
    features: Array

    def labels(self) -> Array:
        """Whether each candidate has the place and kind of a true error."""
        labels = []
        starts = self.text.offsets[self.candidates.places].tolist()
        for owner, start, kind in zip(
            self.candidates.owners, starts, self.candidates.kinds, strict=True
        ):
            edit = settle(self.text.originals[owner], Edit(start, start + 1, KINDS[kind], ""))
            labels.append(
                any((e.start, e.kind) == (edit.start, edit.kind) for e in self.truths[owner])
            )
        return np.array(labels, bool)

    def predictions(self, weights: Array) -> Predictions:
        """What the product would answer with these weights, without running BERT again."""
        odds = (self.features * weights[np.minimum(self.candidates.kinds, 1)]).sum(1)
        typos: list[list[Typo]] = [[] for _ in self.truths]
        for owner, typo in edits(self.text, replace(self.candidates, probabilities=expit(odds))):
            typos[owner].append(typo)
        return Predictions(list(self.text.originals), self.truths, typos)


@torch.inference_mode()
def extract(repository: Path, extractor: Features, rows: Sequence[Row]) -> Examples:
    """Run a repository's detector over the rows, and the language model over its candidates."""
    text = normalise([row["text"] for row in rows])
    candidates = asyncio.run(_detect(repository, text))
    groups, features = [], []
    for group, inputs in verifier_batches(verifier_manifest(0), text, candidates):
        unkinded = {name: array for name, array in inputs.items() if name != "kinds"}
        groups.append(group)
        features.append(extractor(**to_tensors(unkinded, extractor))[0].cpu().numpy())
    truths = list(map(true_edits, rows))
    return Examples(text, truths, candidates[np.concatenate(groups)], np.concatenate(features))


def fit_weights(datasets: Sequence[Examples]) -> Array:
    """[2, features]: for wrong characters, and for the other kinds."""
    features = np.concatenate([examples.features for examples in datasets])
    labels = np.concatenate([examples.labels() for examples in datasets])
    wrong = np.concatenate([examples.candidates.kinds == 0 for examples in datasets])
    regression = LogisticRegression(fit_intercept=False, max_iter=2000)
    fitted = [regression.fit(features[rows], labels[rows]).coef_[0] for rows in (wrong, ~wrong)]
    return np.array(fitted, float).round(4)


async def _detect(repository: Path, text: Normalised) -> Candidates:
    engine = InProcessEngine(repository)
    try:
        models: Sequence[Model[Any]] = await engine.models()
        (model,) = [model for model in models if isinstance(model.manifest, TypoManifest)]
        segmented = segment(text, model.manifest.segmenter)
        return (await detect(engine, model, segmented, np.arange(len(text.starts))))[0]
    finally:
        await engine.close()
