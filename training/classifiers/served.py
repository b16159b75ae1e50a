"""A classifier as Triton runs it."""

import torch
from torch import Tensor, nn

from wenliu.schemas.manifest import ClassifierManifest
from wenliu.training.classifiers.ngrams import Ngrams
from wenliu.training.export import Served

OUTPUTS = ("logits",)


class Scorer(nn.Module):
    """Inputs to [rows, classes + 1] logits; the last is the log-odds that the task does not apply.

    `blend` calibrates: it weighs the network and the n-grams, on a short row and on a long one.
    """

    def __init__(self, vectors: nn.Module, network: nn.Module, ngrams: Ngrams | None = None):
        super().__init__()
        self.vectors, self.network, self.ngrams = vectors, network, ngrams
        self.blend = nn.Parameter(torch.ones(2, 2), requires_grad=False)

    def forward(self, words: Tensor, pieces: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        lengths = lengths.clamp(min=1)
        logits: Tensor = self.network(self.vectors(words, pieces), tags, lengths)
        if self.ngrams is None:
            classes = logits[:, :-1] * self.blend[0, 0]
        else:
            weights = torch.lerp(self.blend[0], self.blend[1], (lengths / (lengths + 64))[:, None])
            linear = self.ngrams(words, pieces, lengths)
            classes = logits[:, :-1] * weights[:, :1] + linear * weights[:, 1:]
        return torch.cat([classes, logits[:, -1:]], dim=1)


class Classifier(Served):
    def __init__(self, manifest: ClassifierManifest, scorer: Scorer) -> None:
        super().__init__(manifest)
        self.scorer = scorer

    def forward(
        self, words: Tensor, pieces: Tensor, tags: Tensor, lengths: Tensor
    ) -> tuple[Tensor, Tensor]:
        return self.manifest, self.scorer(words, pieces, tags, lengths)
