"""Fold width, case, accents and Traditional forms, remembering where each character came from."""

import sys
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from opencc import OpenCC

from wenliu.tensors.arrays import Array, bounds, ranges
from wenliu.text.markup import blank_markup


class Script(IntEnum):
    SYMBOL = 0
    HAN = 1
    LOWER = 2
    UPPER = 3
    DIGIT = 4
    FOREIGN = 5
    SPACE = 6
    NEWLINE = 7
    INVISIBLE = 8


@dataclass(frozen=True)
class Normalised:
    """Texts laid end to end. A newline follows each, so that no word spans two of them."""

    originals: Sequence[str]
    characters: Array  # [characters] int32 code points
    scripts: Array  # [characters] uint8, the `Script` of the character as sent
    offsets: Array  # [characters] the character's index in its original
    starts: Array  # [texts]
    ends: Array  # [texts] the index of the text's closing newline

    def joined(self) -> str:
        return _to_string(self.characters)

    def strings(self) -> list[str]:
        joined = self.joined()
        return [joined[start:end] for start, end in zip(self.starts, self.ends, strict=True)]

    def count(self, chosen: Array) -> Array:
        """How many of each text's characters are chosen."""
        return np.add.reduceat(chosen, self.starts, dtype=np.int32)

    def select(self, rows: Array) -> "Normalised":
        """Only the texts at these ascending indices."""
        if len(rows) == len(self.starts):
            return self
        lengths = self.ends[rows] - self.starts[rows] + 1
        kept = ranges(self.starts[rows], lengths)
        starts, ends = bounds(lengths)
        originals = [self.originals[row] for row in rows.tolist()]
        columns = self.characters[kept], self.scripts[kept], self.offsets[kept]
        return Normalised(originals, *columns, starts, ends - 1)


def normalise(texts: Sequence[str]) -> Normalised:
    """Drop markup, invisible characters, and spaces other than one between letters or digits."""
    lengths = np.fromiter(map(len, texts), np.int64, len(texts)) + 1
    starts, ends = bounds(lengths)
    characters, scripts = _fold(_to_code_points("\n".join([*map(blank_markup, texts), ""])))

    kept = np.flatnonzero(scripts != Script.INVISIBLE)
    kept = kept[~_needless_spaces(scripts[kept])]
    kept_starts, kept_ends = np.searchsorted(kept, starts), np.searchsorted(kept, ends - 1)
    offsets = kept - np.repeat(starts, kept_ends - kept_starts + 1)
    # t2s reads phrases, and replaces one code point with one.
    simplified = _to_code_points(_SIMPLIFIER.convert(_to_string(characters[kept])))
    return Normalised(texts, simplified, scripts[kept], offsets, kept_starts, kept_ends)


def is_alphanumeric(scripts: Array) -> Array:
    chosen: Array = (scripts >= Script.LOWER) & (scripts <= Script.DIGIT)
    return chosen


_SIMPLIFIER = OpenCC("t2s")
# Equivalents that neither Unicode nor OpenCC's t2s folds.
_VARIANTS = dict(zip("妳牠祂「」『』’‘", "你它他“”“”''", strict=True))
_NEWLINES = "\n\r\v\f\x85\u2028\u2029"
# Filled as characters are first seen: folding all of Unicode would cost a second at start-up.
_FOLDED = np.zeros(sys.maxunicode + 1, np.int32)
_SCRIPTS = np.zeros(sys.maxunicode + 1, np.uint8)


def _to_code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<i4")


def _to_string(code_points: Array) -> str:
    return code_points.tobytes().decode("utf-32-le")


def _fold(code_points: Array) -> tuple[Array, Array]:
    folded = _FOLDED.take(code_points)
    if not folded.all():
        for code in np.unique(code_points[folded == 0]).tolist():
            character, script = _fold_character(chr(code))
            _SCRIPTS[code] = script  # first, as another thread takes `_FOLDED` for "known"
            _FOLDED[code] = ord(character)
        folded = _FOLDED.take(code_points)
    return folded, _SCRIPTS.take(code_points)


def _fold_character(character: str) -> tuple[str, Script]:
    category = unicodedata.category(character)
    if character in _NEWLINES:
        return "\n", Script.NEWLINE
    if character.isspace():
        return " ", Script.SPACE
    if category in ("Cc", "Cf", "Mn", "Me"):
        return " ", Script.INVISIBLE
    if category == "Cs":
        return "\ufffd", Script.SYMBOL
    parts = unicodedata.normalize("NFKD", _VARIANTS.get(character, character))
    bare = [part for part in parts if not unicodedata.combining(part)]
    if len(bare) == 1 and not bare[0].isspace():
        character = bare[0]
    return character.lower()[0], _script(character)


def _script(character: str) -> Script:
    name = unicodedata.name(character, "")
    if name.startswith(("CJK UNIFIED", "CJK COMPATIBILITY IDEOGRAPH")):
        return Script.HAN
    if "0" <= character <= "9":
        return Script.DIGIT
    if unicodedata.category(character) not in ("Ll", "Lu", "Lo") or name.startswith("BOPOMOFO"):
        return Script.SYMBOL
    if name.startswith("LATIN"):
        return Script.UPPER if character.isupper() else Script.LOWER
    return Script.FOREIGN


def _needless_spaces(scripts: Array) -> Array:
    spaces: Array = scripts == Script.SPACE
    if spaces.any():
        solid = np.flatnonzero(~spaces)
        alphanumeric = is_alphanumeric(scripts[solid])
        separating = alphanumeric[:-1] & alphanumeric[1:] & (np.diff(solid) > 1)
        spaces[solid[:-1][separating] + 1] = False
    return spaces
