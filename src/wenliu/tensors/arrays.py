"""Array types, and ragged ranges without a Python loop."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Tensors = Mapping[str, Array]


def bounds(lengths: Array) -> tuple[Array, Array]:
    """The start and end of each run, when runs of these lengths are laid end to end."""
    ends = np.cumsum(lengths)
    return ends - lengths, ends


def positions(lengths: Array) -> Array:
    """Each item's place within its run: lengths [2, 3] give [0, 1, 0, 1, 2]."""
    starts, _ = bounds(lengths)
    within: Array = np.arange(lengths.sum()) - np.repeat(starts, lengths)
    return within


def softmax(logits: Array) -> Array:
    """Over the last axis."""
    shares: Array = np.exp(logits - logits.max(axis=-1, keepdims=True))
    shares /= shares.sum(axis=-1, keepdims=True)
    return shares
