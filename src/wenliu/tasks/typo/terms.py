"""Find a list's terms in a batch, at a cost that does not grow with the list."""

from collections.abc import Iterable

import numpy as np
from ahocorasick import Automaton

from wenliu.tensors.arrays import Array
from wenliu.text import Normalised, normalise


class Terms:
    """Both sides are normalised, so a term matches in either script and width, spaced or not."""

    def __init__(self, terms: Iterable[str]) -> None:
        listed = list(terms)
        self._automaton = Automaton()
        for index, term in enumerate(normalise(listed).strings() if listed else ()):
            _, equals = self._automaton.get(term, (0, ()))
            self._automaton.add_word(term, (len(term), (*equals, index)))
        self._automaton.make_automaton()

    def find(self, text: Normalised) -> list[tuple[int, int, int]]:
        """The start, end and index in the list of every match, overlapping ones too."""
        if not len(self._automaton):
            return []
        return [
            (last + 1 - length, last + 1, index)
            for last, (length, indices) in self._automaton.iter(text.joined())
            for index in indices
        ]

    def reach(self, text: Normalised) -> Array:
        """For each place, the furthest end of the matches that start there or before."""
        starts, ends, _ = np.array(self.find(text), np.int64).reshape(-1, 3).T
        furthest = np.zeros(len(text.characters), np.int64)
        np.maximum.at(furthest, starts, ends)
        return np.maximum.accumulate(furthest)
