"""Sentences with their errors marked, from corrected pairs or made up on the fly."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from itertools import accumulate
from random import Random
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from wenliu.training.typo.alphabet import FIRST_HAN, Alphabet, is_han


class Kind(IntEnum):
    """A character's label. MISSING marks the one after the gap, SWAPPED the first of the two."""

    WRONG = 1
    REDUNDANT = 2
    MISSING = 3
    SWAPPED = 4


class Mark(NamedTuple):
    place: int
    kind: Kind
    intended: str = ""


class Marked(NamedTuple):
    text: str
    marks: tuple[Mark, ...] = ()

    def corrected(self) -> str:
        characters = list(self.text)
        for at, kind, intended in reversed(self.marks):
            if kind is Kind.SWAPPED:
                characters[at : at + 2] = characters[at + 1], characters[at]
            else:
                characters[at : at + (kind is not Kind.MISSING)] = intended
        return "".join(characters)


SHARES = {Kind.WRONG: 0.77, Kind.REDUNDANT: 0.08, Kind.MISSING: 0.1, Kind.SWAPPED: 0.05}
WHOLE_WORD_SHARE = 0.3
MISSPELT_SHARE = 0.08
RAREST_WORD = 1e-7
PARTICLES = "的的的了了是在一不有和也就都"

_CLAUSE = re.compile(r"[^,。!?;:]+[,。!?;:]*")
_NO_PAUSES = str.maketrans("", "", ",。!?;:、")

Choices = tuple[list[str], list[float]]  # options and their cumulative weights


def mark_pair(text: str, corrected: str) -> Marked:
    """Mark the wrong characters of a text, given a correction of the same length."""
    pairs = enumerate(zip(text, corrected, strict=True))
    return Marked(
        text, tuple(Mark(at, Kind.WRONG, meant) for at, (typed, meant) in pairs if typed != meant)
    )


def restyle(text: str, dice: Random) -> str:
    """Now and then, write a sentence as chat does, or as Taiwan does."""
    if dice.random() < 0.25 and (clauses := _CLAUSE.findall(text)):
        first = dice.randrange(len(clauses))
        text = "".join(clauses[first : first + dice.randint(1, 2)])
    style = dice.random()
    if style < 0.08:
        text = text.translate(_NO_PAUSES)
    elif style < 0.3:
        text = text.rstrip(",。!?;:")
    return text.replace("着", "著") if dice.random() < 0.2 else text


class Typist:
    """Makes the mistakes of a person at a pinyin input method."""

    def __init__(
        self,
        alphabet: Alphabet,
        confusions: csr_array,
        homophones: Iterable[Sequence[tuple[str, float]]] = (),
        misspellings: Iterable[tuple[str, str]] = (),
    ) -> None:
        """`homophones` are groups of two-character words, each with its probability."""
        self._slips: dict[str, Choices] = {}
        self._proneness: dict[str, float] = defaultdict(float)
        rates = confusions.sum(axis=1) / alphabet.counts
        for at in FIRST_HAN + np.flatnonzero(rates[FIRST_HAN:]):
            row = slice(confusions.indptr[at], confusions.indptr[at + 1])
            typed = [alphabet.characters[other] for other in confusions.indices[row]]
            self._slips[alphabet.characters[at]] = typed, np.cumsum(confusions.data[row]).tolist()
            # Flattened, as the real errors are a small and narrow sample.
            self._proneness[alphabet.characters[at]] = min(rates[at], 1e-3) ** 0.7
        groups = [{word: p for word, p in group if p > RAREST_WORD} for group in homophones]
        self._words = {word for group in groups for word in group}
        self._homophones = _homophones(groups)
        self._misspelt = defaultdict(list)
        for wrong, right in misspellings:
            self._misspelt[right].append(wrong)

    def mistype(
        self, text: str, errors: int, random: Random, shares: Mapping[Kind, float] = SHARES
    ) -> Marked:
        """Put up to `errors` errors in the Han characters of a text."""
        proneness = [self._proneness[character] for character in text] if errors else []
        if not any(proneness):
            return Marked(text)
        if shares is SHARES and random.random() < MISSPELT_SHARE:
            return self._misspell(text, random)
        places = range(len(text))
        words = [at for at in places if text[at : at + 2] in self._homophones]
        planned = {}
        for kind in random.choices(list(shares), list(shares.values()), k=errors):
            if kind is Kind.WRONG and words and random.random() < WHOLE_WORD_SHARE:
                at = random.choice(words)
                word = text[at : at + 2]
                planned[at] = mark_pair(_choose(self._homophones[word], random), word)
            else:
                weights = proneness if kind is Kind.WRONG else list(map(bool, proneness))
                (at,) = random.choices(places, weights)
                planned[at] = self._slip(text[at - 1 : at], text[at : at + 2], kind, random)

        typed, done = "", 0
        marks: list[Mark] = []
        for at, piece in sorted(planned.items()):
            if at >= done:
                typed += text[done:at]
                marks += [mark._replace(place=len(typed) + mark.place) for mark in piece.marks]
                typed += piece.text
                done = at + 2
        return Marked(typed + text[done:], tuple(marks))

    def _misspell(self, text: str, random: Random) -> Marked:
        """Make one of the well-known mistakes, if the text gives occasion for any."""
        spans = [(at, at + size) for size in (2, 3, 4) for at in range(len(text) - size + 1)]
        if not (
            spans := [(start, end) for start, end in spans if text[start:end] in self._misspelt]
        ):
            return Marked(text)
        # Idioms are far rarer than words, but more often misspelt.
        ((start, end),) = random.choices(spans, [(end - start) ** 3 for start, end in spans])
        wrong = random.choice(self._misspelt[text[start:end]])
        return mark_pair(text[:start] + wrong + text[end:], text)

    def _slip(self, before: str, pair: str, kind: Kind, random: Random) -> Marked:
        """Mistype the start of two characters, or of the last one of a text."""
        first, second = pair[0], pair[1:]
        slips = [_choose(self._slips[first], random) for _ in range(3)]
        if kind is Kind.WRONG:
            # An input method offers words, so a slip that makes one is the likelier.
            wordlike = (s for s in slips if before + s in self._words or s + second in self._words)
            return mark_pair(next(wordlike, slips[0]) + second, pair)
        if kind is Kind.REDUNDANT:
            extra = random.choice([first, first, first, slips[0], random.choice(PARTICLES)])
            return Marked(first + extra + second, (Mark(1, kind),))
        if kind is Kind.MISSING and second:
            return Marked(second, (Mark(0, kind, first),))
        if kind is Kind.SWAPPED and second and is_han(second) and first != second:
            return Marked(second + first, (Mark(0, kind),))
        return Marked(pair)


def _choose(choices: Choices, random: Random) -> str:
    return random.choices(choices[0], cum_weights=choices[1])[0]


def _homophones(groups: Iterable[Mapping[str, float]]) -> dict[str, Choices]:
    """For each word, the others that an input method offers for the same keys."""
    homophones = {}
    for group in groups:
        for word in group:
            if others := [other for other in group if other != word]:
                # A word that is half right is the one that its writer overlooks.
                weights = (group[o] ** 0.7 * (1 if set(o) & set(word) else 0.3) for o in others)
                homophones[word] = others, list(accumulate(weights))
    return homophones
