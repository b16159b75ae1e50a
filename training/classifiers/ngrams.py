"""A linear model on hashed word n-grams, served beside the network.

It costs a few look-ups a word, and on long texts its mistakes are not the network's.
"""

import numpy as np
import torch
from scipy.sparse import csr_array, vstack
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from wenliu.tensors.arrays import Array
from wenliu.training.classifiers.encoding import Encoded


class Ngrams(nn.Module):
    """Each class's log-odds against the first, from the distinct 1-, 2- and 3-grams of a row.

    In Chinese, `with_pieces` adds its characters.
    """

    weights: Tensor

    def __init__(self, weights: Tensor, with_pieces: bool) -> None:
        """`weights` is [a power of two, classes - 1]; slot 0 stands for no n-gram and is 0."""
        super().__init__()
        self.with_pieces = with_pieces
        self.register_buffer("weights", weights.half())

    def forward(self, words: Tensor, pieces: Tensor, lengths: Tensor) -> Tensor:
        slots = distinct_slots(words, pieces if self.with_pieces else None, self.weights.size(0))
        weights = self.weights.index_select(0, slots.flatten()).float()
        sums = weights.view(slots.size(0), slots.size(1), -1).sum(1)
        return nn.functional.pad(sums * damping(lengths)[:, None], [1, 0])


def distinct_slots(words: Tensor, pieces: Tensor | None, slots: int) -> Tensor:
    """[rows, n-grams] hash slots, with 0 in place of padding and of repeats."""
    # 29 bits of each word's hash, so that the products below cannot overflow.
    ones = (words >> 35) & 0x1FFFFFFF
    real = words != 0
    twos = ((ones[:, :-1] * 1000003 + ones[:, 1:] * 998244353) >> 13) & 0x1FFFFFFF
    threes = (twos[:, :-1] * 19260817 + ones[:, 2:] * 805306457) >> 13
    grams = [ones, twos * real[:, 1:], threes * real[:, 2:]]
    if pieces is not None:
        grams.append(pieces.flatten(1).long())
    ordered = (torch.cat(grams, dim=1) & (slots - 1)).int().sort(dim=1)[0]
    return ordered * (ordered != nn.functional.pad(ordered[:, :-1], [1, 0]))


def damping(lengths: Tensor) -> Tensor:
    """Evidence grows with a text's length, but more slowly than the number of its n-grams."""
    return (lengths + 8.0).rsqrt()


def fit_ngrams(
    texts: Encoded, labels: Array, weights: Array, *, slots: int, window: int, with_pieces: bool
) -> Ngrams:
    """Two-class logistic regression on features scaled by naive Bayes (Wang and Manning 2012)."""
    windows = texts.windows(window)
    blocks, owners = [], []
    for rows, inputs in texts.batches(windows):
        words, pieces, lengths = (
            torch.from_numpy(inputs[n]) for n in ("words", "pieces", "lengths")
        )
        found = distinct_slots(words, pieces if with_pieces else None, slots).numpy()
        scale = damping(lengths).numpy()
        row, place = np.nonzero(found)
        entries = scale[row], (row.astype(np.int32), found[row, place])
        blocks.append(csr_array(entries, (len(rows), slots)))
        owners.append(windows.owners[rows])
    features, order = vstack(blocks, format="csr"), np.concatenate(owners)
    labels, weights = labels[order], weights[order]
    counts = [np.bincount(features[labels == n].indices, minlength=slots) + 1.0 for n in (0, 1)]
    ratios = np.log(counts[1] / counts[1].sum()) - np.log(counts[0] / counts[0].sum())
    scales = np.abs(ratios) ** 0.5  # the root does better than the ratio on noisy labels
    features.data *= scales[features.indices]
    model = LogisticRegression(C=10, fit_intercept=False, solver="liblinear", dual=True, tol=0.01)
    model.set_params(random_state=0).fit(features, labels, weights / weights.mean())
    return Ngrams(torch.from_numpy((model.coef_ * scales).T), with_pieces)
