"""A classifier as Triton runs it.

Each scorer maps the inputs to [rows, classes + 1] logits. The last is the gate: the log odds that
the task does not apply.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from wenliu.schemas.manifest import ClassifierManifest
from wenliu.training.classifiers.packing import end_to_end, gathered, groups, places_of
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


class Grouped(Scorer):
    """The same for packed texts, which it pads in groups of like length."""

    def forward(self, words: Tensor, pieces: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        words, pieces = end_to_end(words, lengths), end_to_end(pieces, lengths)
        vectors, tags = self.vectors(words[None], pieces[None])[0], end_to_end(tags, lengths)
        texts, logits = [], []
        for group in groups(lengths):
            padded = gathered(vectors, group.places), gathered(tags, group.places)
            texts.append(group.texts)
            logits.append(self.network(*padded, group.lengths.clamp(min=1))[: len(group.texts)])
        return torch.cat(logits).index_select(0, torch.cat(texts).argsort())


class Ensemble(nn.Module):
    """A weighted sum of scorers."""

    def __init__(self, scorers: Sequence[nn.Module], outputs: int) -> None:
        super().__init__()
        self.scorers = nn.ModuleList(scorers)
        # Each scorer's weights on a short row and on a long one.
        self.weights = nn.Parameter(torch.ones(len(scorers), 2, outputs), requires_grad=False)

    def forward(self, words: Tensor, pieces: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        parts = [scorer(words, pieces, tags, lengths) for scorer in self.scorers]
        return (torch.stack(parts) * (length_shares(lengths) @ self.weights)).sum(0)


class Cascade(nn.Module):
    """Scorers from cheap to dear. A text goes on to the next only while its answer is unsure."""

    weights: Tensor
    biases: Tensor

    def __init__(self, stages: Sequence["Stage"]) -> None:
        super().__init__()
        self.scorers = nn.ModuleList(stage.scorer for stage in stages)
        self.exits = [stage.exit_above for stage in stages]
        unread = [(0, 0, 0, 0, 0, len(stages) - len(stage.weights)) for stage in stages]
        weights = map(nn.functional.pad, (stage.weights for stage in stages), unread)
        # [scorers, 2, stages * outputs]: what each scorer adds to the answer of each stage.
        self.register_buffer("weights", torch.cat(list(weights), dim=2))
        self.register_buffer("biases", torch.cat([stage.bias for stage in stages], dim=1))

    def forward(self, words: Tensor, pieces: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        rows, shares = torch.arange(len(lengths), device=lengths.device), length_shares(lengths)
        sums = (shares @ self.biases).unflatten(1, [len(self.exits), -1])
        logits, undecided = torch.zeros_like(sums[:, 0]), torch.ones_like(shares[:, :1])
        for stage, scorer in enumerate(self.scorers):
            if len(rows) > 0:
                weights = (shares @ self.weights[stage]).view_as(sums)
                sums = sums.addcmul_(scorer(words, pieces, tags, lengths)[:, None], weights)
                passed_on = undecided * doubt(sums[:, stage], self.exits[stage])
                logits.index_add_(0, rows, (undecided - passed_on) * sums[:, stage])
                kept = passed_on[:, 0].nonzero()[:, 0]
                undecided = passed_on
                if len(kept) == 0:
                    rows = kept
                elif len(kept) < len(rows):
                    places = places_of(kept, lengths)
                    words, pieces, tags = [
                        end_to_end(column, lengths).index_select(0, places)[None]
                        for column in (words, pieces, tags)
                    ]
                    rows, shares, sums, undecided, lengths = [
                        each.index_select(0, kept)
                        for each in (rows, shares, sums, undecided, lengths)
                    ]
        return logits


class Stage(NamedTuple):
    scorer: nn.Module
    weights: Tensor  # [scorers so far, 2, outputs], as an `Ensemble`'s
    bias: Tensor  # [2, outputs], on a short row and on a long one
    exit_above: float = -math.inf  # a margin. The last stage answers every text


def doubt(logits: Tensor, exit_above: float) -> Tensor:
    """[rows, 1]: 0 above the margin, and 1 well below it.

    A step between the two would let batch-mates, by a rounding error, choose a text's stage.
    """
    if math.isinf(exit_above):
        return torch.full_like(logits[:, :1], float(exit_above > 0))
    return ((exit_above - margins(logits)) * 100).clamp_(0, 1)[:, None]


def margins(logits: Tensor) -> Tensor:
    """How far each row is from another answer, in log odds, be that another class or a skip."""
    gate = logits[:, -1]
    return torch.maximum(gate, torch.minimum(-gate, logits[:, :-1].softmax(1).amax(1).logit()))


def length_shares(lengths: Tensor) -> Tensor:
    """[rows, 2]: how far each row counts as short, and as long."""
    long = lengths / (lengths + 64)
    return torch.stack([1 - long, long], dim=1)


class Classifier(Served):
    def __init__(self, manifest: ClassifierManifest, scorer: nn.Module) -> None:
        super().__init__(manifest)
        self.scorer = scorer

    def forward(
        self, words: Tensor, pieces: Tensor, tags: Tensor, lengths: Tensor
    ) -> tuple[Tensor, Tensor]:
        return self.manifest, self.scorer(words, pieces, tags, lengths.clamp(min=1))
