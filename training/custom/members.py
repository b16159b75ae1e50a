"""The parts of a user's classifier. Each maps the served inputs to [rows, classes + 1] logits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, hstack, vstack
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import ComplementNB
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from torch import Tensor, nn
from torch.nn import functional

from wenliu.schemas.manifest import ClassifierManifest
from wenliu.tensors.arrays import Array
from wenliu.training.classifiers.encoding import Encoded
from wenliu.training.export import Served
from wenliu.training.networks.layers import Vocabulary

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
    """A linear SVM and naive Bayes on TF-IDF of word and character n-grams, and the mean vector."""

    rarity: Tensor
    centre: Tensor
    term_weights: Tensor

    def __init__(self, vectors: ShippedVectors, texts: Encoded, labels: Array, window: int) -> None:
        super().__init__()
        self.vectors = vectors
        windows = texts.windows(window)
        groups, padded = zip(*texts.batches(windows), strict=True)
        batches = [(torch.from_numpy(x["words"]), torch.from_numpy(x["pieces"])) for x in padded]
        found = np.concatenate([keys[keys != 0] for keys in (ngrams(*x).numpy() for x in batches)])
        keys, counts = np.unique(found, return_counts=True)
        kept = np.argsort(-counts, kind="stable")[: _MOST_WEIGHTS // (labels.max() + 1)]
        self.vocabulary = Vocabulary(torch.from_numpy(keys[kept]))

        size = self.vocabulary.size
        blocks = [(len(batch[0]), *map(np.asarray, self._terms(*batch))) for batch in batches]
        terms = vstack([csr_array((tf, (row, term)), (n, size)) for n, row, term, tf in blocks])
        rarity = np.log((1 + len(windows)) / (1 + np.bincount(terms.indices, minlength=size))) + 1
        means = torch.cat([self._mean_vector(*batch) for batch in batches])
        self.register_buffer("rarity", torch.from_numpy(rarity).float())
        self.register_buffer("centre", means.mean(0))

        features = hstack([normalize(terms * rarity), self._gist(means).numpy()], format="csr")
        features.indices, features.indptr = np.int32(features.indices), np.int32(features.indptr)
        labels = labels[windows.owners[np.concatenate(groups)]]
        svm = LinearSVC(random_state=0).fit(features, labels)
        weights, bias = _for_each_class(svm)
        weights[:, :size] += _naive_bayes(features[:, :size], labels, weights[:, :size])
        weights, bias = weights * _ODDS_PER_MARGIN, bias * _ODDS_PER_MARGIN
        self.register_buffer("term_weights", weights[:, :size].T.half().contiguous())
        self.gist_weights, self.bias = nn.Parameter(weights[:, size:].clone()), nn.Parameter(bias)

    def forward(self, words: Tensor, pieces: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        gist = self._gist(self._mean_vector(words, pieces))
        logits = functional.linear(gist, self.gist_weights, self.bias)
        rows, terms, frequencies = self._terms(words, pieces)
        values = frequencies * self.rarity[terms]
        squares = values.new_zeros(words.size(0)).index_add_(0, rows, values * values)
        values = values * squares.rsqrt()[rows]
        weighed = self.term_weights.index_select(0, terms).float() * values[:, None]
        return functional.pad(logits.index_add_(0, rows, weighed), [0, 1])

    def _terms(self, words: Tensor, pieces: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A sparse matrix: the row, term and damped frequency of each known n-gram."""
        keys = ngrams(words, pieces)
        rows, places = keys.nonzero().unbind(1)
        terms = self.vocabulary(keys[rows, places])
        cells, counts = torch.unique(((rows << 32) | terms)[terms != 0], return_counts=True)
        return cells >> 32, cells & 0xFFFFFFFF, counts.float().log() + 1

    def _mean_vector(self, words: Tensor, pieces: Tensor) -> Tensor:
        return functional.normalize((self.vectors(words, pieces) * (words != 0)[:, :, None]).sum(1))

    def _gist(self, means: Tensor) -> Tensor:
        return 0.4 * functional.normalize(means - self.centre)  # beside TF-IDF of length 1


def ngrams(words: Tensor, pieces: Tensor) -> Tensor:
    """[rows, any] keys of word and character 1- and 2-grams, and 0 where there is none."""
    letters = pieces.long()
    last = letters.gather(2, ((letters != 0).sum(2, keepdim=True) - 1).clamp(min=0))[:, :, 0]
    halves = (words >> 33) & 0x7FFFFFFF
    keys = [
        words,
        letters.flatten(1),
        -_pairs(halves[:, :-1], halves[:, 1:]),
        _pairs(letters[:, :, :-1], letters[:, :, 1:]).flatten(1),
        _pairs(last[:, :-1], letters[:, 1:, 0]),
    ]
    return torch.cat(keys, dim=1)


def _pairs(firsts: Tensor, seconds: Tensor) -> Tensor:
    return ((firsts << 31) | seconds) * ((firsts != 0) & (seconds != 0))


class Relabelled(nn.Module):
    """A shipped classifier, with its answers mapped to the user's labels. Its gate is kept."""

    def __init__(self, scorer: Any, logits: Array, labels: Array) -> None:
        """`logits` are the scorer's own, on the texts that have these labels."""
        super().__init__()
        self.scorer = scorer
        centred = logits[:, :-1] - logits[:, :-1].mean(axis=1, keepdims=True)
        weights, bias = _for_each_class(LogisticRegression(max_iter=1000).fit(centred, labels))
        self.weights, self.bias = nn.Parameter(weights), nn.Parameter(bias)

    def forward(self, words: Tensor, pieces: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        logits = self.scorer(words, pieces, tags, lengths)
        centred = logits[:, :-1] - logits[:, :-1].mean(dim=1, keepdim=True)
        return torch.cat([functional.linear(centred, self.weights, self.bias), logits[:, -1:]], 1)


class Blend(Served):
    """The weighted sum of its members' logits, with the last member's gate."""

    weights: Tensor

    def __init__(
        self, manifest: ClassifierManifest, members: Sequence[nn.Module], weights: Tensor
    ) -> None:
        super().__init__(manifest)
        self.members = nn.ModuleList(members)
        self.register_buffer("weights", weights)

    def forward(
        self, words: Tensor, pieces: Tensor, tags: Tensor, lengths: Tensor
    ) -> tuple[Tensor, Tensor]:
        parts = []
        for member in self.members:
            parts.append(member(words, pieces, tags, lengths))
        classes = torch.stack(parts, dim=2)[:, :-1] @ self.weights
        return self.manifest, torch.cat([classes, parts[-1][:, -1:]], dim=1)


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
