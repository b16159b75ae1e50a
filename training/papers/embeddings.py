"""GloVe and SSWE with their published settings, for a large corpus and wide vectors.

The shipped recipes make do with the few quick passes of `classifiers.embeddings`.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from wenliu.tensors.arrays import Array
from wenliu.training.classifiers.embeddings import (
    Corpus,
    Examples,
    Glove,
    Sswe,
    cooccurrences,
    in_batches,
    trigram_examples,
)
from wenliu.training.loop import DEVICE, Schedule, fit

Model = TypeVar("Model", Glove, Sswe)

GLOVE_WINDOW, GLOVE_EPOCHS = 10, 50
FULL_WEIGHT_FROM = 10  # x_max. The paper's 100 is for billions of words, and this for millions.
SSWE_WIDTH, SSWE_EPOCHS = 50, 5


def glove(corpus: Corpus, width: int, checkpoint: Path | None = None) -> Tensor:
    """A pair's weight is its chance of being drawn: the same loss on average, from fewer pairs."""
    counts = cooccurrences(corpus, GLOVE_WINDOW)
    weights = np.minimum(counts.data / FULL_WEIGHT_FROM, 1) ** 0.75
    torch.manual_seed(0)
    model = _sparse(Glove(corpus.entries, width), within=0.5 / width)
    _fit(
        model,
        lambda *pairs: model.squared_errors(*pairs).sum() / 2,
        lambda drawn: [counts.row[drawn], counts.col[drawn], counts.data[drawn]],
        weights,
        GLOVE_EPOCHS,
        checkpoint,
    )
    return model.vectors()


def sswe(corpus: Corpus, polarities: Array, width: int, checkpoint: Path | None = None) -> Tensor:
    """`polarities` has 1 or -1 for each labelled training text, and 0 for any other.

    Its 20 hidden units, at three places, can teach a word only 60 directions, and the others would
    keep their random start. So it trains at the published width, and is then rotated into ours.
    """
    examples, count = trigram_examples(corpus, polarities)
    narrow = min(width, SSWE_WIDTH)
    torch.manual_seed(0)
    rotation = nn.init.orthogonal_(torch.empty(narrow, width))
    model = _sparse(Sswe(corpus.entries, narrow), within=0.01)
    _fit(
        model,
        lambda *trigrams: model(*trigrams) * len(trigrams[0]),
        examples,
        np.ones(count, np.float32),
        SSWE_EPOCHS,
        checkpoint,
    )
    return model.words.weight.detach()[1:] @ rotation


def _sparse(model: Model, within: float) -> Model:
    """A step then changes only the words that it read, and they start near zero."""
    for table in model.children():
        if isinstance(table, nn.Embedding):
            table.sparse = True
            nn.init.uniform_(table.weight, -within, within)
    return model


def _fit(
    model: nn.Module,
    summed_loss: Callable[..., Tensor],
    examples: Examples,
    chances: Array,
    epochs: int,
    checkpoint: Path | None,
) -> None:
    """AdaGrad, as in both papers. An epoch draws each example with its chance."""

    def batches(epoch: int, random: np.random.Generator) -> list[Array]:
        drawn = np.flatnonzero(random.random(len(chances), np.float32) < chances)
        return in_batches(random.permutation(drawn))

    def loss(drawn: Array) -> Tensor:
        return summed_loss(*(torch.from_numpy(part).to(DEVICE) for part in examples(drawn)))

    sample = batches(0, np.random.default_rng(0))[:16]
    schedule = Schedule(epochs, 0.05, "adagrad", clip=None, anneal=False)
    with torch.sparse.check_sparse_tensor_invariants(False):
        fit(
            model,
            batches,
            loss,
            lambda: -sum(float(loss(drawn)) for drawn in sample) / sum(map(len, sample)),
            schedule,
            name=type(model).__name__,
            checkpoint=checkpoint,
        )
