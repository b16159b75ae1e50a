"""Sentences cut from running text, for a teacher to label or for the gates to learn from."""

import re
from collections.abc import Iterable, Sequence
from random import Random
from typing import TypeVar

from wenliu.training.datasets import Row

Item = TypeVar("Item")

_BOUNDARY = re.compile(r"(?<=[。！？；])(?![。！？；”])|(?<=[.!?])\s+(?=[A-Z])|(?:<br />)+|\n")


def sentences(rows: Iterable[Row], shortest: int, longest: int) -> list[str]:
    """The distinct sentences of so many characters."""
    found = (part.strip() for row in rows for part in _BOUNDARY.split(row["text"]))
    return list(dict.fromkeys(text for text in found if shortest <= len(text) <= longest))


def some(items: Sequence[Item], count: int) -> list[Item]:
    """A fixed random sample; a larger count gives the same items first."""
    return Random(0).sample(items, len(items))[:count]
