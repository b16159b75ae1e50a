"""The scorers that a user's classifier blends with its network."""

from typing import Any

import torch
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import ComplementNB
from sklearn.svm import LinearSVC
from torch import Tensor, nn
from torch.nn import functional

from wenliu.tensors.arrays import Array
from wenliu.training.classifiers.encoding import Encoded
from wenliu.training.classifiers.ngrams import Ngrams
from wenliu.training.custom.features import VECTOR_LENGTH, Features
from wenliu.training.custom.vectors import PretrainedVectors

# Bounds the n-gram table, whatever the size of the file.
_MOST_WEIGHTS = 10_000_000
# A margin of 1 is about this many in log odds, so that blending starts from calibrated parts.
ODDS_PER_MARGIN = 3.0


class Keywords(nn.Module):
    """A linear SVM and naive Bayes on n-grams, with the mean word vector as further features."""

    def __init__(
        self, vectors: PretrainedVectors, texts: Encoded, targets: Array, *, multi_label: bool
    ) -> None:
        """`targets` is [texts, classes]. With `multi_label`, each class is judged on its own."""
        super().__init__()
        features = Features.of(texts, vectors, _MOST_WEIGHTS // (targets.shape[1] + 2))
        ngrams, size = features.ngrams, len(features.ngrams.idf)
        matrix, targets = features.matrix(), targets[ngrams.owners]
        if multi_label:
            fitted = [_yes_or_no(matrix, column > 0.5) for column in targets.T]
            weights, bias = map(torch.cat, zip(*fitted, strict=True))
        else:
            labels = targets.argmax(1)
            weights, bias = _for_each_class(LinearSVC(random_state=0).fit(matrix, labels))
            weights[:, :size] += _naive_bayes(ngrams.matrix, labels, weights[:, :size])
        weights = functional.pad(weights * ODDS_PER_MARGIN, [0, 0, 0, 1])  # with no gate
        bias = functional.pad(bias * ODDS_PER_MARGIN, [0, 1])
        self.ngrams = Ngrams(ngrams, weights[:, :size].T.numpy(), bias.numpy())
        self.mean_vector = features.mean_vector
        self.vector_weights = nn.Parameter(VECTOR_LENGTH * weights[:, size:])

    def forward(self, words: Tensor, pieces: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        logits: Tensor = self.ngrams(words, pieces, tags, lengths)
        return logits + functional.linear(self.mean_vector(words, pieces), self.vector_weights)


class Offset(nn.Module):
    """1 for every output, so that its weight in a blend is a bias."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.outputs = outputs

    def forward(self, words: Tensor, pieces: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        return torch.ones([lengths.size(0), self.outputs], device=lengths.device)


class Relabelled(nn.Module):
    """A shipped classifier, with its answers mapped to the user's labels. Its gate is kept."""

    def __init__(self, scorer: Any, logits: Array, labels: Array) -> None:
        """`logits` are the scorer's own, on the texts that have these labels."""
        super().__init__()
        self.scorer = scorer
        features = _comparable(torch.from_numpy(logits)).numpy()
        weights, bias = _for_each_class(LogisticRegression(max_iter=1000).fit(features, labels))
        self.weights, self.bias = nn.Parameter(weights), nn.Parameter(bias)

    def forward(self, words: Tensor, pieces: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        logits = self.scorer(words, pieces, tags, lengths)
        classes = functional.linear(_comparable(logits), self.weights, self.bias)
        return torch.cat([classes, logits[:, -1:]], dim=1)


def _comparable(logits: Tensor) -> Tensor:
    """Class logits mean the same with any number added to them all."""
    return torch.cat([logits[:, :-1] - logits[:, :-1].mean(dim=1, keepdim=True), logits[:, -1:]], 1)


def _naive_bayes(features: csr_array, labels: Array, beside: Tensor) -> Tensor:
    """Its weights, half as loud as those `beside` it. It is steadier than an SVM on rare terms."""
    weights = ComplementNB(alpha=0.3).fit(features, labels).feature_log_prob_
    weights -= weights.mean(axis=0)
    weights[:, 0] = 0  # the unknown term

    def spread(each: Array) -> float:
        return float((features @ each.T).std(axis=1).mean())

    return torch.from_numpy(weights * spread(beside.numpy()) / (2 * spread(weights) + 1e-9)).float()


def _for_each_class(model: Any) -> tuple[Tensor, Tensor]:
    """Weights [classes, features] and biases; for two classes scikit-learn keeps only one row."""
    weights, bias = torch.tensor(model.coef_).float(), torch.tensor(model.intercept_).float()
    if len(weights) > 1:
        return weights, bias
    return torch.cat([-weights, weights]) / 2, torch.cat([-bias, bias]) / 2


def _yes_or_no(matrix: csr_array, flags: Array) -> tuple[Tensor, Tensor]:
    """Weights [1, features] and a bias."""
    if flags.all():
        return torch.zeros(1, matrix.shape[1]), torch.ones(1)
    model = LinearSVC(class_weight="balanced", random_state=0).fit(matrix, flags)
    return torch.tensor(model.coef_).float(), torch.tensor(model.intercept_).float()
