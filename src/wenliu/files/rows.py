"""A file to rows of named fields, and to requests."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from wenliu.files.lines import check, open_bytes, read_lines
from wenliu.files.tables import (
    Fields,
    Names,
    NoSuchColumn,
    find_columns,
    read_delimited,
    read_workbook,
)
from wenliu.formats.codec import decode_fields, make_request
from wenliu.schemas.errors import BadMessage, WenliuError
from wenliu.schemas.messages import Request
from wenliu.settings import FileSettings

HEADERS: Names = {
    "text": (
        *("text", "文本", "内容", "內容", "评论", "評論", "评论内容", "评价内容", "正文", "句子"),
        *("content", "review", "comment", "sentence", "message", "question", "问题", "消息"),
    ),
    "label": (
        *("label", "标签", "標籤", "类别", "類別", "分类"),
        *("class", "category", "intent", "意图"),
    ),
    "corrected": ("corrected", "correction", "正确文本", "修改后", "纠正后"),
    "id": ("id", "编号", "編號"),
    "lang": ("lang",),
}


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    fields: Fields  # or what is wrong with this row; the rows after it can still be read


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
    names = {**HEADERS, **{field: (name,) for field, name in columns.items() if name}}
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    if kind in (".xls", ".ods", ".numbers", ".docx", ".pdf", ".parquet"):
        raise WenliuError(f"Cannot read {path}: save it as xlsx, CSV or text.")
    with open_bytes(path) as stream:
        try:
            if kind in (".xlsx", ".xlsm"):
                rows = read_workbook(stream, names, required)
            elif kind in (".csv", ".tsv"):
                rows = read_delimited(read_lines(stream, encoding), names, required)
            else:
                is_json = kind in (".json", ".jsonl", ".ndjson")
                rows = _rename(_read_messages(read_lines(stream, encoding), is_json), names)
            yield from (Row(line, fields) for line, fields in rows)
        except NoSuchColumn as error:
            option = "text" if error.field == "text" else "label"
            raise WenliuError(
                f"{path}, line {error.line}: no {error.field} column among {error.found}. Call it "
                f"{' or '.join(names[error.field][:2])}, or name it with --{option}-field."
            ) from None


def read_requests(
    path: Path, settings: FileSettings, default_id: Callable[[int], str | int] = int
) -> Iterator[tuple[int, Request | BadMessage]]:
    """Each row's line number, from which its default id is made, and its request."""
    for row in read_rows(path, columns={"text": settings.text_field}, encoding=settings.encoding):
        try:
            if isinstance(row.fields, BadMessage):
                raise row.fields
            for field in ("id", "lang"):
                if row.fields.get(field) == "":
                    del row.fields[field]
            yield row.line, make_request(row.fields, default_id(row.line))
        except BadMessage as error:
            yield row.line, error


def read_examples(
    path: Path, required: Sequence[str], columns: Mapping[str, str | None], encoding: str | None
) -> list[dict[str, Any]]:
    """Rows to train or score on, each with its `line`. One bad row is an error for the file."""
    examples = []
    for row in read_rows(path, required, columns, encoding):
        try:
            if isinstance(row.fields, BadMessage):
                raise row.fields
            example = {**row.fields, "line": row.line}
            for field in ("text", "corrected"):
                make_request({field: example.get(field) or ""}, row.line, field)
            if "label" in required:
                example["label"] = _label(example.get("label"))
            if blank := [field for field in required if not (example.get(field) or "").strip()]:
                name = "corrected text" if blank[0] == "corrected" else blank[0]
                raise BadMessage("invalid_request", f"The {name} is missing.")
        except BadMessage as error:
            raise WenliuError(f"{path}, line {row.line}: {error.detail}") from None
        examples.append(example)
    if not examples:
        raise WenliuError(f"{path} holds no rows.")
    return examples


def _label(value: object) -> str:
    """One spelling for a label with stray spaces, or a number that was saved as 1.0."""
    if isinstance(value, (list, dict)):
        raise BadMessage("invalid_request", "A row has one label, a string or a number.")
    return "" if value is None else re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(str(value).split()))


def read_terms(path: Path) -> tuple[str, ...]:
    """One term a line, as in an allow-list or a dictionary."""
    terms = []
    with open_bytes(path) as stream:
        for number, line in enumerate(read_lines(stream, None), start=1):
            try:
                terms.append(check(line).strip())
            except BadMessage:
                raise WenliuError(f"{path}, line {number}: not text. Save it as UTF-8.") from None
    return tuple(filter(None, terms))


def _rename(rows: Iterator[tuple[int, Fields]], names: Names) -> Iterator[tuple[int, Fields]]:
    """A JSON object's keys are matched as a table's headers are."""

    @lru_cache(maxsize=64)
    def renamings(keys: tuple[str, ...]) -> dict[str, str]:
        return {field: keys[at] for field, at in find_columns(keys, names).items()}

    for number, fields in rows:
        if isinstance(fields, dict):
            fields |= {field: fields[key] for field, key in renamings(tuple(fields)).items()}
        yield number, fields


def _read_messages(lines: Iterator[str], is_json: bool) -> Iterator[tuple[int, Fields]]:
    """Each line is read as a Kafka value is: a JSON object, or else plain text."""
    for number, line in enumerate(lines, start=1):
        if is_json and number == 1 and line.lstrip().startswith("["):
            raise OSError("it is one JSON array. Give one object a line, as `jq -c '.[]'` writes")
        if not line.strip():
            continue
        try:
            value = check(line.rstrip("\r\n")).encode()
            # No UTF-8 line is msgpack, whatever its first byte.
            undeclared = None if value.lstrip().startswith(b"{") else "text/plain"
            yield number, decode_fields(value, "application/json" if is_json else undeclared)
        except BadMessage as error:
            yield number, error
