"""Texts as the columns that a served classifier reads, and the words found in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch

from wenliu.schemas.manifest import Segmenter
from wenliu.tasks.aspect.task import find_clauses
from wenliu.tensors.arrays import Array, bounds
from wenliu.tensors.batching import Windows, cut_evenly, group_by_length, pad
from wenliu.text import normalise, segment
from wenliu.training.networks.layers import Vocabulary

_TEXTS_AT_ONCE = 4096


@dataclass(frozen=True)
class Encoded:
    columns: dict[str, Array]
    lengths: Array  # [texts] in words
    spellings: dict[int, str]  # by the word's hash

    def windows(self, longest: int) -> Windows:
        return cut_evenly(*bounds(self.lengths), longest)

    def batches(self, windows: Windows) -> Iterator[tuple[Array, dict[str, Array]]]:
        """Indices into `windows` with their padded inputs, grouped as the analyzer groups them."""
        for rows in group_by_length(windows.lengths):
            yield rows, pad(self.columns, windows[rows])


def encode(texts: Sequence[str], segmenter: Segmenter, *, with_clauses: bool = False) -> Encoded:
    """The clauses of all the texts are numbered in one sequence, from 1."""
    parts, lengths, spellings, clauses = [], [], dict[int, str](), 0
    for first in range(0, len(texts), _TEXTS_AT_ONCE):
        segmented = segment(normalise(texts[first : first + _TEXTS_AT_ONCE]), segmenter)
        starts, ends = segmented.word_bounds
        words = chain.from_iterable(segmented.word_strings())
        spellings.update(zip(segmented.word_columns["words"].tolist(), words, strict=True))
        parts.append(dict(segmented.word_columns))
        if with_clauses:
            spans, numbers = find_clauses(segmented, np.arange(len(starts)))
            parts[-1]["clauses"] = np.where(numbers, numbers + clauses, 0)
            clauses += len(spans)
        lengths.append(ends - starts)
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return Encoded(columns, np.concatenate(lengths), spellings)


@dataclass(frozen=True)
class Lexicon:
    """The words and pieces that get vectors, commonest first. Entry n is row n + 1 of a table."""

    words: list[str]
    hashes: Array  # [words]
    word_pieces: Array  # [words, PIECES]
    pieces: Array  # [pieces]

    def rows(self, texts: Encoded) -> Array:
        """The table row of each word of the texts."""
        vocabulary = Vocabulary(torch.from_numpy(self.hashes))
        rows: Array = vocabulary(torch.from_numpy(texts.columns["words"])).numpy()
        return rows


def commonest(texts: Encoded, words: int, pieces: int) -> Lexicon:
    hashes, firsts, counts = np.unique(
        texts.columns["words"], return_index=True, return_counts=True
    )
    kept = np.argsort(-counts, kind="stable")[:words]
    of_each_word = texts.columns["pieces"][firsts]
    # Counted once a distinct word, as pieces are there to stand in for the rare ones.
    distinct, uses = np.unique(of_each_word[of_each_word != 0], return_counts=True)
    return Lexicon(
        words=[texts.spellings[word] for word in hashes[kept].tolist()],
        hashes=hashes[kept],
        word_pieces=of_each_word[kept],
        pieces=distinct[np.argsort(-uses, kind="stable")[:pieces]],
    )
