"""Raw texts to words and tags. A whole batch is one set of flat arrays, worked on by NumPy."""

from wenliu.text.clauses import clauses
from wenliu.text.language import detect_languages
from wenliu.text.normalise import Normalised, Script, normalise
from wenliu.text.segment import TAGS, Segmented, segment

__all__ = [
    "TAGS",
    "Normalised",
    "Script",
    "Segmented",
    "clauses",
    "detect_languages",
    "normalise",
    "segment",
]
