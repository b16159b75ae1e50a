"""Sentiment: a closed-loop BiLSTM with residuals and a sparse step (Sun et al.).

Its input, the fusion of three embeddings, is made in `classifiers.embeddings`.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from wenliu.training.networks.layers import (
    Bidirectional,
    Pooling,
    PoolingKind,
    real_steps,
    reverse,
)


@dataclass(frozen=True)
class SentimentSettings:
    """The defaults are the paper's full model; its ablations are other values."""

    word_width: int = 500
    hidden: int = 300  # a direction
    layers: int = 8
    loops: int = 1  # 0 is a plain BiLSTM
    residual: bool = True
    sparse: bool = True  # dictionary refinement and the sparse step
    redundant_above: float = 0.95  # τ
    kept_share: float = 0.8  # ρ
    pooling: PoolingKind = "mean"
    input_dropout: float = 0.0
    dropout: float = 0.6

    def network(self, outputs: int) -> "SentimentNetwork":
        return SentimentNetwork(self, outputs)


class SentimentNetwork(nn.Module):
    def __init__(self, settings: SentimentSettings, outputs: int) -> None:
        super().__init__()
        words, hidden = settings.word_width, settings.hidden
        self.residual, self.sparse = settings.residual, settings.sparse
        self.redundant_above, self.kept_share = settings.redundant_above, settings.kept_share
        # The paper adds 500-wide vectors to 300-wide states, so they are projected once.
        projected = settings.residual and words != hidden
        self.shortcut = nn.Linear(words, hidden, bias=False) if projected else nn.Identity()
        self.layers = nn.ModuleList(
            ClosedLoop(inputs, hidden, settings.loops)
            if settings.loops
            else Bidirectional(nn.LSTM, inputs, hidden)
            for inputs in [words] + [2 * hidden] * (settings.layers - 1)
        )
        self.pooling = Pooling(settings.pooling, 2 * hidden)
        self.input_dropout = nn.Dropout(settings.input_dropout)
        self.dropout = nn.Dropout(settings.dropout)
        self.output = nn.Linear(2 * hidden, outputs)

    def forward(self, vectors: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        """Word vectors [rows, width, word_width] to logits [rows, outputs]. Tags are not read."""
        states, chosen = self.states(vectors, lengths), real_steps(lengths, vectors.size(1))
        if self.sparse:
            atoms = standardise(states.detach())
            chosen = sparsify(atoms, refine(atoms, chosen, self.redundant_above), self.kept_share)
        logits: Tensor = self.output(self.dropout(self.pooling(states, chosen)))
        return logits

    def states(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        """[rows, width, 2 * hidden]"""
        states: Tensor = self.input_dropout(vectors)
        for depth, layer in enumerate(self.layers):
            below, states = states, layer(states, lengths)
            if self.residual:  # equations 5 and 6
                states = states + (below if depth > 0 else self.shortcut(below).repeat(1, 1, 2))
        return states


class ClauseNetwork(SentimentNetwork):
    """The same network, read out once for each clause, by the maximum over its words."""

    def forward(self, vectors: Tensor, clauses: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        """For each run of one number in a row of `clauses`, that number and its logits."""
        states = self.states(vectors, lengths).flatten(0, 1)
        changes = clauses != nn.functional.pad(clauses[:, :-1], [1, 0], value=-1.0)
        numbers, runs = clauses[changes], changes.flatten().cumsum(0) - 1
        pooled = states.new_full([len(numbers), states.size(1)], -math.inf)
        pooled = pooled.scatter_reduce_(0, runs[:, None].expand_as(states), states, "amax")
        return numbers, self.output(self.dropout(pooled))


class ClosedLoop(nn.Module):
    """Equations 3 and 4: each direction starts from the hidden state in which the other ended."""

    def __init__(self, inputs: int, width: int, loops: int) -> None:
        super().__init__()
        self.width, self.loops = width, loops
        self.ahead = nn.LSTM(inputs, width, batch_first=True)
        self.back = nn.LSTM(inputs, width, batch_first=True)

    def forward(self, steps: Tensor, lengths: Tensor) -> Tensor:
        rows, last = torch.arange(steps.size(0), device=steps.device), lengths - 1
        mirrored = reverse(steps, lengths)
        blank = steps.new_zeros(1, steps.size(0), self.width)
        ahead = self.ahead(steps, (blank, blank))[0]
        back = self.back(mirrored, (ahead[rows, last][None], blank))[0]
        for _ in range(self.loops - 1):
            ahead = self.ahead(steps, (back[rows, last][None], blank))[0]
            back = self.back(mirrored, (ahead[rows, last][None], blank))[0]
        return torch.cat([ahead, reverse(back, lengths)], dim=2)


def standardise(states: Tensor) -> Tensor:
    """Centred and of unit length, so that a dot product is Pearson's correlation."""
    return nn.functional.normalize(states - states.mean(-1, keepdim=True), dim=-1)


def refine(atoms: Tensor, real: Tensor, redundant_above: float) -> Tensor:
    """Equation 7, CDRP: the real steps that are not correlated too well with an earlier one."""
    correlations = torch.bmm(atoms, atoms.transpose(1, 2)).tril(-1)
    return real & (correlations.amax(2) <= redundant_above)


def sparsify(atoms: Tensor, refined: Tensor, kept_share: float) -> Tensor:
    """Equation 8: the share of the refined steps that is best correlated with their mean."""
    centre = (atoms * refined[:, :, None]).sum(1)
    likeness = torch.bmm(atoms, centre[:, :, None])[:, :, 0].masked_fill(~refined, -1e9)
    ranks = likeness.argsort(dim=1, descending=True, stable=True).argsort(1)
    return refined & (ranks + 1e-3 < kept_share * refined.sum(1, keepdim=True))
