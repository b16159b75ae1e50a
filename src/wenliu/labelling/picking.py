"""Choose the texts whose labels would teach a classifier most.

The first are random. After that a linear model shortlists the texts between whose two best labels
it can least decide, and a varied few of those are taken: filtered active submodular selection, by
Wei, Iyer and Bilmes (2015).
"""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from more_itertools import chunked
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from wenliu.tensors.arrays import Array

_ROUNDS, _LEAST_ROUND = 10, 10
_RANDOM_ROUNDS = 2
_SHORTLIST = 3  # candidates for each text that is taken
_COMPARED = 600  # candidates at a time, which keeps the cost linear
_READ = 1000  # characters of a text


class Picker:
    def __init__(self, texts: Sequence[str], budget: int) -> None:
        self._texts, self._rows = texts, {text: row for row, text in enumerate(texts)}
        self._round = max(-(-budget // _ROUNDS), _LEAST_ROUND)
        vectoriser = TfidfVectorizer(
            analyzer="char", ngram_range=(1, 2), sublinear_tf=True, dtype=np.float32
        )
        self._features = vectoriser.fit_transform(text[:_READ] for text in texts)

    def pick(self, waiting: Sequence[str], labels: Mapping[str, str], most: int) -> list[str]:
        """One round of the `waiting` texts, which are in random order."""
        count = min(self._round, most)
        if len(labels) < _RANDOM_ROUNDS * self._round or len(set(labels.values())) < 2:
            return list(waiting[:count])
        rows = np.array([self._rows[text] for text in waiting])
        shortlist = rows[self._margins(rows, labels).argsort(kind="stable")[: _SHORTLIST * count]]
        varied = (row for part in chunked(shortlist, _COMPARED) for row in self._varied(part))
        return [self._texts[row] for row in varied]

    def _margins(self, rows: Array, labels: Mapping[str, str]) -> Array:
        known = self._features[[self._rows[text] for text in labels]]
        with warnings.catch_warnings(action="ignore"):  # of many labels among few texts
            model = LinearSVC(random_state=0).fit(known, list(labels.values()))
        scores: Array = model.decision_function(self._features[rows])
        if scores.ndim == 1:
            return np.abs(scores)
        scores.partition(-2, axis=1)
        margins: Array = scores[:, -1] - scores[:, -2]
        return margins

    def _varied(self, rows: list[int]) -> list[int]:
        """Greedy facility location: each is the one most like the texts not yet stood for."""
        similarity = (self._features[rows] @ self._features[rows].T).toarray()
        covered, taken = np.zeros(len(rows), np.float32), list[int]()
        while _SHORTLIST * len(taken) < len(rows):
            gains = (similarity - covered).clip(min=0).sum(axis=1)
            gains[taken] = -1
            taken.append(int(gains.argmax()))
            covered = np.maximum(covered, similarity[taken[-1]])
        return [rows[index] for index in taken]
