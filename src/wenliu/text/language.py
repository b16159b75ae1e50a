"""Decide each text's language from its scripts."""

import re
from typing import Literal

import numpy as np

from wenliu.text.normalise import Normalised, Script

Detected = Literal["empty", "other", "en", "zh"]
_DETECTED: tuple[Detected, ...] = ("empty", "other", "en", "zh")
_FUNCTION_WORD = re.compile(
    r"(?i)(?<!\S)(?:the|an?|i|we|you|it|my|this|that|is|was|are|and|but|of|to|at|in|for|with|"
    r"what|how|who|where|when|why|do|does|did)(?=\s)"
)


def detect_languages(text: Normalised) -> list[Detected]:
    """Texts with no letters at all, such as `666` or `👍`, go to the Chinese models."""
    scripts = text.scripts
    before, after = np.roll(scripts, 1), np.roll(scripts, -1)
    han = text.count(scripts == Script.HAN)
    latin = text.count((scripts == Script.LOWER) | (scripts == Script.UPPER))
    is_foreign = scripts == Script.FOREIGN
    # The letters of a kaomoji, (ノ°Д°)ノ, stand among symbols; those of a word do not.
    foreign = text.count(is_foreign & ((before != Script.SYMBOL) & (after != Script.SYMBOL)))

    empty = text.count(scripts != Script.NEWLINE) == 0
    other = (3 * foreign > han + latin) & (foreign > np.minimum(han + latin, 1))
    english = (han == 0) & (latin > 0)
    # English that quotes Chinese has grammar; a product name or a URL in Chinese does not.
    for row in np.flatnonzero((han > 0) & (latin > 4 * han)).tolist():
        english[row] = len(_FUNCTION_WORD.findall(text.originals[row])) >= 2
    return [_DETECTED[index] for index in np.select([empty, other, english], [0, 1, 2], 3).tolist()]
