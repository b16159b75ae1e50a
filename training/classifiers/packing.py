"""Inside a graph: texts laid end to end in one row, and padded only for a network that needs it.

A column is [1, words, ...] when packed and [texts, longest, ...] when padded. Workers of 0.1.0 only
pad, so whatever reads the one reads the other too.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from wenliu.training.networks.layers import real_steps


class Group(NamedTuple):
    """Texts of like length. Empty rows may follow theirs, to round the shape."""

    texts: Tensor  # [texts] indices into the batch
    places: Tensor  # [rows, width] indices of words; any word stands in for padding
    lengths: Tensor  # [rows]


def end_to_end(column: Tensor, lengths: Tensor) -> Tensor:
    """[words, ...], without padding."""
    if column.size(0) == 1:
        return column[0, : int(lengths.sum())]
    return column[real_steps(lengths, column.size(1))]


def places_of(texts: Tensor, lengths: Tensor) -> Tensor:
    """The indices of these texts' words."""
    own = lengths.index_select(0, texts)
    shifts = lengths.cumsum(0).index_select(0, texts) - own.cumsum(0)
    places = shifts.repeat_interleave(own)
    return places + torch.arange(len(places), device=places.device)


def gathered(column: Tensor, places: Tensor) -> Tensor:
    """`column[places]`, which takes several times as long."""
    rows: Tensor = column.index_select(0, places.flatten()).unflatten(0, places.shape)
    return rows


def rounded_up(size: int, steps: int) -> int:
    """To one of `steps` sizes between each power of two and the next.

    oneDNN compiles a kernel for each new shape, which takes as long as reading a thousand words.
    """
    unit = 1
    while 2 * steps * unit < size:
        unit *= 2
    return (size + unit - 1) // unit * unit


def groups(lengths: Tensor, budget: int = 4096, most_padding: int = 256) -> list[Group]:
    """Longest first, each of a power of two of rows. One more call costs about `most_padding`."""
    ordered, order = lengths.sort(descending=True)
    starts = (lengths.cumsum(0) - lengths).index_select(0, order)
    totals: list[int] = torch.constant_pad_nd(ordered.cumsum(0), [1, 0]).tolist()
    count, first = lengths.size(0), 0
    found: list[Group] = []
    while first < count:
        width, rows = rounded_up(totals[first + 1] - totals[first], 8), 1
        while first + rows < count and 2 * rows * width <= budget:
            words = totals[min(first + 2 * rows, count)] - totals[first]
            if 2 * rows * width - words > most_padding + words // 8:
                break
            rows *= 2
        last = min(first + rows, count)
        filler = [0, first + rows - last]
        steps = torch.arange(width, device=lengths.device)
        places = torch.constant_pad_nd(starts[first:last], filler)[:, None] + steps
        padded = torch.constant_pad_nd(ordered[first:last], filler)
        found.append(Group(order[first:last], places.clamp_(max=totals[-1] - 1), padded))
        first = last
    return found
