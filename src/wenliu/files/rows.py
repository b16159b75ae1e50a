"""A file to rows of named fields."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from wenliu.files.delimited import read_delimited
from wenliu.files.headers import Wanted
from wenliu.files.lines import as_text, check, open_bytes, read_lines
from wenliu.files.messages import read_messages
from wenliu.files.row import Row
from wenliu.formats.codec import make_request
from wenliu.formats.text import printable
from wenliu.schemas.errors import BadMessage, WenliuError


def read_rows(
    path: Path,
    required: Sequence[str] = ("text",),
    columns: Mapping[str, str | None] = {},
    encoding: str | None = None,
) -> Iterator[Row]:
    """The non-blank rows, with the fields of `HEADERS` under those names.

    `columns` gives a field's header where the user has named it. A JSON row may still lack a
    required field; a table that does raises `WenliuError`.
    """
    wanted = Wanted(required, {field: name for field, name in columns.items() if name})
    kind, name = Path(path.name.lower().removesuffix(".gz")).suffix, str(path)
    if kind in (".numbers", ".docx", ".pdf", ".parquet"):
        raise WenliuError(f"Cannot read {path}: save it as xlsx, CSV or text.")
    with open_bytes(path) as stream:
        if kind in (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"):
            from wenliu.files.workbooks import read_workbook  # slow to import

            yield from read_workbook(
                stream.read(), name, wanted, is_xlsx=kind in (".xlsx", ".xlsm")
            )
        elif kind in (".csv", ".tsv"):
            yield from read_delimited(read_lines(as_text(stream, encoding)), name, wanted)
        else:
            is_json = kind in (".json", ".jsonl", ".ndjson")
            yield from read_messages(as_text(stream, encoding), name, wanted, is_json=is_json)


def read_examples(
    path: Path,
    required: Sequence[str],
    columns: Mapping[str, str | None],
    encoding: str | None,
    *,
    unlabelled_too: bool = False,
) -> list[dict[str, Any]]:
    """Rows to train or score on, each with its `line`. One bad row is an error for the file.

    With `unlabelled_too`, a label may be blank, and a row with no text either is passed over.
    """
    examples = []
    for row in read_rows(path, required, columns, encoding):
        try:
            if isinstance(row.fields, BadMessage):
                raise row.fields
            example = {**row.fields, "line": row.line}
            for field in ("text", "corrected"):
                make_request({field: example.get(field) or ""}, row.line, field)
            if "label" in required:
                example["label"] = _as_cell(example.get("label"))
            blank = [field for field in required if not (example.get(field) or "").strip()]
            if blank and not (unlabelled_too and "label" in blank):
                name = "corrected text" if blank[0] == "corrected" else blank[0]
                raise BadMessage("invalid_request", f"The {name} is missing.")
        except BadMessage as error:
            raise WenliuError(f"{row.place}: {error.detail}") from None
        if "text" not in blank:
            examples.append(example)
    if not examples:
        raise WenliuError(f"{path} holds no rows.")
    return examples


def _as_cell(value: object) -> str:
    """A JSON list of labels, as a spreadsheet would hold it."""
    return ",".join(map(as_label, value if isinstance(value, list) else [value]))


def as_label(value: object) -> str:
    """One spelling for a label with stray spaces, or a number that was saved as 1.0."""
    if isinstance(value, (list, dict)):
        raise BadMessage("invalid_request", "A row has one label, a string or a number.")
    label = "" if value is None else " ".join(str(value).split())
    if printable(label) != label:  # it would reach terminals, cards and metrics
        raise BadMessage("invalid_request", f"The label {label[:40]!r} holds a control character.")
    label = re.sub("^'(?=[-=+@－＝＋＠])", "", label)  # in a CSV, this kept it from being a formula
    return re.sub(r"^(-?\d+)\.0+$", r"\1", label)


def read_terms(path: Path) -> tuple[str, ...]:
    """One term a line, as in an allow-list or a dictionary."""
    return tuple(line for _, line in numbered_lines(path))


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped."""
    with open_bytes(path) as stream:
        for number, line in enumerate(read_lines(as_text(stream, None)), start=1):
            try:
                if stripped := check(line).strip():
                    yield number, stripped
            except BadMessage:
                raise WenliuError(f"{path}, line {number}: not text. Save it as UTF-8.") from None
