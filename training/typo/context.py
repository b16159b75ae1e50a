"""The paper's CNN and BiGRU as a cloze model: what belongs here, given all that stands around it?

It never sees the place that it judges, so every character of clean text is a training example, and
one pass over a sentence serves all of its places.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional

from wenliu.tensors.arrays import Array, Tensors, bounds
from wenliu.tensors.batching import cut_evenly, pad
from wenliu.training.loop import mixed_precision
from wenliu.training.networks.layers import real_steps
from wenliu.training.networks.typo import ConvolutionalRecurrent, TypoSettings
from wenliu.training.typo.alphabet import EDGE, FIRST_HAN, Alphabet

# With a second layer, each direction would see the judged place through the other.
SETTINGS = TypoSettings(embedding=96, filters=64, pooling=1, hidden=96, layers=1, dropout=0.0)
# The convolutions look two characters ahead, so a side's state is taken two steps early.
REACH = 2
MARGIN = REACH + 1
NOTHING = EDGE  # what belongs between two characters that are rightly adjacent

BATCH_CHARACTERS = 4096
LONGEST = 48
RIVALS = 6
SHARED_RIVALS = 96
GAP_SHARE = 0.06


class Encoded(NamedTuple):
    """Rows laid end to end, each between `MARGIN` places of zeros."""

    vectors: Tensor
    ahead: Tensor
    back: Tensor


class ContextModel(nn.Module):
    def __init__(
        self,
        characters: int,
        settings: TypoSettings = SETTINGS,
        hidden: int = 320,
        width: int = 128,
    ) -> None:
        super().__init__()
        self.reach, self.margin = REACH, MARGIN
        self.inputs = nn.Embedding(characters, settings.embedding)
        self.encoder = ConvolutionalRecurrent(settings)
        sides = self.encoder.outputs + 4 * settings.embedding
        self.head = nn.Sequential(nn.Linear(sides, hidden), nn.GELU(), nn.Linear(hidden, width - 1))
        self.outputs = nn.Embedding(characters, width)  # the last column is a bias

    def forward(self, ids: Tensor, lengths: Tensor) -> Encoded:
        real = real_steps(lengths, ids.size(1)).unsqueeze(2)
        vectors = self.inputs(ids) * real
        states = self.encoder(vectors, lengths) * real
        margins = [0, 0, self.margin, self.margin]
        ahead, back = functional.pad(states, margins).flatten(0, 1).chunk(2, dim=1)
        return Encoded(functional.pad(vectors, margins).flatten(0, 1), ahead, back)

    @torch.no_grad()
    def start_from(self, vectors: Tensor, alphabet: Alphabet) -> None:
        """Begin with pretrained vectors [characters, width - 1], and the characters' frequency."""
        self.inputs.weight.mul_(0.05).add_(vectors[:, : self.inputs.embedding_dim], alpha=0.5)
        self.outputs.weight.mul_(0.02)[:, :-1].add_(vectors, alpha=0.15)
        frequency = torch.from_numpy(np.log(alphabet.counts / alphabet.counts.mean()))
        self.outputs.weight[:, -1] = (0.6 * frequency).clamp(min=-5)

    def query(self, encoded: Encoded, before: Tensor, after: Tensor) -> Tensor:
        """[N, width] for the stretches between these places. Its product with a character's
        `outputs` is that character's logit.
        """
        beside = torch.stack([before - 1, before, after, after + 1], dim=1)
        sides = [
            encoded.ahead.index_select(0, before - self.reach),
            encoded.back.index_select(0, after + self.reach),
            encoded.vectors.index_select(0, beside.flatten()).view(-1, 4 * encoded.vectors.size(1)),
        ]
        return functional.pad(self.head(torch.cat(sides, dim=1)), (0, 1), value=1.0)


class ClozeLoss(nn.Module):
    """Tells each character from those that it is confused with, and from common ones."""

    rivals: Tensor
    confusability: Tensor
    commonness: Tensor
    particles: Tensor

    def __init__(self, model: ContextModel, alphabet: Alphabet, confusions: csr_array) -> None:
        super().__init__()
        self.model = model
        weights = torch.from_numpy((confusions + confusions.T).power(0.6).astype("f").toarray())
        weights[:, NOTHING] = 1e-3  # for the marks, which nothing is confused with
        self.register_buffer("rivals", weights.multinomial(512, replacement=True), False)
        self.register_buffer("confusability", weights.sum(1).log(), False)
        commonness = torch.from_numpy(alphabet.counts**0.75).float()
        commonness[NOTHING] = commonness.sum() / 30
        self.register_buffer("commonness", commonness / commonness.sum(), False)
        particles = torch.from_numpy(np.isin(np.arange(len(alphabet)), alphabet.ids("的地得")))
        self.register_buffer("particles", particles, False)

    def forward(self, ids: Tensor, lengths: Tensor, proofread: Tensor) -> Tensor:
        rows, columns = torch.nonzero(real_steps(lengths, ids.size(1)), as_tuple=True)
        places = rows * (ids.size(1) + 2 * MARGIN) + columns + MARGIN
        gap = torch.rand(len(places), device=ids.device) < GAP_SHARE
        meant = ids[rows, columns].masked_fill(gap, NOTHING)
        with mixed_precision():
            queries = self.model.query(self.model(ids, lengths), places - 1, places + ~gap).float()

        draws = torch.randint(self.rivals.size(1), (len(meant), RIVALS), device=ids.device)
        listed = torch.cat([meant[:, None], self.rivals[meant[:, None], draws]], dim=1)
        logits = (self.model.outputs(listed) * queries[:, None]).sum(2)
        # Less the log of how often each is drawn, so that the logits stay log probabilities.
        fair = logits - self.confusability[listed]
        counted = (listed[:, 1:] >= FIRST_HAN) & (meant >= FIRST_HAN)[:, None]
        # Most people write 的 for all three, so only proofread text can teach them.
        careless = (self.particles[meant] & ~proofread[rows])[:, None]
        counted &= ~(careless & self.particles[listed[:, 1:]])
        confused = (functional.softplus(fair[:, 1:] - fair[:, :1]) * counted).sum() / RIVALS

        shared = self.commonness.multinomial(SHARED_RIVALS, replacement=True)
        common = queries @ self.model.outputs(shared).t() - self.commonness[shared].log()
        same = (shared == meant[:, None]) | (careless & self.particles[shared])
        own = logits[:, :1] - self.commonness[meant, None].log()
        choices = torch.cat([own, common.masked_fill(same, -1e4)], dim=1)
        return (confused - 0.08 * choices.log_softmax(1)[:, 0].sum()) / BATCH_CHARACTERS


def cloze_batches(
    alphabet: Alphabet, sentences: Sequence[str], proofread: Array, random: np.random.Generator
) -> Iterator[Tensors]:
    """Shuffled batches of like length, of normalised sentences."""
    windows = cut_evenly(*bounds(np.array(list(map(len, sentences)))), LONGEST)
    ids = alphabet.ids("".join(sentences)).astype(np.int64)
    order = random.permutation(len(windows))
    order = order[np.argsort(windows.lengths[order], kind="stable")]
    numbers = np.cumsum(windows.lengths[order]) // BATCH_CHARACTERS
    groups = np.split(order, np.flatnonzero(np.diff(numbers)) + 1)
    for group in random.permutation(len(groups)):
        chosen = windows[groups[group]]
        yield {**pad({"ids": ids}, chosen), "proofread": proofread[chosen.owners]}
