"""The characters that the typo model tells apart, and how each one sounds."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pypinyin import lazy_pinyin

EDGE, OTHER, RARE_HAN = 0, 1, 2
PAUSES = ",。!?;:~…."
MARKS = PAUSES + "、“”《》()-%0a"
FIRST_HAN = RARE_HAN + 1 + len(MARKS)
HAN = range(0x4E00, 0xA000)
CODE_POINTS = 0x10000

# Each group is read as its first member.
SAME = (
    "0123456789",
    "abcdefghijklmnopqrstuvwxyz",
    "“\"'",
    "《〈",
    "》〉",
    "([【〔",
    ")]】〕",
    "-—–─",
)


def code_points(text: str) -> NDArray[np.int32]:
    return np.frombuffer(text.encode("utf-32-le"), np.int32)


def is_han(character: str) -> bool:
    return ord(character) in HAN


@dataclass(frozen=True)
class Alphabet:
    """Character ids: three reserved ones, the marks, then Han characters, commonest first."""

    characters: str
    counts: NDArray[np.float64]

    @classmethod
    def count(cls, texts: Iterable[str], size: int) -> "Alphabet":
        counts = np.bincount(code_points("".join(texts)), minlength=CODE_POINTS)
        seen = [point for point in HAN if counts[point]]
        han = sorted(seen, key=lambda point: -counts[point])[: size - FIRST_HAN]
        characters = "\0\1\2" + MARKS + "".join(map(chr, han))
        return cls(characters, counts[code_points(characters)] + 1.0)

    def __len__(self) -> int:
        return len(self.characters)

    @cached_property
    def id_of_code_point(self) -> NDArray[np.int16]:
        table = np.full(CODE_POINTS, OTHER, np.int16)
        table[0x3400 : HAN.stop] = RARE_HAN
        table[code_points(self.characters)] = np.arange(len(self))
        for group in SAME:
            table[code_points(group)] = table[ord(group[0])]
        return table

    def ids(self, text: str) -> NDArray[np.int16]:
        return self.id_of_code_point.take(code_points(text), mode="clip")

    @cached_property
    def plain(self) -> NDArray[np.int32]:
        """For each id, the one that tables count it as.

        Chat drops its punctuation, so a pause is an edge. Taiwan writes 著 for the particle 着.
        """
        plain = np.arange(len(self), dtype=np.int32)
        plain[self.ids(PAUSES)] = EDGE
        if set("著着") <= set(self.characters):
            plain[self.ids("著")] = self.ids("着")
        return plain

    @cached_property
    def syllables(self) -> list[str]:
        """Each character's commonest syllable, without its tone; empty for the marks."""
        return [""] * FIRST_HAN + [lazy_pinyin(han)[0] for han in self.characters[FIRST_HAN:]]

    @cached_property
    def sounds(self) -> NDArray[np.int64]:
        """An id for each of `syllables`."""
        return np.unique(self.syllables, return_inverse=True)[1]
