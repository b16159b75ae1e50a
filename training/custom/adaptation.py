"""What a shipped classifier brings to a user's version of its task."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from wenliu.schemas.manifest import ClassifierManifest, Gate
from wenliu.tensors.arrays import Array
from wenliu.training.classifiers.validation import Validation
from wenliu.training.custom.scorers import Relabelled

# Where the shipped gate would skip more of the user's rows, their labels cover what it skips.
_MOST_SKIPPED = 0.1


@dataclass(frozen=True)
class Adapted:
    manifest: ClassifierManifest
    scorer: Any
    parts: Validation  # the user's texts

    def relabelled(self, part: str) -> Relabelled:
        return Relabelled(self.scorer, self._logits(part), self.parts.datasets[part].labels)

    def gate(self, part: str) -> Gate | None:
        gate = self.manifest.gate
        if gate and np.mean(expit(self._logits(part)[:, -1]) > gate.threshold) <= _MOST_SKIPPED:
            return gate
        return None

    def _logits(self, part: str) -> Array:
        return replace(self.parts, manifest=self.manifest).logits(self.scorer, part)
