"""A classifier as Triton runs it.

Each scorer maps the inputs to [rows, classes + 1] logits. The last is the gate: the log odds that
the task does not apply.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from wenliu.schemas.manifest import ClassifierManifest
from wenliu.training.export import Served

OUTPUTS = ("logits",)


class Scorer(nn.Module):
    """A network on word vectors."""

    def __init__(self, vectors: nn.Module, network: nn.Module) -> None:
        super().__init__()
        self.vectors, self.network = vectors, network

    def forward(self, words: Tensor, pieces: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        logits: Tensor = self.network(self.vectors(words, pieces), tags, lengths.clamp(min=1))
        return logits


class Ensemble(nn.Module):
    """A weighted sum of scorers. Where the first is sure of a row, the others are not run."""

    def __init__(self, scorers: Sequence[nn.Module], outputs: int) -> None:
        super().__init__()
        self.first, self.others = scorers[0], nn.ModuleList(scorers[1:])
        self.exit_above = math.inf  # the margin, in log odds, at which the first is sure
        self.alone = nn.Parameter(torch.ones(outputs), requires_grad=False)  # its weights then
        self.long_bias = 0.0  # added to the gate of a long row, which seldom says nothing
        # Each scorer's weights on a short row and on a long one.
        self.weights = nn.Parameter(torch.ones(len(scorers), 2, outputs), requires_grad=False)

    def forward(self, words: Tensor, pieces: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        first, shares = self.first(words, pieces, tags, lengths), length_shares(lengths)
        bias = nn.functional.pad(self.long_bias * shares[:, 1:], [first.size(1) - 1, 0])
        logits: Tensor = first * self.alone + bias
        rows = (margins(logits) <= self.exit_above).nonzero()[:, 0]
        if rows.numel() == 0:
            return logits
        lengths = lengths[rows]
        width = max(int(lengths.max()), 1)
        words, pieces, tags = words[rows, :width], pieces[rows, :width], tags[rows, :width]
        parts = [first[rows]]
        for scorer in self.others:
            parts.append(scorer(words, pieces, tags, lengths))
        weights = torch.einsum("rl,slo->sro", shares[rows], self.weights)
        return logits.index_copy_(0, rows, (torch.stack(parts) * weights).sum(0) + bias[rows])


def margins(logits: Tensor) -> Tensor:
    """How far each row is from another answer, whether that is another class or a skip."""
    best = logits[:, :-1].topk(2)[0]
    return torch.maximum(logits[:, -1], torch.minimum(-logits[:, -1], best[:, 0] - best[:, 1]))


def length_shares(lengths: Tensor) -> Tensor:
    """[rows, 2]: how far each row counts as short, and as long."""
    long = lengths / (lengths + 64)
    return torch.stack([1 - long, long], dim=1)


class Classifier(Served):
    def __init__(self, manifest: ClassifierManifest, scorer: Ensemble) -> None:
        super().__init__(manifest)
        self.scorer = scorer

    def forward(
        self, words: Tensor, pieces: Tensor, tags: Tensor, lengths: Tensor
    ) -> tuple[Tensor, Tensor]:
        return self.manifest, self.scorer(words, pieces, tags, lengths)
