"""The papers' word vectors: learnt with the network, or beforehand from running text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from wenliu.training.classifiers.embeddings import fuse
from wenliu.training.classifiers.encoding import Lexicon, commonest
from wenliu.training.classifiers.vectors import Table, WordVectors
from wenliu.training.loop import save_whole
from wenliu.training.papers.study import Split

# The papers read whole words. An export needs one piece, which is given no vector.
PIECES = 1
_ARRAYS = ("hashes", "word_pieces", "pieces")


def from_scratch(split: Split, width: int) -> WordVectors:
    """A few words are hidden in training, or the vector of unknown words would never be learnt."""
    texts = split.exam.texts["training"]
    lexicon = commonest(texts, len(texts.spellings), PIECES)
    return WordVectors(lexicon, Table(None, len(lexicon.words), width), None, hidden=0.05)


@dataclass(frozen=True)
class Pretrained:
    lexicon: Lexicon
    channels: Sequence[Tensor]

    @classmethod
    def kept(cls, file: Path, train: Callable[[], "Pretrained"]) -> "Pretrained":
        if not file.exists():
            trained = train()
            arrays = [torch.from_numpy(getattr(trained.lexicon, name)) for name in _ARRAYS]
            state = {"words": trained.lexicon.words, "arrays": arrays}
            save_whole({**state, "channels": trained.channels}, file)
        saved = torch.load(file)
        lexicon = Lexicon(saved["words"], *(array.numpy() for array in saved["arrays"]))
        return cls(lexicon, saved["channels"])

    def fused(self, weights: Sequence[float]) -> WordVectors:
        """Held fixed, and of one scale, so that comparing two compares what they know."""
        vectors = fuse(self.channels, weights)
        return WordVectors(self.lexicon, Table.fixed(vectors / vectors.std()), None, hidden=0)
