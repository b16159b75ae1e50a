"""Lossy hash tables that a TorchScript graph reads with one memory access a key."""

import torch
from torch import Tensor, nn


def hashed(parts: list[Tensor], salt: int = 0) -> Tensor:
    """One hash for each tuple of up to four ids, in their own integer type, which overflows."""
    multipliers = [0x2C1B3C6D, 0x5BD1E995, 0x45D9F3B7, 0x7FEB352D]
    total = parts[0] * multipliers[0] + (salt + len(parts)) * 0x297A2D39 % 0x7FFFFFFF
    for index in range(1, len(parts)):
        total = torch.add(total, parts[index], alpha=multipliers[index])
    return total


class HashTable(nn.Module):
    """Maps hashes to small positive values, and any other hash to 0.

    A slot holds a value and `check_bits` more of its hash, which reject most absent keys.
    """

    slots: Tensor

    def __init__(self, bits: int, value_bits: int, check_bits: int) -> None:
        super().__init__()
        self.shift, self.mask = value_bits + check_bits, (1 << bits) - 1
        self.limit, self.check = 1 << value_bits, ((1 << check_bits) - 1) << value_bits
        dtype = torch.uint8 if self.shift <= 8 else torch.int16 if self.shift < 16 else torch.int32
        self.register_buffer("slots", torch.zeros(1 << bits, dtype=dtype))

    def forward(self, hashes: Tensor) -> Tensor:
        stored = self.slots.index_select(0, self._slot(hashes).flatten()).view(hashes.shape)
        values = stored ^ (hashes & self.check).to(stored.dtype)
        return values * (values < self.limit)

    def store(self, hashes: Tensor, values: Tensor, priorities: Tensor | None = None) -> None:
        """Of keys that share a slot, the highest priority stays.

        By default that is the highest value, and those already held compete too.
        """
        slots, values = self._slot(hashes).long(), values.long().clamp(max=self.limit - 1)
        entries = (hashes & self.check) | values
        if priorities is None:
            priorities = values.masked_fill(values < (self.slots[slots] & (self.limit - 1)), -1)
        ranked = priorities.long() << self.shift | entries
        slots, rivals = slots.unique(return_inverse=True)
        best = torch.full_like(slots, -1).scatter_reduce_(0, rivals, ranked, "amax")
        self.slots[slots[best >= 0]] = (best[best >= 0] % (1 << self.shift)).to(self.slots.dtype)

    def add(self, hashes: Tensor, counts: Tensor) -> None:
        """Count the keys so many times more. A value is a count's length in bits."""
        hashes, rows = hashes.unique(return_inverse=True)
        held = self(hashes)
        totals = torch.where(held > 0, 2.0 ** (held - 1.0), 0).index_add_(0, rows, counts.float())
        self.store(hashes, totals.clamp(min=1).log2() + 1)

    def _slot(self, hashes: Tensor) -> Tensor:
        return (hashes >> self.shift) & self.mask
