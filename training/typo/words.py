"""A word bigram model that scores a few characters under their likeliest segmentation."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wenliu.training.typo.hashing import HashTable, hashed

LONGEST_WORD = 4
STEPS = 8  # stored values to one power of ten
UNKNOWN_CHARACTER = -7.0
IMPOSSIBLE = -99.0


def word_hashes(ids: Tensor) -> Tensor:
    """Of the words in int64 ids [LONGEST_WORD, ...], last character first, with 0 before them."""
    return hashed(list(ids.unbind()))


def pair_hashes(first: Tensor, second: Tensor) -> Tensor:
    return torch.add(second, first, alpha=0x3C6EF373)


class WordModel(nn.Module):
    """A back-off model, rearranged so that a path's log probability is a plain sum: each word's
    own with its back-off weight, and a bonus for each pair that the model holds.
    """

    def __init__(self, word_bits: int, pair_bits: int) -> None:
        super().__init__()
        self.words = HashTable(word_bits, value_bits=7, check_bits=8)
        self.pairs = HashTable(pair_bits, value_bits=6, check_bits=7)
        self.longest, self.steps = LONGEST_WORD, STEPS
        self.unknown, self.impossible = UNKNOWN_CHARACTER, IMPOSSIBLE

    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """For ids [L, M]: each column's log10 probability [M], and that of the word of each
        length that ends at each place [L, LONGEST_WORD, M].
        """
        sizes = torch.arange(self.longest, device=ids.device)
        earlier = torch.arange(ids.size(0), device=ids.device)[:, None] - sizes
        # Each id is raised by 1, as 0 says that a word has begun.
        endings = functional.pad(ids.long() + 1, (0, 0, 0, self.longest), value=1.0)[earlier.t()]
        within = (sizes[:, None] <= sizes)[:, None, :, None]
        hashes = word_hashes(endings.unsqueeze(2) * within)

        stored = self.words(hashes)
        absent = torch.where(sizes == 0, self.unknown, self.impossible)[:, None]
        weights = torch.where(stored > 0, stored / -self.steps, absent)
        previous = functional.pad(hashes, (0, 0, 0, 0, 0, self.longest))[earlier - 1]
        steps = self.pairs(pair_hashes(previous, hashes.unsqueeze(2))) / self.steps
        steps += weights.unsqueeze(2)

        # Viterbi. `best` is [how far back a path ends, its last word's length, M].
        best = torch.zeros_like(steps[0])
        for step in steps.unbind():
            best = torch.cat([(best + step).amax(1).unsqueeze(0), best[:-1]])
        return best[0].amax(0), weights

    def add_words(self, hashes: Tensor, log_probabilities: Tensor) -> None:
        values = (-log_probabilities * STEPS).round().clamp(1, 127)
        self.words.store(hashes, values, priorities=127 - values)

    def add_pairs(self, hashes: Tensor, bonuses: Tensor, priorities: Tensor) -> None:
        values = (bonuses * STEPS).round()
        self.pairs.store(hashes[values > 0], values[values > 0], priorities[values > 0])
