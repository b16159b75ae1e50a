"""Spreadsheets. openpyxl reads xlsx, as only it sees formulas, formats and 18-digit numbers."""

import io
import logging
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from wenliu.files.headers import Wanted, fold
from wenliu.files.row import Row
from wenliu.files.tables import Line, MissingColumn, Table, open_table
from wenliu.schemas.errors import BadMessage

Sheets = Iterator[tuple[str, Iterable[Line]]]  # the visible ones, by title

_LEADING_ZEROS = re.compile("00+")


def read_workbook(content: bytes, name: str, wanted: Wanted, *, is_xlsx: bool) -> Iterator[Row]:
    """The first visible sheet with the required columns, and each further one with the same."""
    tables: dict[str, Table] = {}
    failures: dict[str, MissingColumn] = {}
    with _damage_named():
        sheets = list(_xlsx_sheets(content) if is_xlsx else _other_sheets(content))
    for title, lines in sheets:
        source = f"{name}, sheet {title}, line" if len(sheets) > 1 else f"{name}, line"
        try:
            if table := open_table(lines, source, wanted):
                tables[title] = table
        except MissingColumn as error:
            failures[title] = error
    if failures and not tables:
        raise next(iter(failures.values()))

    headers = {
        title: [fold(table.header[table.columns[field]]) for field in wanted.required]
        for title, table in tables.items()
    }
    alike = [title for title in tables if headers[title] == next(iter(headers.values()))]
    for title in [*failures, *(title for title in tables if title not in alike)]:
        logging.warning("%s: sheet %r is left out, as it has other columns.", name, title)
    for title in alike:
        yield from tables[title].rows(title, id_prefix="" if title == alike[0] else f"{title}:")


@contextmanager
def _damage_named() -> Iterator[None]:
    """The parsers of zip, XML and cells have no exception in common."""
    try:
        yield
    except Exception as error:
        raise OSError(f"it is damaged, has a password, or is no workbook ({error})") from None


def _xlsx_sheets(content: bytes) -> Sheets:
    @cache
    def book(data_only: bool) -> Any:
        with warnings.catch_warnings(action="ignore"):  # of each style that it passes over
            opened = openpyxl.load_workbook(io.BytesIO(content), True, data_only=data_only)
        for sheet in opened.worksheets:
            sheet.reset_dimensions()  # some programs write a wrong size, which would drop rows
        return opened

    def stored_rows(title: str) -> Iterator[tuple[int, Any]]:
        """Formulas' results take a second pass, which goes no further than the last formula."""
        yield from enumerate(book(data_only=True)[title].rows, start=1)

    def lines(sheet: Any) -> Iterator[Line]:
        stored = stored_rows(sheet.title)
        with _damage_named():
            for number, cells in enumerate(sheet.rows, start=1):
                results = cells
                if any(cell.data_type == "f" for cell in cells):
                    results = next(row for at, row in stored if at == number)
                yield Line(number, list(map(_value, cells, results)))

    for sheet in book(data_only=False).worksheets:
        if sheet.sheet_state == "visible":
            yield sheet.title, lines(sheet)


def _value(cell: Any, result: Any) -> object:
    value = result.value
    if cell.data_type == "f" and value is None and result.data_type == "n":
        detail = f"{cell.coordinate} is a formula with no stored value. Open the file and save it."
        return BadMessage("invalid_request", detail)
    if isinstance(value, str) and "_x" in value:  # an emoji is escaped as two surrogates
        return unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if type(value) is int and _LEADING_ZEROS.fullmatch(cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return _whole(value)


def _other_sheets(content: bytes) -> Sheets:
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    for sheet in book.sheets_metadata:
        if sheet.visible == SheetVisibleEnum.Visible:
            rows = book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(False)
            yield sheet.name, [Line(n, list(map(_whole, row))) for n, row in enumerate(rows, 1)]


def _whole(value: object) -> object:
    """Past 2**53, a float's integer could end in digits that the user never wrote."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value
