"""Cut texts into sentences, so that a typo is judged alike wherever its sentence stands."""

import numpy as np

from wenliu.tensors.arrays import Array, among
from wenliu.tensors.batching import Windows, cut_evenly
from wenliu.text import Normalised, Script

_STOPS = np.array([*map(ord, "。!?")])
_TRAILING = np.array([*_STOPS, *map(ord, "”)》】")])


def sentences(text: Normalised) -> Windows:
    """Each sentence that holds a Han character, with its closing marks and without newlines."""
    newline = text.scripts == Script.NEWLINE
    marks = np.flatnonzero(among(text.characters, _TRAILING))
    runs = np.cumsum(np.diff(marks, prepend=-2) > 1)
    stopped = among(runs, runs[among(text.characters[marks], _STOPS)])
    last = newline.copy()
    last[marks[stopped & (np.diff(runs, append=-1) != 0)]] = True

    ends = np.flatnonzero(last) + 1
    starts = np.concatenate([[0], ends[:-1]])
    chinese = np.logical_or.reduceat(text.scripts == Script.HAN, starts)
    starts, ends = starts[chinese], ends[chinese]
    return Windows(np.searchsorted(text.ends, starts), starts, ends - starts - newline[ends - 1])


def passages(spans: Windows, longest: int) -> tuple[Windows, Windows]:
    """Windows of at most `longest` characters, and the part of each that it answers for.

    Those of a long span overlap, to give context on both sides of every cut.
    """
    margin = longest // 8
    ends = spans.starts + spans.lengths
    judged = cut_evenly(spans.starts, ends, longest - 2 * margin)
    starts = np.maximum(judged.starts - margin, spans.starts[judged.owners])
    stops: Array = np.minimum(judged.starts + judged.lengths + margin, ends[judged.owners])
    return Windows(spans.owners[judged.owners], starts, stops - starts), judged
