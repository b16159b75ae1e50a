"""The parts of a user's classifier. Each maps the served inputs to [rows, classes + 1] logits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, vstack
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from torch import Tensor, nn
from torch.nn import functional

from wenliu.arrays import Array
from wenliu.schemas.manifest import ClassifierManifest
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
    """A linear SVM on TF-IDF of word and character n-grams: the file's own terms, by heart."""

    weights: Tensor
    rarity: Tensor

    def __init__(self, texts: Encoded, labels: Array, window: int) -> None:
        super().__init__()
        windows = texts.windows(window)
        batches = [
            (rows, ngrams(torch.from_numpy(inputs["words"]), torch.from_numpy(inputs["pieces"])))
            for rows, inputs in texts.batches(windows)
        ]
        found = np.concatenate([keys[keys != 0].numpy() for _, keys in batches])
        keys, counts = np.unique(found, return_counts=True)
        kept = np.argsort(-counts, kind="stable")[: _MOST_WEIGHTS // (labels.max() + 1)]
        self.vocabulary = Vocabulary(torch.from_numpy(keys[kept]))
        rarity = np.concatenate([[0], np.log((1 + len(windows)) / (1 + counts[kept])) + 1])

        features = vstack([_rows(self.vocabulary(keys).numpy(), rarity) for _, keys in batches])
        owners = np.concatenate([windows.owners[rows] for rows, _ in batches])
        svm = LinearSVC(random_state=0).fit(normalize(features), labels[owners])
        weights, bias = _for_each_class(svm)
        self.register_buffer("rarity", torch.from_numpy(rarity).float())
        self.register_buffer("weights", (weights.T * _ODDS_PER_MARGIN).half().contiguous())
        self.bias = nn.Parameter(bias * _ODDS_PER_MARGIN)

    def forward(self, words: Tensor, pieces: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        keys = ngrams(words, pieces)
        owners, places = keys.nonzero().unbind(1)
        rows = self.vocabulary(keys[owners, places])
        rarity = self.rarity[rows]
        squares = rarity.new_zeros(keys.size(0)).index_add_(0, owners, rarity * rarity)
        weights = self.weights.index_select(0, rows).float() * rarity[:, None]
        sums = weights.new_zeros(keys.size(0), weights.size(1)).index_add_(0, owners, weights)
        return functional.pad(sums * (squares[:, None] + 1e-9).rsqrt() + self.bias, [0, 1])


def ngrams(words: Tensor, pieces: Tensor) -> Tensor:
    """[rows, any] keys of the distinct word and character 1- and 2-grams, and 0 elsewhere."""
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
    ordered = torch.cat(keys, dim=1).sort(dim=1)[0]
    return ordered * (ordered != functional.pad(ordered[:, :-1], [1, 0]))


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


def _rows(columns: Array, values: Array) -> csr_array:
    rows, places = np.nonzero(columns)
    at = rows.astype(np.int32), columns[rows, places].astype(np.int32)
    return csr_array((values[at[1]], at), (len(columns), len(values)))


def _for_each_class(model: Any) -> tuple[Tensor, Tensor]:
    """Weights [classes, features] and biases; for two classes scikit-learn keeps only one row."""
    weights, bias = torch.tensor(model.coef_).float(), torch.tensor(model.intercept_).float()
    if len(weights) > 1:
        return weights, bias
    return torch.cat([-weights, weights]) / 2, torch.cat([-bias, bias]) / 2
