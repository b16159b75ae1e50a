"""Candidates to edits of the text as it was sent, in its own script."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from math import log

import numpy as np
from opencc import OpenCC

from wenliu.schemas.messages import Typo, TypoKind
from wenliu.tasks.kind import DECIMALS
from wenliu.tasks.typo.stages import KINDS, Candidates
from wenliu.text import Normalised

SUGGESTIONS = 3
_WORTH_SUGGESTING = log(0.01)
_PHRASE = 3  # the neighbours that tell 头发's 髮 from 发货's 發
_NOT_HAN = re.compile("[^\u4e00-\u9fff]+")


def edits(text: Normalised, candidates: Candidates) -> Iterator[tuple[int, Typo]]:
    """Each candidate's text and edit, in reading order.

    Of two neighbours that explain one fault, only the likelier is kept, so edits never overlap.
    """
    # One sentence need not show its script; then its text decides, and is only read once.
    leaning = lru_cache(maxsize=1)(_traditional_leaning)
    candidates = candidates[np.array(_without_rivals(candidates), np.int64)]
    columns = (candidates.owners, candidates.places, candidates.starts, candidates.ends)
    for row, (owner, place, first, last) in enumerate(zip(*columns, strict=True)):
        original, kind = text.originals[owner], KINDS[candidates.kinds[row]]
        start = int(text.offsets[place])
        end = int(text.offsets[place + (kind == "swapped")]) + (kind != "missing")
        typed = original[start:end]
        if kind == "redundant":
            suggestions = [""]
        elif kind == "swapped":
            suggestions = [typed[-1] + typed[1:-1] + typed[0]]
        else:
            suggestions = [chr(code) for code in candidates.suggestions[row].tolist()]
            worthy = (candidates.confidences[row] >= _WORTH_SUGGESTING).sum()
            sentence = original[text.offsets[first] : text.offsets[last - 1] + 1]
            if (_traditional_leaning(sentence) or leaning(original)) > 0:
                before = _string(text, max(place - _PHRASE, first), place)
                after = _string(text, place + bool(typed), min(place + 1 + _PHRASE, last))
                suggestions = [_to_traditional(before, each, after) for each in suggestions]
            fresh = [each for each in dict.fromkeys(suggestions) if each != typed]
            suggestions = fresh[: min(max(worthy, 1), SUGGESTIONS)]
        probability = round(float(candidates.probabilities[row]), DECIMALS)
        typo = Typo(
            start=start,
            end=end,
            kind=kind,
            text=typed,
            suggestions=suggestions,
            probability=probability,
        )
        yield int(owner), typo


def _without_rivals(candidates: Candidates) -> list[int]:
    """Rows in reading order. Neighbours are rivals unless both are wrong characters."""
    places, kinds = candidates.places.tolist(), candidates.kinds.tolist()
    kept: dict[int, tuple[int, TypoKind]] = {}
    for row in (-candidates.probabilities).argsort(kind="stable").tolist():
        place, kind = places[row], KINDS[kinds[row]]
        beside = [kept[other][1] for other in (place - 1, place + 1) if other in kept]
        if all(kind == other == "wrong" for other in beside):
            kept[place] = row, kind
    return [kept[place][0] for place in sorted(kept)]


def _traditional_leaning(text: str) -> int:
    """Positive if Taiwan's character set holds more of the text than the mainland's does."""
    han = _NOT_HAN.sub("", text)
    return len(han.encode("cp950", "ignore")) - len(han.encode("gb2312", "ignore"))


def _string(text: Normalised, start: int, end: int) -> str:
    return "".join(map(chr, text.characters[start:end].tolist()))


def _to_traditional(before: str, character: str, after: str) -> str:
    return str(_converter().convert(before + character + after)[len(before)])


@cache
def _converter() -> OpenCC:
    return OpenCC("s2tw")
