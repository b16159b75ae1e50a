"""Train a network that gives the aspects of each clause."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from wenliu.schemas.manifest import AspectManifest
from wenliu.tasks.aspect.task import STATES
from wenliu.tensors.arrays import Array, Tensors
from wenliu.tensors.batching import group_by_length, pad
from wenliu.training.classifiers.encoding import encode
from wenliu.training.classifiers.packing import end_to_end, gathered, groups
from wenliu.training.classifiers.vectors import WordVectors
from wenliu.training.export import Served
from wenliu.training.loop import Schedule, fit, shuffled_batches, to_tensors
from wenliu.training.networks.layers import real_steps
from wenliu.training.networks.sentiment import ClauseNetwork, SentimentSettings

OUTPUTS = ("clauses", "logits")
_THRESHOLDS = (0.5, 0.45, 0.55, 0.4, 0.6, 0.35)  # a tie goes to the earlier


@dataclass(frozen=True)
class ClauseDataset:
    texts: Sequence[str]
    targets: Sequence[Array]  # for each text, [clauses, aspects, STATES] probabilities
    repeats: float = 1.0


class AspectModel(Served):
    def __init__(self, manifest: AspectManifest, vectors: nn.Module, network: nn.Module) -> None:
        super().__init__(manifest)
        self.vectors, self.network = vectors, network

    def forward(
        self, words: Tensor, pieces: Tensor, tags: Tensor, clauses: Tensor, lengths: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The number of each clause that was read, and its [aspects * STATES] logits."""
        numbers, logits = self.network(self.vectors(words, pieces), clauses, lengths.clamp(min=1))
        return self.manifest, numbers, logits


class PackedAspectModel(AspectModel):
    """The same for packed texts, which it pads in groups of like length."""

    def forward(
        self, words: Tensor, pieces: Tensor, tags: Tensor, clauses: Tensor, lengths: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        lengths = lengths.clamp(min=1)
        words, pieces, clauses = [end_to_end(each, lengths) for each in (words, pieces, clauses)]
        vectors, numbers, logits = self.vectors(words[None], pieces[None])[0], [], []
        for _, places, own in groups(lengths):
            padded = gathered(clauses, places) * real_steps(own, places.size(1))
            found = self.network(gathered(vectors, places), padded, own.clamp(min=1))
            numbers.append(found[0])
            logits.append(found[1])
        return self.manifest, torch.cat(numbers), torch.cat(logits)


class _Clauses:
    """Data sets, encoded once."""

    def __init__(self, manifest: AspectManifest, datasets: Sequence[ClauseDataset]) -> None:
        texts = [text for dataset in datasets for text in dataset.texts]
        targets = [each for dataset in datasets for each in dataset.targets]
        self._encoded = encode(texts, manifest.segmenter, with_clauses=True)
        self._targets = torch.from_numpy(np.concatenate(targets))
        self.windows = self._encoded.windows(manifest.window)
        repeats = np.concatenate([np.full(len(each.texts), each.repeats) for each in datasets])
        self.repeats = repeats[self.windows.owners]

    def inputs(self, rows: Array) -> Tensors:
        return pad(self._encoded.columns, self.windows[rows])

    def read(self, model: AspectModel, rows: Array) -> tuple[Tensor, Tensor]:
        """The logits and the targets of the clauses in these windows."""
        _, numbers, logits = (part.cpu() for part in model(**to_tensors(self.inputs(rows), model)))
        targets = self._targets[numbers[numbers > 0] - 1]
        return logits[numbers > 0].view(targets.shape), targets

    @torch.no_grad()
    def f1(self, model: AspectModel, threshold: float) -> float:
        """Micro F1, where the clause, the aspect and the sentiment must all be right."""
        batches = [self.read(model, rows) for rows in group_by_length(self.windows.lengths)]
        logits, targets = map(torch.cat, zip(*batches, strict=True))
        found, wanted = 1 - logits.softmax(2)[:, :, 0] > threshold, targets.argmax(2)
        right = found & (logits[:, :, 1:].argmax(2) + 1 == wanted)
        return float(2 * right.sum() / (found.sum() + (wanted > 0).sum()))


def train_aspects(
    manifest: AspectManifest,
    vectors: WordVectors,
    settings: SentimentSettings,
    training: Sequence[ClauseDataset],
    validation: Sequence[ClauseDataset],
    schedule: Schedule,
    checkpoint: Path | None = None,
) -> tuple[AspectModel, Tensors]:
    """The model as served, with the threshold that does best on validation, and a sample input."""
    network = ClauseNetwork(settings, len(manifest.aspects) * STATES)
    model = AspectModel(manifest, vectors, network)
    texts, held_out = _Clauses(manifest, training), [_Clauses(manifest, [v]) for v in validation]

    def loss(rows: Array) -> Tensor:
        logits, targets = texts.read(model, rows)
        # Not a mean, so that a clause counts the same in a long text as in a short one.
        return -(logits.log_softmax(2) * targets).sum() / 256

    def score(threshold: float = 0.5) -> float:
        return float(np.mean([each.f1(model, threshold) for each in held_out]))

    def batches(_: int, random: np.random.Generator) -> list[Array]:
        return shuffled_batches(texts.windows.lengths, 2048, random, texts.repeats)

    fit(model, batches, loss, score, schedule, name=manifest.model_name, checkpoint=checkpoint)
    served = {"threshold": max(_THRESHOLDS, key=score), "packed": True, "reads_tags": False}
    sample = held_out[0].inputs(next(group_by_length(held_out[0].windows.lengths)))
    return PackedAspectModel(manifest.model_copy(update=served), vectors.folded(), network), sample
