"""Write a user's rows back with the results beside them, as xlsx or CSV."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile

from more_itertools import spy
from rich.cells import cell_len

from wenliu.files.headers import fold, is_blank
from wenliu.files.row import Row
from wenliu.files.spool import Spool
from wenliu.formats import json
from wenliu.schemas.errors import BadMessage, WenliuError

Results = Mapping[str, object]  # by column
_Column = tuple[str, int]  # a header, and how many columns before it have the same

_XLSX_ROWS, _XLSX_CHARACTERS = 1_048_575, 32_767
_SAMPLE_ROWS, _WIDEST = 100, 60  # for the columns' widths
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")  # East Asian Excel may take the wide ones too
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


class OutputTable:
    """Sheets and JSON objects may differ in their columns, so the table has those of all."""

    def __init__(self, path: Path, rows: int) -> None:
        self._path, self._is_xlsx = path, path.suffix.lower() == ".xlsx"
        if self._is_xlsx and rows > _XLSX_ROWS:
            raise WenliuError(f"Cannot write {path}: Excel takes {_XLSX_ROWS:,} rows. Write a CSV.")
        self._rows: Spool[tuple[dict[_Column, object], Results]] = Spool()
        self._own: dict[_Column, None] = {}
        self._added: dict[tuple[str, ...], None] = {}  # each set of columns that results have had
        self._sheets: set[str | None] = set()
        self._has_notes = False

    def add(self, row: Row, results: Results) -> None:
        own = {column: _plain(cell) for column, cell in _by_column(row).items()}
        note = _note(row, own.values() if self._is_xlsx else ())
        self._rows.append((own, {**results, "sheet": row.sheet, "note": note}))
        self._own |= dict.fromkeys(own)
        self._added[tuple(results)] = None
        self._sheets.add(row.sheet)
        self._has_notes |= bool(note)

    def write(self) -> None:
        added = [*dict.fromkeys(chain(*sorted(self._added, key=len, reverse=True)))]
        added += ["sheet"] * (len(self._sheets) > 1) + ["note"] * self._has_notes
        names = [name for name, _ in self._own]
        header = [*names, *(_unused(name, set(map(fold, names))) for name in added)]
        body = (
            [*map(own.get, self._own), *(_plain(results.get(name)) for name in added)]
            for own, results in self._rows
        )
        table = chain([list(map(_plain, header))], body)
        with _failure_named(self._path):  # openpyxl writes a temporary file
            content = _as_xlsx(table) if self._is_xlsx else _as_csv(table)
        write_whole(self._path, content)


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


def _unused(name: str, taken: set[str]) -> str:
    while fold(name) in taken:
        name = f"wenliu_{name}"
    return name


def _note(row: Row, for_excel: Iterable[object]) -> str:
    """Where the user's own cells could not be given back as they were."""
    notes = [cell.detail for cell in row.cells if isinstance(cell, BadMessage)]
    if any(isinstance(cell, str) and len(_escaped(cell)) > _XLSX_CHARACTERS for cell in for_excel):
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
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    sheet = book.create_sheet("wenliu")
    sheet.freeze_panes = "A2"
    sample, table = spy(table, _SAMPLE_ROWS)
    for number, column in enumerate(zip(*sample, strict=True), start=1):
        widest = max(cell_len(str(cell or "")[:_WIDEST]) for cell in column)
        sheet.column_dimensions[get_column_letter(number)].width = min(widest + 3, _WIDEST)

    def typed(value: object) -> object:
        if type(value) is int and abs(value) >= 10**11:  # Excel would show 1E+11, and round
            value = str(value)
        if not isinstance(value, str):
            return value
        if not value.startswith(("=", "#")):
            return _escaped(value)
        cell = WriteOnlyCell(sheet, _escaped(value))
        cell.data_type = "s"  # or it would be a formula, or an error such as #N/A
        return cell

    with closing(sheet):  # even on a full disk, or it fails once more as Python exits
        for cells in table:
            sheet.append(list(map(typed, cells)))
    book.save(written := io.BytesIO())
    return written.getvalue()


def _escaped(text: str) -> str:
    return _NOT_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
