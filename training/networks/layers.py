"""Layers that the networks share. All are scriptable, and blind to padding and batch-mates."""

from typing import Literal

import torch
from torch import Tensor, nn

UNKNOWN = 0

PoolingKind = Literal["mean", "max", "attention"]


class Vocabulary(nn.Module):
    """Maps integer keys to rows 1..n in the order given, and any other key to row `UNKNOWN`."""

    keys: Tensor
    rows: Tensor

    def __init__(self, keys: Tensor) -> None:
        super().__init__()
        ordered, order = torch.sort(keys)
        self.register_buffer("keys", ordered)
        self.register_buffer("rows", (order + 1).int())
        self.size = len(keys) + 1

    def forward(self, keys: Tensor) -> Tensor:
        places = torch.searchsorted(self.keys, keys.contiguous()).clamp_(max=self.size - 2)
        return (self.rows[places] * (self.keys[places] == keys)).long()


def real_steps(lengths: Tensor, width: int) -> Tensor:
    """[rows, width], true where a step is not padding."""
    return torch.arange(width, device=lengths.device) < lengths[:, None]


def reverse(steps: Tensor, lengths: Tensor) -> Tensor:
    """Reverse each row of [rows, width, features] within its length; padding stays at the end."""
    rows, width, features = steps.shape
    places = torch.arange(width, device=steps.device)
    mirrored = lengths[:, None] - 1 - places
    firsts = torch.arange(rows, device=steps.device)[:, None] * width
    sources = torch.where(mirrored >= 0, mirrored, places) + firsts
    return steps.reshape(-1, features).index_select(0, sources.flatten()).view(steps.shape)


class Bidirectional(nn.Module):
    """One bidirectional layer of `nn.RNN`, `nn.LSTM` or `nn.GRU` cells.

    Two dense passes, the backward one on reversed rows, equal packed sequences at twice the speed.
    Outputs at padded steps are meaningless.
    """

    def __init__(self, cell: type[nn.RNN | nn.LSTM | nn.GRU], inputs: int, width: int) -> None:
        super().__init__()
        self.ahead = cell(inputs, width, batch_first=True)
        self.back = cell(inputs, width, batch_first=True)

    def forward(self, steps: Tensor, lengths: Tensor) -> Tensor:
        ahead = self.ahead(steps)[0]
        back = self.back(reverse(steps, lengths))[0]
        return torch.cat([ahead, reverse(back, lengths)], dim=2)


class Unidirectional(nn.Module):
    """One left-to-right layer, called as `Bidirectional` is."""

    def __init__(self, cell: type[nn.RNN | nn.LSTM | nn.GRU], inputs: int, width: int) -> None:
        super().__init__()
        self.ahead = cell(inputs, width, batch_first=True)

    def forward(self, steps: Tensor, lengths: Tensor) -> Tensor:
        states: Tensor = self.ahead(steps)[0]
        return states


class Pooling(nn.Module):
    """Reads [rows, width, features] out as [rows, features], over the chosen steps alone."""

    def __init__(self, kind: PoolingKind, features: int) -> None:
        super().__init__()
        self.by_maximum = kind == "max"
        self.attention = nn.Linear(features, 1, bias=False) if kind == "attention" else None

    def forward(self, steps: Tensor, chosen: Tensor) -> Tensor:
        scores = torch.where(chosen, 0.0, -1e4)[:, :, None]
        if self.by_maximum:
            return (steps + scores).amax(1)
        if self.attention is not None:
            scores = scores + self.attention(steps)
        return torch.bmm(scores.transpose(1, 2).softmax(2), steps)[:, 0]
