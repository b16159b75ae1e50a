"""The papers' word vectors: learnt with the network, or beforehand from running text."""

from collections.abc import Sequence

from wenliu.training.classifiers.embeddings import Channels, fuse
from wenliu.training.classifiers.encoding import commonest
from wenliu.training.classifiers.vectors import Table, WordVectors
from wenliu.training.papers.study import Split

# The papers read whole words. An export needs one piece, which is given no vector.
PIECES = 1


def from_scratch(split: Split, width: int) -> WordVectors:
    """A few words are hidden in training, or the vector of unknown words would never be learnt."""
    texts = split.parts.texts["training"]
    lexicon = commonest(texts, len(texts.spellings), PIECES)
    return WordVectors(lexicon, Table(None, len(lexicon.words), width), None, hidden=0.05)


def fused(channels: Channels, weights: Sequence[float]) -> WordVectors:
    """Held fixed, and of one scale, so that comparing two compares what they know."""
    vectors = fuse(channels.vectors, weights)
    return WordVectors(channels.lexicon, Table.fixed(vectors / vectors.std()), None, hidden=0)
