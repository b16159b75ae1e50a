"""Make trained scorers a classifier: fit their weights, exits and gate on validation texts."""

import math
import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from wenliu.schemas.manifest import ClassifierManifest
from wenliu.tasks.classifier.tally import Tally
from wenliu.tasks.classifier.task import interpret
from wenliu.tensors.arrays import Array
from wenliu.training.classifiers.dataset import Dataset
from wenliu.training.classifiers.exits import with_ngram_exit, with_skim_exit
from wenliu.training.classifiers.ngrams import Ngrams
from wenliu.training.classifiers.served import (
    Cascade,
    Classifier,
    Ensemble,
    Grouped,
    Scorer,
    Stage,
    length_shares,
)
from wenliu.training.classifiers.skim import taught_skim
from wenliu.training.classifiers.validation import Validation
from wenliu.training.classifiers.vectors import WordVectors

_LONG_BIASES = (0.0, -2.0, -4.0, -6.0)
# A tie goes to the earlier.
_THRESHOLDS = (0.5, 0.45, 0.55, 0.4, 0.6, 0.35, 0.65, 0.3, 0.7, 0.75, 0.8, 0.9)


def finish(
    scorer: Scorer,
    validation: Validation,
    ngrams: Ngrams | None = None,
    training: Sequence[Dataset] = (),
) -> Classifier:
    """The scorer as served. The network runs only where the cheaper stages are unsure.

    Those are the `ngrams`, and a skim that is taught on the texts of `training`.
    """
    assert isinstance(scorer.vectors, WordVectors)
    network = Grouped(scorer.vectors.folded(), scorer.network).eval()
    weights = blend([ngrams, network] if ngrams else [network], validation).weights.detach()
    stages = [Stage(network, weights, torch.zeros_like(weights[0]))]
    if ngrams:
        alone = _fit_weights(_logits(ngrams, validation)[:, :, None], _targets(validation))
        stages.insert(0, Stage(ngrams, alone.expand(1, 2, -1), stages[0].bias, math.inf))
        stages = with_ngram_exit(_with_long_bias(stages, validation), validation)
    validation = replace(validation, manifest=_with_threshold(Cascade(stages), validation))
    if training:
        skim = taught_skim(network, training, validation.manifest)
        stages = with_skim_exit(stages, skim, validation)

    cascade, manifest = Cascade(stages).eval(), validation.manifest
    logits = validation.all_logits(cascade)
    threshold = manifest.gate.threshold if manifest.gate else 0.5
    scores = ", ".join(f"{k} {v:.1%}" for k, v in validation.accuracies(logits, threshold).items())
    print(f"exits {cascade.exits[:-1]}, skipping above {threshold}: {scores}", file=sys.stderr)
    served = {
        "validation": Tally.of(interpret(manifest, np.concatenate([*logits.values()]))).profile(),
        "packed": True,
        "reads_tags": getattr(scorer.network, "tags", None) is not None,
    }
    return Classifier(manifest.model_copy(update=served), cascade)


def blend(scorers: Sequence[nn.Module], validation: Validation) -> Ensemble:
    """The ensemble whose probabilities are calibrated."""
    targets = _targets(validation)
    ensemble = Ensemble(scorers, targets.shape[1]).eval()
    lengths = np.concatenate([validation.texts[name].lengths for name in validation.datasets])
    shares = length_shares(torch.from_numpy(lengths).clamp(max=validation.manifest.window))
    logits = torch.stack([_logits(scorer, validation) for scorer in scorers], dim=2)
    by_length = (logits[:, :, :, None] * shares[:, None, None]).flatten(2)
    ensemble.weights.copy_(_fit_weights(by_length, targets).view_as(ensemble.weights))
    return ensemble


def _targets(validation: Validation) -> Array:
    classes = len(validation.manifest.labels)
    return np.concatenate([each.outputs(classes) for each in validation.datasets.values()])


def _logits(scorer: nn.Module, validation: Validation) -> Tensor:
    return torch.from_numpy(np.concatenate([*validation.all_logits(scorer).values()])).float()


def _fit_weights(parts: Tensor, targets: Array) -> Tensor:
    """[parts, classes + 1] weights for [texts, classes + 1, parts] logits. Classes share one."""
    classes, gate = torch.from_numpy(targets[:, :-1]), torch.from_numpy(targets[:, -1])
    certain = classes.amax(1) == 1
    logs = torch.zeros(2, parts.size(2), requires_grad=True)  # logarithms keep weights positive
    optimizer = torch.optim.LBFGS([logs], max_iter=50, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(
            parts[certain, :-1] @ logs[0].exp(), classes[certain], reduction="sum"
        ) + nn.functional.binary_cross_entropy_with_logits(
            parts[gate >= 0, -1] @ logs[1].exp(), gate[gate >= 0], reduction="sum"
        )
        # The penalty holds the weights near 1 when a handful of texts is all answered rightly.
        loss = (loss + logs.square().sum()) / len(targets)
        loss.backward()
        return loss

    optimizer.step(closure)
    return logs.detach().exp()[[0] * classes.size(1) + [1]].T


def _with_threshold(scorer: nn.Module, validation: Validation) -> ClassifierManifest:
    manifest, logits = validation.manifest, validation.all_logits(scorer)
    threshold = max(_THRESHOLDS, key=lambda each: validation.score(logits, each))
    gate = manifest.gate and manifest.gate.model_copy(update={"threshold": threshold})
    return manifest.model_copy(update={"gate": gate})


def _with_long_bias(stages: Sequence[Stage], validation: Validation) -> list[Stage]:
    """A long text seldom says nothing, so its gate may be lowered."""
    gate = torch.zeros_like(stages[0].bias)
    gate[1, -1] = 1
    options = ([stage._replace(bias=bias * gate) for stage in stages] for bias in _LONG_BIASES)
    return max(options, key=lambda each: validation.score(validation.all_logits(Cascade(each))))
