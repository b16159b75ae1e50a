"""A linear model on the TF-IDF of word and character n-grams, served beside a network.

It costs a few look-ups a word, and on long texts its mistakes are not the network's.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.sparse import csr_array, vstack
from scipy.special import expit
from torch import Tensor, nn

from wenliu.tensors.arrays import Array
from wenliu.training.classifiers.encoding import Encoded
from wenliu.training.classifiers.packing import end_to_end

_SLOTS_A_TERM = 8  # so that few n-grams share a slot
_PENALTY = 0.05  # L2, beside a loss that is summed over the texts


class Ngrams(nn.Module):
    terms: Tensor
    weights: Tensor
    bias: Tensor

    def __init__(self, features: "NgramFeatures", weights: Array, bias: Array) -> None:
        """`weights` is [terms, outputs]."""
        super().__init__()
        self.with_pieces, self.inner_pairs = features.with_pieces, features.inner_pairs
        # The last column sums to the squared length of the row's features.
        table = np.column_stack([weights, features.idf]) * features.idf[:, None]
        self.register_buffer("terms", torch.from_numpy(features.terms))
        # Rounded, so that the export compresses.
        self.register_buffer("weights", torch.from_numpy(table).bfloat16().float())
        self.register_buffer("bias", torch.from_numpy(bias).float())

    def forward(self, words: Tensor, pieces: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        slots = _by_word(
            words, pieces, lengths, self.with_pieces, self.terms.size(0), self.inner_pairs
        )
        terms = self.terms.index_select(0, slots.flatten())
        starts = (lengths.cumsum(0) - lengths) * slots.size(1)
        sums = torch.embedding_bag(self.weights, terms, starts.int())[0]
        return torch.addcmul(self.bias, sums[:, :-1], sums[:, -1:].clamp(min=1.0).rsqrt())


def hashed_ngrams(
    words: Tensor, pieces: Tensor, with_pieces: bool, slots: int, inner_pairs: bool = False
) -> Tensor:
    """[rows, n-grams] slots of padded rows, of a power of two, with 0 for none.

    They are word 1- to 3-grams and, `with_pieces`, characters and their pairs across two words.
    With `inner_pairs`, the pairs within a word replace the 3-grams, which a small file seldom
    repeats.
    """
    widths = words.new_full([words.size(0)], words.size(1))
    return _by_word(words, pieces, widths, with_pieces, slots, inner_pairs).reshape(
        words.size(0), -1
    )


def _by_word(
    words: Tensor, pieces: Tensor, lengths: Tensor, with_pieces: bool, slots: int, inner_pairs: bool
) -> Tensor:
    """[words, n-grams]: the slots of the n-grams that begin at each word."""
    ones = (end_to_end(words, lengths) >> 35) & 0x1FFFFFFF  # 29 bits, so no product overflows
    lasts = lengths.cumsum(0) - 1
    seconds = _following(ones, lasts)
    twos = _pairs(ones, seconds)
    grams = [ones, twos]
    if not inner_pairs:
        grams.append(_pairs(twos, _following(seconds, lasts)))
    if with_pieces:
        characters = list(end_to_end(pieces, lengths).t().contiguous().long() & 0x1FFFFFFF)
        last = characters[0]
        for character in characters[1:]:
            if inner_pairs:
                grams.append(_pairs(last, character))
            last = last + (character - last) * character.sign()
        grams += characters
        grams.append(_pairs(last, _following(characters[0], lasts)))
    return torch.stack(grams).bitwise_and_(slots - 1).int().t()


def _following(values: Tensor, lasts: Tensor) -> Tensor:
    """Each word's successor's value, and 0 for the last word of a text."""
    return values.roll(-1).index_fill_(0, lasts, 0)


def _pairs(firsts: Tensor, seconds: Tensor) -> Tensor:
    mixed = (firsts * 805306457).add_(seconds, alpha=998244353)
    return (mixed >> 9 & 0x1FFFFFFF) * seconds.sign()


@dataclass(frozen=True)
class NgramFeatures:
    """What `Ngrams` computes, as a matrix to fit its weights on. Term 0 is any unknown n-gram."""

    matrix: csr_array  # [windows, terms]
    owners: Array  # [windows] the text of each row
    terms: Array  # [slots]
    idf: Array  # [terms]
    with_pieces: bool
    inner_pairs: bool

    @classmethod
    def of(
        cls, texts: Encoded, window: int, *, most: int, with_pieces: bool, inner_pairs: bool = False
    ) -> "NgramFeatures":
        """Of the `most` commonest n-grams."""
        slots = 1 << (_SLOTS_A_TERM * min(most, 8 * int(texts.lengths.sum()))).bit_length() - 1
        windows, blocks, owners = texts.windows(window), [], []
        for rows, inputs in texts.batches(windows):
            words, pieces = torch.from_numpy(inputs["words"]), torch.from_numpy(inputs["pieces"])
            found = hashed_ngrams(words, pieces, with_pieces, slots, inner_pairs).int().numpy()
            row, place = np.nonzero(found)
            entries = np.ones(len(row), np.float32), (row.astype(np.int32), found[row, place])
            blocks.append(csr_array(entries, (len(rows), slots)))
            owners.append(windows.owners[rows])
        counts = vstack(blocks, format="csr")
        uses = np.bincount(counts.indices, minlength=slots)
        kept = np.r_[0, np.argsort(-uses, kind="stable")[: min(most, np.count_nonzero(uses))]]
        terms = np.zeros(slots, np.int32)
        terms[kept] = np.arange(len(kept))
        idf = (np.log((1 + len(windows)) / (1 + uses[kept])) + 1).astype(np.float32)
        idf[0] = 0
        matrix = counts[:, kept]
        lengths = np.sqrt((matrix @ idf**2).clip(min=1))
        matrix.data *= idf[matrix.indices] / np.repeat(lengths, np.diff(matrix.indptr))
        return cls(matrix, np.concatenate(owners), terms, idf, with_pieces, inner_pairs)


def fit_polarity(features: NgramFeatures, targets: Array, repeats: Array) -> Ngrams:
    """For two classes and a gate. `targets` is as `Dataset.outputs` gives it."""
    negative, positive, gate = (targets[features.owners]).T
    repeats = repeats[features.owners].astype(np.float32)
    known = repeats * (gate >= 0)
    polarity = _logistic(features.matrix, repeats * negative, repeats * positive)
    skip = _logistic(features.matrix, known * (1 - gate), known * gate)
    columns = np.column_stack([-polarity / 2, polarity / 2, skip])
    return Ngrams(features, columns[:-1], columns[-1])


def _logistic(matrix: csr_array, against: Array, in_favour: Array) -> Array:
    """Weights, then the bias. A row counts on both sides, as a teacher's answer is a probability.

    Features are scaled by the root of naive Bayes's log ratio (Wang and Manning 2012), which does
    better than the ratio itself on noisy labels.
    """
    counts = [matrix.sign().T @ side + 1 for side in (against, in_favour)]
    scales = np.abs(np.log(counts[1] / counts[1].sum() / (counts[0] / counts[0].sum()))) ** 0.5
    total = against + in_favour

    def loss(weights: Array) -> tuple[float, Array]:
        logits = matrix @ (weights[:-1] * scales).astype(np.float32) + np.float32(weights[-1])
        errors = total * expit(logits) - in_favour
        value = np.sum(total * np.logaddexp(0, logits) - in_favour * logits, dtype=np.float64)
        gradient = np.append(matrix.T @ errors * scales, errors.sum())
        return value + _PENALTY * weights @ weights / 2, gradient + _PENALTY * weights

    start = np.zeros(matrix.shape[1] + 1)
    fitted: Array = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100}).x
    fitted[:-1] *= scales
    return fitted
