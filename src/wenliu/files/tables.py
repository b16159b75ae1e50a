"""Find the header of a CSV, TSV or xlsx file, and name each row's cells by it."""

import csv
import io
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import IO, Any

from wenliu.files.lines import check
from wenliu.schemas.errors import BadMessage
from wenliu.schemas.messages import MAX_VALUE_BYTES

Names = Mapping[str, Sequence[str]]  # for each field, the headers that may stand for it, best first
Fields = dict[str, Any] | BadMessage
_Cells = tuple[int, Sequence[Any] | BadMessage]

_HEADER_WITHIN = 30
_SEPARATORS = ",\t;|"


class NoSuchColumn(Exception):
    def __init__(self, field: str, line: int, found: Iterable[object]) -> None:
        super().__init__(field)
        self.field, self.line = field, line
        self.found = [str(cell)[:20] for cell in found if not _blank(cell)][:12]


def read_delimited(
    lines: Iterator[str], names: Names, required: Sequence[str]
) -> Iterator[tuple[int, Fields]]:
    head = list(islice(lines, _HEADER_WITHIN))
    separator = max(_SEPARATORS, key=lambda each: _best_row(_split(head, each), names))
    rows = _split(chain(head, lines), separator, spaced=_is_spaced(head, separator, names))
    return _name_cells(rows, names, required, separator)


def read_workbook(
    stream: IO[bytes], names: Names, required: Sequence[str]
) -> Iterator[tuple[int, Fields]]:
    """Read the first sheet that has the required columns."""
    import openpyxl  # slow to import

    try:
        book = openpyxl.load_workbook(io.BytesIO(stream.read()), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError):
        raise OSError("it is not an xlsx workbook") from None
    failures = []
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs write a wrong size, which would drop rows
        try:
            rows = _name_cells(enumerate(sheet.values, start=1), names, required)
            if first := next(rows, None):
                return chain([first], rows)
        except NoSuchColumn as error:
            failures.append(error)
    if failures:
        raise failures[0]
    return iter(())


def find_columns(header: Iterable[object], names: Names) -> dict[str, int]:
    folded = [_fold(cell) for cell in header]
    matches = {
        field: [folded.index(name) for name in map(_fold, candidates) if name in folded]
        for field, candidates in names.items()
    }
    return {field: places[0] for field, places in matches.items() if places}


def _best_row(rows: Iterable[_Cells], names: Names) -> tuple[int, int]:
    """The most known headers in one row, and then the most cells."""
    readable = [cells for _, cells in rows if not isinstance(cells, BadMessage)]
    return max(((len(find_columns(row, names)), len(row)) for row in readable), default=(0, 0))


def _is_spaced(head: Sequence[str], separator: str, names: Names) -> bool:
    """A space after the separator is part of the text, unless the header is typed that way too."""
    header = max(head, key=lambda line: len(find_columns(line.split(separator), names)), default="")
    return f"{separator} " in header


def _split(lines: Iterable[str], separator: str, *, spaced: bool = True) -> Iterator[_Cells]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_VALUE_BYTES))
    taken: list[str] = []  # the lines of the row being read

    def taking() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    reader = csv.reader(taking(), delimiter=separator, strict=True, skipinitialspace=spaced)
    while True:
        taken.clear()
        line = reader.line_num + 1
        try:
            cells: Sequence[str] | BadMessage = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            detail = f"A quotation mark is out of place or a cell is too long ({error})"
            cells = BadMessage("invalid_request", f"{detail}; read on at {reader.line_num + 1}.")
        if separator == "\t" and (isinstance(cells, BadMessage) or _are_whole_rows(taken)):
            yield from enumerate((each.rstrip("\r\n").split("\t") for each in taken), start=line)
        else:
            yield line, cells


def _are_whole_rows(lines: Sequence[str]) -> bool:
    """Most programs but Excel write TSV with no quoting, so a mark may be just part of a text."""
    return len(lines) > 1 and "\t" in lines[0] and len({line.count("\t") for line in lines}) == 1


def _name_cells(
    rows: Iterable[_Cells], names: Names, required: Sequence[str], separator: str | None = None
) -> Iterator[tuple[int, Fields]]:
    filled = (
        (line, cells)
        for line, cells in rows
        if isinstance(cells, BadMessage) or not all(map(_blank, cells))
    )
    head = list(islice(filled, _HEADER_WITHIN))
    readable = [(line, cells) for line, cells in head if not isinstance(cells, BadMessage)]
    if not readable:
        yield from head  # type: ignore[misc]
        return
    header_line, header = readable[_find_header([cells for _, cells in readable], names, required)]
    columns = find_columns(header, names)
    if missing := [field for field in required if field not in columns]:
        raise NoSuchColumn(missing[0], header_line, header)

    for line, cells in chain(head, filled):
        if line <= header_line:
            continue
        try:
            if isinstance(cells, BadMessage):
                raise cells
            if separator and not all(map(_blank, cells[len(header) :])):
                cells = _rejoin(cells, len(header), separator)
            values = {field: cells[at] for field, at in columns.items() if at < len(cells)}
            yield line, {field: _to_text(values.get(field)) for field in columns}
        except BadMessage as error:
            yield line, error


def _find_header(rows: Sequence[Sequence[Any]], names: Names, required: Sequence[str]) -> int:
    """The first of the likeliest rows. A title, or a text, may be a word like 评论 too."""

    def likeness(index: int) -> tuple[int, int, bool]:
        found = find_columns(rows[index], names)
        heads_columns = index + 1 < len(rows) and all(len(row) > 1 for row in rows[index:])
        return sum(field in found for field in required), len(found), heads_columns

    return max(range(len(rows)), key=likeness)


def _rejoin(cells: Sequence[str], width: int, separator: str) -> Sequence[str]:
    """Under a single heading, a separator can only be part of the text."""
    if width == 1:
        return [separator.join(cells)]
    detail = (
        f"The row has {len(cells)} cells and the header {width}. Quote cells with {separator!r}."
    )
    raise BadMessage("invalid_request", detail)


def _to_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return "" if cell is None else check(str(cell))


def _blank(cell: object) -> bool:
    return cell is None or not str(cell).strip()


def _fold(name: object) -> str:
    return "".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())
