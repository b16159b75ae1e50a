"""Array types, and ragged ranges without a Python loop."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Tensors = Mapping[str, Array]


def bounds(lengths: Array) -> tuple[Array, Array]:
    """The start and end of each run, when runs of these lengths are laid end to end."""
    ends = lengths.cumsum()
    return ends - lengths, ends


def ranges(starts: Array | int, lengths: Array) -> Array:
    """Runs of consecutive numbers: starts [5, 0] and lengths [2, 3] give [5, 6, 0, 1, 2]."""
    numbers: Array = (starts + lengths - lengths.cumsum()).repeat(lengths)
    numbers += np.arange(len(numbers))
    return numbers


def positions(lengths: Array) -> Array:
    """Each item's place within its run: lengths [2, 3] give [0, 1, 0, 1, 2]."""
    return ranges(0, lengths)


def among(values: Array, chosen: Array) -> Array:
    """`np.isin` for small numbers that are not negative, without its high fixed cost."""
    table = np.zeros(chosen.max(initial=0) + 2, bool)
    table[chosen] = True
    return table.take(values, mode="clip")


def softmax(logits: Array) -> Array:
    """Over the last axis."""
    shares: Array = np.exp(logits - logits.max(axis=-1, keepdims=True))
    shares /= shares.sum(axis=-1, keepdims=True)
    return shares
