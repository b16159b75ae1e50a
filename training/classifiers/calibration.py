"""Make trained scorers a classifier: fit their weights, early exit and gate on validation texts."""

import math
import sys
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from wenliu.tasks.classifier.tally import Tally
from wenliu.tasks.classifier.task import interpret
from wenliu.tensors.arrays import Array
from wenliu.training.classifiers.ngrams import Ngrams
from wenliu.training.classifiers.served import Classifier, Ensemble, Scorer, length_shares, margins
from wenliu.training.classifiers.validation import Validation
from wenliu.training.classifiers.vectors import WordVectors

EXIT_COST = 0.001  # the accuracy that the early exit may lose
_LONG_BIASES = (0.0, -2.0, -4.0, -6.0)
_MARGINS = (1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 5.0)
_THRESHOLDS = (
    0.5,
    0.45,
    0.55,
    0.4,
    0.6,
    0.35,
    0.65,
    0.3,
    0.7,
    0.75,
    0.8,
    0.9,
)  # a tie goes to the earlier


def finish(scorer: Scorer, validation: Validation, ngrams: Ngrams | None = None) -> Classifier:
    """The scorer as served. With `ngrams`, the network runs only where they are unsure."""
    assert isinstance(scorer.vectors, WordVectors)
    network = Scorer(scorer.vectors.folded(), scorer.network).eval()
    ensemble = blend([ngrams, network] if ngrams else [network], validation)
    if ngrams:
        _choose_long_bias(ensemble, validation)
        _choose_exit(ensemble, validation)
    manifest, logits = validation.manifest, validation.all_logits(ensemble)
    threshold = max(_THRESHOLDS, key=lambda each: validation.score(logits, each))
    if manifest.gate:
        gate = manifest.gate.model_copy(update={"threshold": threshold})
        manifest = manifest.model_copy(update={"gate": gate})
    answers = Tally.of(interpret(manifest, np.concatenate([*logits.values()])))
    manifest = manifest.model_copy(update={"validation": answers.profile()})
    scores = ", ".join(f"{k} {v:.1%}" for k, v in validation.accuracies(logits, threshold).items())
    print(f"validation, skipping above {threshold}: {scores}", file=sys.stderr)
    return Classifier(manifest, ensemble)


def blend(scorers: Sequence[nn.Module], validation: Validation) -> Ensemble:
    """The ensemble whose probabilities are calibrated."""
    classes = len(validation.manifest.labels)
    ensemble = Ensemble(scorers, classes + 1).eval()
    targets = np.concatenate([each.outputs(classes) for each in validation.datasets.values()])
    lengths = np.concatenate([validation.texts[name].lengths for name in validation.datasets])
    shares = length_shares(torch.from_numpy(lengths).clamp(max=validation.manifest.window))
    logits = torch.stack([_logits(scorer, validation) for scorer in scorers], dim=2)
    by_length = (logits[:, :, :, None] * shares[:, None, None]).flatten(2)
    ensemble.weights.copy_(_fit_weights(by_length, targets).view_as(ensemble.weights))
    ensemble.alone.copy_(_fit_weights(logits[:, :, :1], targets)[0])
    return ensemble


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


def _choose_long_bias(ensemble: Ensemble, validation: Validation) -> None:
    scores = {}
    for ensemble.long_bias in _LONG_BIASES:
        scores[ensemble.long_bias] = validation.score(validation.all_logits(ensemble))
    ensemble.long_bias = max(scores, key=scores.__getitem__)


def _choose_exit(ensemble: Ensemble, validation: Validation) -> None:
    """The lowest margin that costs next to nothing on validation."""
    without = validation.score(validation.all_logits(ensemble))
    for ensemble.exit_above in (*_MARGINS, math.inf):
        if validation.score(validation.all_logits(ensemble)) >= without - EXIT_COST:
            break
    exits = margins(_logits(ensemble.first, validation) * ensemble.alone) > ensemble.exit_above
    print(f"early exit above {ensemble.exit_above}: {exits.float().mean():.1%}", file=sys.stderr)
