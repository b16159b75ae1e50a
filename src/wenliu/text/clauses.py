"""Cut a text into clauses."""

import re

from wenliu.text.markup import FILLER, blank_markup

# Between Latin letters or digits, a stop, comma or space is part of a name or number: 3.5, Pro Max.
_CLAUSE = re.compile(r"(?:[^，。！？；,.!?;~～…\s]|(?<=[0-9A-Za-z])[., ](?=[0-9A-Za-z]))+")
_LETTER = re.compile(r"\w")


def clauses(text: str) -> list[tuple[int, int]]:
    """The start and end of each clause that holds a letter or digit, without its punctuation."""
    return [
        (found.end() - len(clause.lstrip(FILLER)), found.start() + len(clause.rstrip(FILLER)))
        for found in _CLAUSE.finditer(blank_markup(text))
        if _LETTER.search(clause := found[0])
    ]
