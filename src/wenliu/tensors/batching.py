"""Cut long texts into windows, and pad or pack windows into tensors."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wenliu.tensors.arrays import Array, Tensors, positions, ranges

TOKEN_BUDGET = 8192
# One more call costs about as much as computing this many padded tokens.
CALL_COST_IN_TOKENS = 512
# A longer call is a little cheaper a token, and holds up the calls behind it.
PACKED_BUDGET = 32_768


@dataclass(frozen=True)
class Windows:
    """Runs of tokens in flat columns. Each becomes one row of a tensor."""

    owners: Array  # the index of the span that the window was cut from
    starts: Array
    lengths: Array

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Array) -> "Windows":
        return Windows(self.owners[rows], self.starts[rows], self.lengths[rows])


def cut_evenly(starts: Array, ends: Array, longest: int) -> Windows:
    """Cut each span into the fewest windows, of equal length so that none is a stub."""
    lengths = ends - starts
    counts = -(-lengths // longest)
    owners = np.repeat(np.arange(len(starts)), counts)
    places, lengths, counts = positions(counts), lengths[owners], counts[owners]
    first, last = lengths * places // counts, lengths * (places + 1) // counts
    return Windows(owners, starts[owners] + first, last - first)


def group_by_length(
    lengths: Array,
    budget: int = TOKEN_BUDGET,
    most_padding: int = CALL_COST_IN_TOKENS,
    most_rows: int = TOKEN_BUDGET,
) -> Iterator[Array]:
    """Row indices, longest first. A group ends at the budget of padded tokens, or at a limit."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        width = lengths[order[0]]
        padding = np.cumsum(width - lengths[order[: min(max(budget // width, 1), most_rows)]])
        size = np.searchsorted(padding, most_padding, side="right")
        yield order[:size]
        order = order[size:]


def pad(columns: Tensors, windows: Windows) -> dict[str, Array]:
    """A model's inputs: each column as [rows, longest, ...], padded with 0, and `lengths`."""
    steps = np.arange(windows.lengths.max())
    indices = windows.starts[:, None] + steps
    padding = steps >= windows.lengths[:, None]
    tensors = {name: column.take(indices, axis=0, mode="clip") for name, column in columns.items()}
    for tensor in tensors.values():
        tensor[padding] = 0
    return {**tensors, "lengths": windows.lengths}


def group_by_total(lengths: Array, budget: int = PACKED_BUDGET) -> list[Array]:
    """Row indices, in groups of about `budget` tokens. Each group's rows are of like length."""
    if lengths.sum() <= budget:
        return [np.arange(len(lengths))] if len(lengths) else []
    order = np.argsort(-lengths, kind="stable")
    totals = np.cumsum(lengths[order])
    groups = -(-totals[-1] // budget)
    return np.split(order, np.flatnonzero(np.diff((totals - 1) * groups // totals[-1])) + 1)


def pack(columns: Tensors, windows: Windows) -> dict[str, Array]:
    """A packed model's inputs: each column as [1, tokens, ...], and `lengths`."""
    indices = ranges(windows.starts, windows.lengths)[None]
    tensors = {name: column.take(indices, axis=0) for name, column in columns.items()}
    return {**tensors, "lengths": windows.lengths}
