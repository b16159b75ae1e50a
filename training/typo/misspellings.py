"""The mistakes that people often make, and text with the sure ones corrected."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, Literal

import numpy as np

from wenliu.schemas.manifest import Segmenter
from wenliu.tasks.typo.terms import Terms
from wenliu.text import normalise, segment

SEGMENTER = Segmenter(name="rjieba")


@cache
def _listed() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("misspellings.toml").read_text("utf-8"))


def misspellings(when: Literal["always", "sometimes"]) -> list[tuple[str, str]]:
    """Wrong forms, each with a right form of the same length."""
    pairs = (pair.split(">") for pair in _listed()[when].split())
    return [(wrong, right) for wrong, right in pairs]


def without_chat_errors(sentences: Sequence[str]) -> list[str]:
    """Correct what is so common in chat, such as 的 for 得, that no model could learn better."""
    text = "\n".join(sentences)
    characters = list(text)
    for right, patterns in _listed()["patterns"].items():
        for pattern in patterns:
            for found in re.finditer(pattern, text, re.MULTILINE):
                characters[found.start(1)] = right
    return "".join(characters).split("\n") if sentences else []


def without_misspellings(sentences: Sequence[str]) -> list[str]:
    """Or else the commonest errors would be learnt as correct. Takes normalised sentences."""
    wrong, right = zip(*misspellings("always"), strict=True)
    terms, corrected = Terms(wrong), list(sentences)
    text = normalise(sentences)
    rows = np.unique(np.searchsorted(text.ends, [start for start, *_ in terms.find(text)]))
    if not len(rows):
        return corrected
    text = text.select(rows)
    boundaries = segment(text, SEGMENTER).character_columns["boundaries"]
    joined = list(text.joined())
    for start, end, term in terms.find(text):
        # 以经 is no mistake in 以经济.
        if boundaries[start] in (2, 4) and boundaries[end - 1] in (3, 4):
            joined[start:end] = right[term]
    for row, start, end in zip(rows, text.starts, text.ends, strict=True):
        corrected[row] = "".join(joined[start:end])
    return corrected
