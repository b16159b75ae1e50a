"""The papers' word vectors: learnt with the network, or beforehand from running text."""

from collections.abc import Sequence

import numpy as np
from torch import nn

from wenliu.training.classifiers.embeddings import Channels, fuse
from wenliu.training.classifiers.encoding import Lexicon, commonest
from wenliu.training.classifiers.vectors import Table, WordVectors
from wenliu.training.papers.study import Split

# The papers read whole words. An export needs one piece, which is given no vector.
PIECES = 1


def from_scratch(split: Split, width: int) -> WordVectors:
    """A few words are hidden in training, or the vector of unknown words would never be learnt."""
    texts = split.parts.texts["training"]
    lexicon = commonest(texts, len(texts.spellings), PIECES)
    return WordVectors(lexicon, Table(None, len(lexicon.words), width), None, hidden=0.05)


def fused(channels: Channels, weights: Sequence[float], spread: float = 1) -> WordVectors:
    """Held fixed, and of one scale, so that comparing two compares what they know."""
    vectors = fuse(channels.vectors, weights)
    table = Table.fixed(spread * vectors / vectors.std())
    return WordVectors(channels.lexicon, table, None, hidden=0)


def tuned(fixed: WordVectors, split: Split) -> WordVectors:
    """The same vectors, with a learnt change to that of each word of the training rows."""
    known = fixed.lexicon
    unseen = ~np.isin(known.hashes, split.parts.texts["training"].columns["words"])
    order = np.argsort(unseen, kind="stable")  # a table's first rows are the free ones
    words = [known.words[entry] for entry in order]
    lexicon = Lexicon(words, known.hashes[order], known.word_pieces[order], known.pieces)
    vectors = fixed.words.features[1:][order]
    table = Table(vectors, int(np.sum(~unseen)), vectors.size(1))
    table.projection = nn.Identity()
    return WordVectors(lexicon, table, None, hidden=0)
