"""Places that a model may doubt, but that are no errors."""

import re

import numpy as np

from wenliu.tasks.typo.stages import KINDS, Candidates
from wenliu.tensors.arrays import Array, ranges
from wenliu.text import Normalised, Script
from wenliu.text.markup import FILLER

# Han characters belong to a URL where they follow one of its separators.
_URL = re.compile(r"(?:https?://|www\.)(?:[!-~]|(?<=[/=#&._-])[\u3400-\u9fff]+)+", re.IGNORECASE)
_BROKEN_WORD = 3  # how far from a line break the word that it cuts may reach


def inside(reach: Array, candidates: Candidates) -> Array:
    """Whether each candidate's edit would change a term, given the terms' `Terms.reach`."""
    # The term may start as late as: the second of a swap, and the character before a gap.
    latest = candidates.places + (candidates.kinds == KINDS.index("swapped"))
    latest -= candidates.kinds == KINDS.index("missing")
    changed: Array = (reach[latest] > candidates.places) & (latest >= 0)
    return changed


def in_url(text: Normalised, candidates: Candidates) -> Array:
    spans = [
        text.starts[owner] + np.searchsorted(offsets, url.span())
        for owner in set(candidates.owners.tolist())
        for url in _URL.finditer(text.originals[owner])
        for offsets in [text.offsets[text.starts[owner] : text.ends[owner]]]
    ]
    starts, ends = np.array(spans, np.int64).reshape(-1, 2).T
    return np.isin(candidates.places, ranges(starts, ends - starts))


def beside_line_break(text: Normalised, candidates: Candidates) -> Array:
    if np.count_nonzero(text.scripts == Script.NEWLINE) == len(text.ends):
        return np.zeros(len(candidates), bool)
    before, after = _line_breaks(text)
    steps = np.arange(_BROKEN_WORD)[:, None]
    near = np.concatenate([before - steps, after + steps])
    same_text = np.searchsorted(text.ends, near) == np.searchsorted(text.ends, before)
    return np.isin(candidates.places, near[same_text])


def without_line_breaks(text: Normalised, rows: Array) -> list[str]:
    """These texts as sent, with the breaks between Han characters made invisible."""
    texts = {row: list(text.originals[row]) for row in rows.tolist()}
    before, after = _line_breaks(text)
    owners = np.searchsorted(text.ends, before).tolist()
    for owner, start, end in zip(
        owners, text.offsets[before] + 1, text.offsets[after], strict=True
    ):
        if owner in texts:
            texts[owner][start:end] = FILLER * int(end - start)
    return list(map("".join, texts.values()))


def _line_breaks(text: Normalised) -> tuple[Array, Array]:
    """The places on both sides of each break that parts two Han characters of one text."""
    breaks = text.scripts == Script.NEWLINE
    breaks[text.ends] = False
    before = np.flatnonzero(~breaks[:-1] & breaks[1:])
    after = np.flatnonzero(breaks[:-1] & ~breaks[1:])[int(breaks[0]) :] + 1
    between = (text.scripts[before] == Script.HAN) & (text.scripts[after] == Script.HAN)
    return before[between], after[between]
