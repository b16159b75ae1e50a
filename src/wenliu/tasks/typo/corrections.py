"""Wrong forms that are always flagged, each with its right form."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

import numpy as np

from wenliu.files.rows import numbered_lines
from wenliu.schemas.errors import WenliuError
from wenliu.schemas.messages import Typo
from wenliu.tasks.typo.differences import Edit, differences
from wenliu.tasks.typo.terms import Terms
from wenliu.tasks.typo.traditional import in_traditional, traditional_leaning
from wenliu.tensors.arrays import Array
from wenliu.text import Normalised, normalise

LONGEST_FORM = 100
_HEADER = re.compile("wrong.*\t(right|correct).*|错(误|词|别字).*\t(正确|正词|改).*", re.IGNORECASE)
_WORD_CHARACTER = re.compile("[a-z0-9]")


def read_corrections(path: Path) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for number, line in numbered_lines(path):
        cells = [cell.strip().strip('"') for cell in line.split("\t")]
        if not pairs and _HEADER.fullmatch("\t".join(cells)):
            continue
        if problem := _problem(cells, pairs):
            raise WenliuError(f"{path}, line {number}: {problem}")
        pairs[cells[0]] = cells[1]
    return pairs


def _problem(cells: list[str], earlier: Mapping[str, str]) -> str | None:
    if len(cells) != 2 or not all(cells):
        return "give the wrong form, a tab, and the right form."
    wrong, right = cells
    if max(len(wrong), len(right)) > LONGEST_FORM:
        return f"a form may have up to {LONGEST_FORM} characters."
    if wrong == right:
        return "the wrong form and the right form are the same."
    if earlier.get(wrong, right) != right:
        return "an earlier line gives this wrong form another right form."
    return None


class Corrections:
    def __init__(self, pairs: Mapping[str, str]) -> None:
        self._pairs = list(pairs.items())
        self._terms = Terms(pairs)

    def find(
        self, text: Normalised, rows: Array, allowed: Array
    ) -> tuple[list[tuple[int, Typo]], Array]:
        """The edits in these rows, each after its row, and the reach of the forms that they mend.

        Of forms that overlap, the first and then the longest wins. `allowed` is the `Terms.reach`
        of right terms; a wrong form that is only a part of one is spared.
        """
        typos: list[tuple[int, Typo]] = []
        reach = np.zeros(len(text.characters), np.int64)
        # Later pairs overrule earlier ones.
        matches = sorted(self._terms.find(text), key=lambda m: (m[0], -m[1], -m[2]))
        if not matches:
            return typos, reach
        owners = np.searchsorted(text.ends, [start for start, *_ in matches])
        done = 0
        for (start, end, index), owner, wanted in zip(
            matches, owners.tolist(), np.isin(owners, rows).tolist(), strict=True
        ):
            spared = allowed[start] > end or (start > 0 and allowed[start - 1] >= end)
            if not wanted or start < done or spared or _cuts_a_word(text, start, end):
                continue
            if found := list(_typos(text, owner, start, end, *self._pairs[index])):
                typos += [(owner, typo) for typo in found]
                reach[start] = done = end
        return typos, np.maximum.accumulate(reach)


def _cuts_a_word(text: Normalised, start: int, end: int) -> bool:
    """`app` is not in `apple`."""
    ends = (text.characters[at - 1 : at + 1].tolist() for at in (start, end) if at)
    return any(all(_WORD_CHARACTER.match(chr(code)) for code in pair) for pair in ends)


def _typos(
    text: Normalised, owner: int, start: int, end: int, wrong: str, right: str
) -> Iterator[Typo]:
    """The edits of one match, as the text has it: in its script, and around its spaces."""
    original, offsets = text.originals[owner], text.offsets[start:end].tolist()
    typed = original[offsets[0] : offsets[-1] + 1]
    if exact := typed == wrong:
        offsets = list(range(offsets[0], offsets[-1] + 1))
    # Forms that differ only in script, case or spacing have no edits unless they match exactly.
    for first, last, kind, replacement in _edits(wrong, right, exact):
        if not exact and traditional_leaning(typed) > 0:
            replacement = in_traditional(text, start + first, start + last, replacement)
        left = offsets[first] if first < len(offsets) else offsets[-1] + 1
        stop = offsets[last - 1] + 1 if last > first else left
        yield Typo(
            start=left,
            end=stop,
            kind=kind,
            text=original[left:stop],
            suggestions=[replacement],
            probability=1.0,
        )


@lru_cache(maxsize=4096)
def _edits(wrong: str, right: str, exact: bool) -> list[Edit]:
    if exact:
        return differences(wrong, right, aligned=len(wrong) == len(right))
    both = normalise([wrong, right])
    plain_wrong, plain_right = both.strings()
    edits = _edits(plain_wrong, plain_right, exact=True)
    # Normalising took the capitals out of the right form.
    cased = "".join(right[at] for at in both.offsets[both.starts[1] : both.ends[1]])
    growth = accumulate((len(e.replacement) - (e.end - e.start) for e in edits), initial=0)
    return [
        edit._replace(replacement=cased[edit.start + shift :][: len(edit.replacement)])
        if edit.replacement.isascii()
        else edit
        for edit, shift in zip(edits, growth, strict=False)
    ]
