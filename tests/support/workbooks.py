"""xlsx files, as bytes."""

import io
import re
import zipfile

import openpyxl


def workbook(*sheets, hide=None):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for index, rows in enumerate(sheets):
        sheet = book.create_sheet(f"Sheet{index + 1}")
        sheet.sheet_state = "hidden" if index == hide else "visible"
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


def rewritten(book, pattern, replacement):
    """The workbook with its XML changed, into what other programs write."""
    saved = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(book)) as source, zipfile.ZipFile(saved, "w") as target:
        for name in source.namelist():
            target.writestr(name, re.sub(pattern, replacement, source.read(name).decode()))
    return saved.getvalue()
