"""How often people have really made an error, on its own and beside each neighbour."""

from collections.abc import Iterable
from enum import IntEnum

import torch
from torch import Tensor, nn

from wenliu.training.typo.alphabet import Alphabet
from wenliu.training.typo.hashing import HashTable, hashed
from wenliu.training.typo.injection import Kind, Marked


class Writers(IntEnum):
    """Whose errors. Each group is counted apart, as its errors differ."""

    LEARNERS = 0
    NATIVES = 1
    CUSTOMERS = 2
    SOMETIMES = 3  # the two lists of `misspellings.toml`; this one also has the written sentences
    ALWAYS = 4


def _keys(left: Tensor, typed: Tensor, right: Tensor, meant: Tensor, writers: Tensor) -> Tensor:
    pair = meant * 8 + writers
    beside = [hashed([typed, pair, left]), hashed([typed, pair, right], salt=1)]
    return torch.cat([hashed([typed, pair]), beside[0], beside[1]])


class ErrorCounts(nn.Module):
    def __init__(self, bits: int) -> None:
        super().__init__()
        self.groups = len(Writers)
        self.table = HashTable(bits, value_bits=4, check_bits=11)

    def forward(self, left: Tensor, typed: Tensor, right: Tensor, meant: Tensor) -> Tensor:
        """Log counts [3 x groups, M] of M errors, given as int64 ids."""
        writers = torch.arange(self.groups, device=left.device)[:, None]
        counts: Tensor = self.table(_keys(left, typed, right, meant, writers))
        return counts

    def add(self, alphabet: Alphabet, sentences: Iterable[Marked], writers: Writers) -> None:
        quadruples = "".join(
            f"\0{text}\0"[mark.place : mark.place + 3] + mark.intended
            for text, marks in sentences
            for mark in marks
            if mark.kind is Kind.WRONG
        )
        ids = torch.from_numpy(alphabet.plain[alphabet.ids(quadruples)]).long().view(-1, 4).t()
        if writers >= Writers.SOMETIMES:
            ids[[0, 2]] -= (ids[[0, 2]] == 0).long()  # a listed form's end is no sentence's end
        keys = _keys(ids[0], ids[1], ids[2], ids[3], torch.tensor(writers))
        self.table.add(keys, torch.ones(len(keys)))
