"""What a network hands to the suite that all networks must pass."""

from collections.abc import Sequence
from dataclasses import dataclass

from wenliu.tensors.arrays import Tensors
from wenliu.training.export import Served


@dataclass(frozen=True)
class Tiny:
    """A small network, trained until it knows a few texts by heart."""

    served: Served
    sample: Tensors  # a padded batch of inputs, with rows of different lengths
    outputs: Sequence[str]  # as given to `export`
    answers: dict[str, object]  # each training text's `label`, `has_error` or aspects
