"""The edits between a text and its correction."""

from difflib import SequenceMatcher
from typing import NamedTuple

from wenliu.schemas.messages import TypoKind


class Edit(NamedTuple):
    start: int
    end: int
    kind: TypoKind
    replacement: str

    @property
    def is_single(self) -> bool:
        """Whether one flag can make it."""
        return self.kind == "swapped" or max(self.end - self.start, len(self.replacement)) == 1


def differences(text: str, corrected: str, *, aligned: bool) -> list[Edit]:
    """The one-character edits and swaps that correct a text.

    `aligned` texts are compared place by place. Otherwise, longer rewrites keep their whole span.
    """
    if text == corrected:
        return []
    if aligned:
        blocks = [(at, at + 1, meant) for at, meant in enumerate(corrected) if text[at] != meant]
    else:
        changes = SequenceMatcher(None, text, corrected, autojunk=False).get_opcodes()
        blocks = [(a, b, corrected[c:d]) for change, a, b, c, d in changes if change != "equal"]

    edits: list[Edit] = []
    for start, end, replacement in blocks:
        if edits and end - (last := edits[-1]).start == 2:
            joined = last.replacement + text[last.end : start] + replacement
            if joined == text[last.start : end][::-1]:
                edits[-1] = Edit(last.start, end, "swapped", joined)
                continue
        if len(replacement) == end - start:
            edits += [
                Edit(at, at + 1, "wrong", meant) for at, meant in enumerate(replacement, start)
            ]
        else:
            kind: TypoKind = "missing" if start == end else "wrong" if replacement else "redundant"
            edits.append(Edit(start, end, kind, replacement))
    return [settle(text, edit) for edit in edits]


def settle(text: str, edit: Edit) -> Edit:
    """Deleting any character of a run is the same edit, so name the first."""
    start, end = edit.start, edit.end
    while edit.kind == "redundant" and start and text[start - 1] == text[end - 1]:
        start, end = start - 1, end - 1
    return edit._replace(start=start, end=end)
