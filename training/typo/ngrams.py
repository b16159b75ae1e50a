"""Bigram and trigram counts in one hashed table, a byte a slot.

An n-gram's hash is the XOR of one random key for each of its characters, so putting another
character in its place costs one XOR. The low bits choose the slot. The slot holds four more bits
of the hash, to reject other n-grams, and the count's logarithm. The commoner wins a collision.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from wenliu.training.typo.alphabet import EDGE, PAUSES, Alphabet

LEVELS = 16


def hash_keys(alphabet: Alphabet, bits: int) -> NDArray[np.int32]:
    """Keys [5, V] for the two places in a bigram and the three in a trigram."""
    keys = np.random.default_rng(0).integers(LEVELS << bits, size=(5, len(alphabet)))
    # Chat drops its punctuation, so a pause and the edge of the text are one symbol.
    keys[:, alphabet.ids(PAUSES)] = keys[:, [EDGE]]
    return keys.astype(np.int32)


def count_tables(
    alphabet: Alphabet, folds: Sequence[Iterable[str]], words: Mapping[str, int], bits: int
) -> NDArray[np.uint8]:
    """Return [1 + folds, slots]: the table of everything, then one without each fold.

    A training sentence must see a table that never counted it. Otherwise every clean n-gram
    would be a known one, and the network would take any new name for an error.
    """
    keys = hash_keys(alphabet, bits)
    total = np.zeros(LEVELS << bits, np.int32)
    counted = []
    for sentences in folds:
        ids = alphabet.ids("\0".join(["", "", *sentences, "", ""]))
        hashes, counts = np.unique(_hashes(keys, ids), return_counts=True)
        total[hashes] += counts
        counted.append((hashes, counts))
    for word, count in words.items():
        total[_hashes(keys, alphabet.ids(word))] += count

    tables = [_pack(total, bits)]
    for hashes, counts in counted:
        total[hashes] -= counts
        tables.append(_pack(total, bits))
        total[hashes] += counts
    return np.stack(tables)


def add_counts(
    table: NDArray[np.uint8], alphabet: Alphabet, sentences: Iterable[str], weight: int
) -> NDArray[np.uint8]:
    """A copy of a table in which each n-gram of the sentences was seen `weight` times more."""
    bits = len(table).bit_length() - 1
    ids = alphabet.ids("\0".join(["", "", *sentences, "", ""]))
    hashes, counts = np.unique(_hashes(hash_keys(alphabet, bits), ids), return_counts=True)
    slots, checks = hashes & (len(table) - 1), hashes >> bits
    held_checks, held = np.divmod(table[slots], LEVELS)
    before = np.where((held_checks == checks) & (held > 0), 2.0 ** (held - 0.5), 0)
    levels = np.minimum(np.log2(before + weight * counts) + 1, LEVELS - 1).astype(np.uint8)
    order = np.argsort(levels, kind="stable")
    winners = order[(levels >= held)[order]]
    added = table.copy()
    added[slots[winners]] = checks[winners] * LEVELS + levels[winners]
    return added


def _hashes(keys: NDArray[np.int32], ids: NDArray[np.int16]) -> NDArray[np.int32]:
    bigrams = keys[0, ids[:-1]] ^ keys[1, ids[1:]]
    trigrams = keys[2, ids[:-2]] ^ keys[3, ids[1:-1]] ^ keys[4, ids[2:]]
    return np.concatenate([bigrams, trigrams])


def _pack(counts: NDArray[np.int32], bits: int) -> NDArray[np.uint8]:
    hashes = np.flatnonzero(counts)
    levels = np.minimum(np.log2(counts[hashes]) + 1, LEVELS - 1).astype(np.uint8)
    table = np.zeros(1 << bits, np.uint8)
    for level in range(1, LEVELS):
        chosen = hashes[levels == level]
        table[chosen & (len(table) - 1)] = (chosen >> bits) * LEVELS + level
    return table


class NgramCounts(nn.Module):
    """Looks up the five n-grams that a character would form with its neighbours."""

    keys: Tensor
    tables: Tensor

    def __init__(self, alphabet: Alphabet, tables: NDArray[np.uint8]) -> None:
        super().__init__()
        self.bits = tables.shape[1].bit_length() - 1
        self.register_buffer("keys", torch.from_numpy(hash_keys(alphabet, self.bits)))
        self.use(tables)

    def use(self, tables: NDArray[np.uint8]) -> None:
        """Read these [tables, slots] from now on. Checkpoints leave them out."""
        self.register_buffer("tables", torch.tensor(tables).flatten(), persistent=False)

    def forward(self, context: list[Tensor], centres: Tensor, table: Tensor) -> Tensor:
        """Return log counts [5, N, K] in 0..15: two bigrams, then three trigrams.

        `context` is four ids [N], two from each side; `centres` [N, K] are the ids to try between
        them; `table` [N] says which table to read.
        """
        far_left, left, right, far_right = [self.keys.index_select(1, ids) for ids in context]
        around = torch.stack(
            [
                right[1],
                left[0],
                right[3] ^ far_right[4],
                left[2] ^ right[4],
                far_left[2] ^ left[3],
            ]
        )
        hashes = self.keys.index_select(1, centres.flatten()).view(5, -1, centres.size(1))
        hashes = hashes ^ around.unsqueeze(2)
        slots = (hashes & ((1 << self.bits) - 1)) | (table.int() << self.bits).unsqueeze(1)
        stored = self.tables.index_select(0, slots.flatten()).view_as(slots)
        levels = stored ^ ((hashes >> self.bits).to(torch.uint8) << 4)
        levels = levels * (levels < 16)
        # A trigram is no commoner than its bigrams, which exposes most false matches.
        opens, closes = levels[0], levels[1]
        bounds = torch.stack([opens, closes, opens, torch.minimum(opens, closes), closes])
        return torch.minimum(levels, bounds)
