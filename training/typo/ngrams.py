"""Counts of character bigrams and trigrams, a byte each."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from wenliu.training.typo.alphabet import Alphabet
from wenliu.training.typo.hashing import HashTable, hashed

Counted = tuple[Tensor, Tensor]  # distinct hashes, and how often each occurs


class NgramCounts(nn.Module):
    def __init__(self, bits: int) -> None:
        super().__init__()
        self.table = HashTable(bits, value_bits=4, check_bits=4)

    def forward(self, ids: Tensor) -> Tensor:
        """For int32 ids [L, ...], the log counts in 0..15 of L - 1 bigrams, then L - 2 trigrams."""
        bigrams = self.table(hashed([ids[:-1], ids[1:]]))
        trigrams = self.table(hashed([ids[:-2], ids[1:-1], ids[2:]]))
        # A trigram is no commoner than its bigrams, which exposes most false matches.
        trigrams = torch.minimum(trigrams, torch.minimum(bigrams[:-1], bigrams[1:]))
        return torch.cat([bigrams, trigrams])

    def add(self, *counted: Counted) -> None:
        hashes, counts = zip(*counted, strict=True)
        self.table.add(torch.cat(hashes), torch.cat(counts))


def sentence_ids(alphabet: Alphabet, sentences: Iterable[str]) -> Tensor:
    """The sentences' plain ids, end to end, with two edges around each."""
    ids = alphabet.ids("\0\0".join(["", *sentences, ""]))
    return torch.from_numpy(alphabet.plain[ids])


def count_ngrams(ids: Tensor, weight: float = 1) -> Counted:
    hashes = torch.cat([hashed([ids[:-1], ids[1:]]), hashed([ids[:-2], ids[1:-1], ids[2:]])])
    distinct, counts = hashes.unique(return_counts=True)
    return distinct, counts * float(weight)
