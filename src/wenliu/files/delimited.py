"""CSV and TSV."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from wenliu.files.headers import HEADER_WITHIN, Wanted, is_blank
from wenliu.files.row import Row
from wenliu.files.tables import Line, open_table
from wenliu.schemas.errors import BadMessage
from wenliu.schemas.messages import MAX_VALUE_BYTES

_SEPARATORS = ",\t;|"
_CODE = re.compile(r"[\w#./-]*\d[\w./-]*( [\d:]+)?", re.ASCII)  # an id, a number or a date
_INCHES = tuple(f'{digit}"' for digit in range(10))


def read_delimited(lines: Iterator[str], name: str, wanted: Wanted) -> Iterator[Row]:
    head = list(islice(lines, HEADER_WITHIN))
    separator = max(_SEPARATORS, key=lambda each: _best_row(_split(head, each), wanted))
    split = _split(chain(head, lines), separator, spaced=_is_spaced(head, separator, wanted))
    if table := open_table(split, f"{name}, line", wanted):
        fitted = (_fit(line, len(table.header), separator) for line in table.lines)
        yield from replace(table, lines=fitted).rows()


def _best_row(lines: Iterable[Line], wanted: Wanted) -> tuple[int, int]:
    """The most known headers in one row, and then the most cells."""
    return max(((len(wanted.columns(cells)), len(cells)) for _, cells, _ in lines), default=(0, 0))


def _is_spaced(head: Sequence[str], separator: str, wanted: Wanted) -> bool:
    """A space after the separator is part of the text, unless the header is typed that way too."""
    header = max(head, key=lambda line: len(wanted.columns(line.split(separator))), default="")
    return f"{separator} " in header


def _split(lines: Iterable[str], separator: str, *, spaced: bool = True) -> Iterator[Line]:
    """Many programs write no quoting, so a quotation mark may be just part of a text."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_VALUE_BYTES))
    taken: list[str] = []  # the lines of the row being read

    def taking() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    def parse(source: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(source, delimiter=separator, strict=True, skipinitialspace=spaced)

    def alone(line: str) -> list[str]:
        try:
            return next(parse([line]))
        except csv.Error:
            return line.rstrip("\r\n").split(separator)

    reader, number, width = parse(taking()), 1, 0
    while True:
        try:
            cells, failure = next(reader), None
        except StopIteration:
            return
        except csv.Error as error:
            cells, failure = [], error
        apart = list(map(alone, taken)) if failure or len(taken) > 1 else []
        if apart and _are_rows(apart, width, separator, parsed=None if failure else cells):
            yield from (Line(at, each) for at, each in enumerate(apart, start=number))
        elif failure:
            detail = f"A quotation mark is out of place or a cell is too long ({failure})"
            problem = BadMessage(
                "invalid_request", f"{detail}, in the row that starts on line {number}."
            )
            yield from (Line(at, each, problem) for at, each in enumerate(apart, start=number))
        else:
            yield Line(number, cells)
            width = len(cells) or width
        number += len(taken)
        taken.clear()


def _are_rows(
    apart: Sequence[Sequence[str]], width: int, separator: str, parsed: Sequence[str] | None
) -> bool:
    """Whether lines that a quotation mark ties together are each a row of the table's width."""
    rows = [cells for cells in apart if cells]
    if parsed is None:
        return separator == "\t" or width == 1 or all(len(cells) == width for cells in rows)
    if width < 2 or any(len(cells) != width for cells in rows):
        return False
    if separator == "\t":
        return True
    # It is valid CSV, and reviews often have one comma a line. So it takes more than the width.
    tied = [at for at, cell in enumerate(parsed[:width]) if "\n" in cell or "\r" in cell]
    others = [column for at, column in enumerate(zip(*rows, strict=True)) if at not in tied]
    if any(all(_CODE.fullmatch(cell[:80]) for cell in column) for column in others):
        return True
    has_labels = any(len(set(column) - {""}) < len(rows) - column.count("") for column in others)
    ends_in_inches = any(rows[-1][at].endswith(_INCHES) for at in tied)
    return len(rows) > 2 and bool(others) and (has_labels or ends_in_inches)


def _fit(line: Line, width: int, separator: str) -> Line:
    if line.problem or all(map(is_blank, line.cells[width:])):
        return line
    if width == 1:  # under a single heading, a separator can only be part of the text
        return Line(line.number, [separator.join(map(str, line.cells))])
    detail = f"The row has {len(line.cells)} cells and the header {width}."
    problem = BadMessage("invalid_request", f"{detail} Quote cells with {separator!r}.")
    return line._replace(problem=problem)
