"""Score a classifier on data sets that it is not trained on."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from wenliu.schemas.manifest import ClassifierManifest
from wenliu.tasks.classifier.task import mean_by_owner
from wenliu.tensors.arrays import Array, Tensors, softmax
from wenliu.training.classifiers.dataset import Dataset
from wenliu.training.classifiers.encoding import Encoded, encode
from wenliu.training.loop import to_tensors

Logits = Mapping[str, Array]
"""By the name of the data set, [texts, classes + 1]."""


@dataclass(frozen=True)
class Validation:
    """Data sets by name, encoded once."""

    manifest: ClassifierManifest
    datasets: Mapping[str, Dataset]
    texts: Mapping[str, Encoded]

    @classmethod
    def of(cls, manifest: ClassifierManifest, datasets: Mapping[str, Dataset]) -> "Validation":
        texts = {name: encode(each.texts, manifest.segmenter) for name, each in datasets.items()}
        return cls(manifest, datasets, texts)

    def only(self, name: str) -> "Validation":
        return Validation(self.manifest, {name: self.datasets[name]}, {name: self.texts[name]})

    @torch.no_grad()
    def logits(self, scorer: nn.Module, name: str) -> Array:
        windows = self.texts[name].windows(self.manifest.window)
        logits = np.empty((len(windows), len(self.manifest.labels) + 1), np.float32)
        for rows, inputs in self.texts[name].batches(windows):
            logits[rows] = scorer(**to_tensors(inputs, scorer)).cpu().numpy()
        return mean_by_owner(logits, windows)

    def all_logits(self, scorer: nn.Module) -> dict[str, Array]:
        return {name: self.logits(scorer, name) for name in self.datasets}

    def accuracies(self, logits: Logits, skip_above: float = 0.5) -> dict[str, float]:
        """As served, so a wrong skip is an error. Fine and coarse labels count half each."""
        families = coarse_labels(self.manifest)

        def accuracy(dataset: Dataset, logits: Array) -> float:
            targets, rows = dataset.outputs(len(families)), np.arange(len(logits))
            right = np.ones(len(rows))
            if dataset.targets is not None:
                shares = softmax(logits[:, :-1])
                fine = dataset.targets[rows, shares.argmax(1)] > 0
                coarse = (dataset.targets @ families)[rows, (shares @ families).argmax(1)] > 0
                right = np.mean([fine, coarse], axis=0)
            skipped = (logits[:, -1] > np.log(skip_above / (1 - skip_above))) & (
                targets[:, -1] >= 0
            )
            return float(np.where(targets[:, -1] > 0.5, skipped, right * ~skipped).mean())

        return {name: accuracy(self.datasets[name], each) for name, each in logits.items()}

    def score(self, logits: Logits, skip_above: float = 0.5) -> float:
        # By the root of a set's size, so that no set dominates and a small one's noise is damped.
        weights = [len(each) ** 0.5 for each in logits.values()]
        return float(np.average([*self.accuracies(logits, skip_above).values()], weights=weights))

    def sample(self) -> Tensors:
        """One batch of inputs, for an export."""
        texts = next(iter(self.texts.values()))
        return next(texts.batches(texts.windows(self.manifest.window)))[1]


def coarse_labels(manifest: ClassifierManifest) -> Array:
    """[classes, labels], true where a fine class belongs to a coarse label."""
    families: Array = np.array(manifest.labels)[:, None] == np.unique(manifest.labels)
    return families
