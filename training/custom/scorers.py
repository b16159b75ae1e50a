"""The scorers that a user's classifier blends with its network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, hstack
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import ComplementNB
from sklearn.svm import LinearSVC
from torch import Tensor, nn
from torch.nn import functional

from wenliu.tensors.arrays import Array
from wenliu.training.classifiers.encoding import Encoded
from wenliu.training.classifiers.ngrams import NgramFeatures, Ngrams

# Bounds the n-gram table, whatever the size of the file.
_MOST_WEIGHTS = 10_000_000
# A margin of 1 is about this many in log odds, so that blending starts from calibrated parts.
_ODDS_PER_MARGIN = 3.0


class ShippedVectors(nn.Module):
    """The shipped models' word vectors side by side. They know words that the file lacks."""

    def __init__(self, tables: Sequence[Any]) -> None:
        super().__init__()
        self.tables = nn.ModuleList(tables)
        nothing = torch.zeros(1, 1, dtype=torch.int64), torch.zeros(1, 1, 4, dtype=torch.int32)
        self.width = sum(table(*nothing).size(2) for table in tables)

    def forward(self, words: Tensor, pieces: Tensor) -> Tensor:
        vectors = []
        for table in self.tables:
            vector = table(words, pieces)
            vectors.append(functional.layer_norm(vector, [vector.size(2)]))
        return torch.cat(vectors, dim=2)


class Keywords(nn.Module):
    """A linear SVM and naive Bayes on n-grams, with the mean word vector as further features."""

    centre: Tensor

    def __init__(self, vectors: ShippedVectors, texts: Encoded, labels: Array, window: int) -> None:
        super().__init__()
        self.vectors = vectors
        most = _MOST_WEIGHTS // (int(labels.max()) + 3)
        ngrams = NgramFeatures.of(texts, window, most=most, with_pieces=True)
        batches = (inputs for _, inputs in texts.batches(texts.windows(window)))
        pairs = ((torch.from_numpy(x["words"]), torch.from_numpy(x["pieces"])) for x in batches)
        means = torch.cat([self._mean_vector(*pair) for pair in pairs])
        self.register_buffer("centre", means.mean(0))

        features = hstack([ngrams.matrix, self._centred(means).numpy()], format="csr")
        features.indices, features.indptr = np.int32(features.indices), np.int32(features.indptr)
        labels, size = labels[ngrams.owners], len(ngrams.idf)
        weights, bias = _for_each_class(LinearSVC(random_state=0).fit(features, labels))
        weights[:, :size] += _naive_bayes(ngrams.matrix, labels, weights[:, :size])
        weights = functional.pad(weights * _ODDS_PER_MARGIN, [0, 0, 0, 1])  # with no gate
        bias = functional.pad(bias * _ODDS_PER_MARGIN, [0, 1])
        self.ngrams = Ngrams(ngrams, weights[:, :size].T.numpy(), bias.numpy())
        self.vector_weights = nn.Parameter(weights[:, size:].clone())

    def forward(self, words: Tensor, pieces: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        mean = self._centred(self._mean_vector(words, pieces))
        logits: Tensor = self.ngrams(words, pieces, tags, lengths)
        return logits + functional.linear(mean, self.vector_weights)

    def _mean_vector(self, words: Tensor, pieces: Tensor) -> Tensor:
        return functional.normalize((self.vectors(words, pieces) * (words != 0)[:, :, None]).sum(1))

    def _centred(self, means: Tensor) -> Tensor:
        return 0.4 * functional.normalize(means - self.centre)  # beside TF-IDF of length 1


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
