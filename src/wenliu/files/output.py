"""Write a user's rows back with the results beside them, as xlsx or CSV."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile

from wenliu.files.headers import fold, is_blank
from wenliu.files.row import Row
from wenliu.formats import json
from wenliu.schemas.errors import BadMessage, WenliuError

Results = Mapping[str, object]  # by column
_Column = tuple[str, int]  # a header, and how many columns before it have the same

_XLSX_ROWS, _XLSX_CHARACTERS = 1_048_575, 32_767
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?%?|-")
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_UNDECODED = re.compile("[\ud800-\udfff]")


def check_output(path: Path, suffixes: Sequence[str], source: Path | None) -> None:
    """Refuse now what would otherwise fail, or destroy the input, after all the work."""
    if path.suffix.lower() not in suffixes:
        raise WenliuError(f"Cannot write {path}: its name must end in {' or '.join(suffixes)}.")
    if source and path.exists():
        read = os.fstat(0) if source == Path("-") else source.exists() and source.stat()
        if read and os.path.samestat(read, path.stat()):
            raise WenliuError(f"Cannot write {path}: it is the input. Choose another name.")
    with _failure_named(path):
        TemporaryFile(dir=path.parent).close()


def write_whole(path: Path, content: bytes) -> None:
    """The file appears whole, or stays as it was."""
    unfinished = path.with_name(f".{path.name}.{os.getpid()}.partial")
    with _failure_named(path):
        try:
            unfinished.write_bytes(content)
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)


def write_table(path: Path, rows: Sequence[Row], results: Sequence[Results]) -> None:
    """Sheets and JSON objects may differ in their columns, so the table has those of all."""
    is_xlsx = path.suffix.lower() == ".xlsx"
    if is_xlsx and len(rows) > _XLSX_ROWS:
        raise WenliuError(f"Cannot write {path}: Excel takes {_XLSX_ROWS:,} rows. Write a CSV.")
    notes = [_notes(row, is_xlsx) for row in rows]
    sheets = len({row.sheet for row in rows}) > 1
    own = list(dict.fromkeys(column for row in rows for column in _by_column(row)))
    added = _in_order(results) + ["sheet"] * sheets + ["note"] * any(notes)
    taken = {fold(name) for name, _ in own}
    header = [name for name, _ in own] + [_unused(name, taken) for name in added]

    def cells(row: Row, result: Results, note: str) -> list[object]:
        theirs, ours = _by_column(row), {**result, "sheet": row.sheet, "note": note}
        return [*(_plain(theirs.get(column)) for column in own), *map(_plain, map(ours.get, added))]

    table = chain([list(map(_plain, header))], map(cells, rows, results, notes))
    with _failure_named(path):  # openpyxl writes a temporary file
        content = _as_xlsx(table) if is_xlsx else _as_csv(table)
    write_whole(path, content)


@contextmanager
def _failure_named(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WenliuError(f"Cannot write {path}: {error.strerror}.") from None


def _by_column(row: Row) -> dict[_Column, object]:
    """Cells past the header have a blank one, and so may several within it."""
    seen: Counter[str] = Counter()
    cells = {}
    for at in range(max(len(row.header), len(row.cells))):
        name = row.header[at] if at < len(row.header) else ""
        cell = row.cells[at] if at < len(row.cells) else None
        if name or not is_blank(cell) or any(row.header[at:]):
            cells[name, seen[name]] = cell
        seen[name] += 1
    return cells


def _in_order(results: Iterable[Results]) -> list[str]:
    """Every row's columns, in the order of the row that has most."""
    shapes = sorted(dict.fromkeys(map(tuple, results)), key=len, reverse=True)
    return list(dict.fromkeys(chain(*shapes)))


def _unused(name: str, taken: set[str]) -> str:
    while fold(name) in taken:
        name = f"wenliu_{name}"
    return name


def _notes(row: Row, is_xlsx: bool) -> str:
    """Where the user's own cells could not be given back as they were."""
    notes = [cell.detail for cell in row.cells if isinstance(cell, BadMessage)]
    texts = [cell for cell in map(_plain, row.cells) if isinstance(cell, str)]
    if is_xlsx and any(len(_escaped(text)) > _XLSX_CHARACTERS for text in texts):
        notes.append(f"A cell is cut to the {_XLSX_CHARACTERS:,} characters that Excel takes.")
    if any(isinstance(cell, str) and _UNDECODED.search(cell) for cell in row.cells):
        notes.append("Bytes that are not text in the file's encoding are replaced.")
    return " ".join(notes)


def _plain(cell: object) -> object:
    if isinstance(cell, str):
        return _UNDECODED.sub("\ufffd", cell) or None
    if isinstance(cell, (dict, list)):
        return json.encode(cell).decode()
    return None if isinstance(cell, BadMessage) else cell


def _as_csv(table: Iterable[Sequence[object]]) -> bytes:
    """With the byte order mark, without which Chinese Excel reads it as GBK."""

    def inert(cell: object) -> object:
        is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
        return f"'{cell}" if is_formula else cell

    with io.TextIOWrapper(written := io.BytesIO(), "utf-8-sig", newline="") as text:
        csv.writer(text).writerows(map(inert, cells) for cells in table)
        text.flush()
        return written.getvalue()


def _as_xlsx(table: Iterable[Sequence[object]]) -> bytes:
    from openpyxl import Workbook  # slow to import
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("wenliu")
    sheet.freeze_panes = "A2"

    def typed(value: object) -> object:
        if type(value) is int and abs(value) >= 10**11:  # Excel would show 1E+11, and round
            value = str(value)
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(sheet, _escaped(value))
        cell.data_type = "s"  # even if it reads as a formula or as #N/A
        return cell

    for cells in table:
        sheet.append(list(map(typed, cells)))
    book.save(written := io.BytesIO())
    return written.getvalue()


def _escaped(text: str) -> str:
    return _NOT_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
