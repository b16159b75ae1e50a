"""Candidates to edits of the text as it was sent, in its own script."""

from collections.abc import Iterator
from functools import cache
from math import log

import numpy as np

from wenliu.schemas.messages import Typo, TypoKind
from wenliu.tasks.kind import DECIMALS
from wenliu.tasks.typo.stages import KINDS, Candidates
from wenliu.tasks.typo.traditional import in_traditional, traditional_leaning
from wenliu.text import Normalised

SUGGESTIONS = 3
_WORTH_SUGGESTING = log(0.01)


def edits(text: Normalised, candidates: Candidates) -> Iterator[tuple[int, Typo]]:
    """Each candidate's text and edit, in reading order.

    Of two neighbours that explain one fault, only the likelier is kept, so edits never overlap.
    """
    # One sentence need not show its script; then its text decides. Each is only read once.
    leaning = cache(traditional_leaning)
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
            if (leaning(sentence) or leaning(original)) > 0:
                span = place, place + bool(typed)
                suggestions = [in_traditional(text, *span, each) for each in suggestions]
            fresh = [each for each in dict.fromkeys(suggestions) if each != typed]
            suggestions = fresh[: min(max(worthy, 1), SUGGESTIONS)]
        if not suggestions:
            continue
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
        if place not in kept and all(kind == other == "wrong" for other in beside):
            kept[place] = row, kind
    return [kept[place][0] for place in sorted(kept)]
