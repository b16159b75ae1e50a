"""Files of messages: lines of text or JSON, or one JSON array."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from typing import Any, TextIO

from wenliu.files.headers import Wanted
from wenliu.files.lines import check, read_lines
from wenliu.files.row import Fields, Row
from wenliu.formats import json
from wenliu.formats.codec import decode_fields
from wenliu.formats.paths import FieldPath, meta_of, request_fields
from wenliu.schemas.errors import BadMessage

# The first line of an array of objects, or of JSON that is spread over lines.
_DOCUMENT = re.compile(r'\s*(\[\s*\{\s*"|[\[{]\s*$|\[\s*\{\s*$)')


def read_messages(text: TextIO, name: str, wanted: Wanted, *, is_json: bool) -> Iterator[Row]:
    """Each line is read as a Kafka value is: JSON, or else plain text."""
    lines = enumerate(read_lines(text), start=1)
    filled = ((number, line) for number, line in lines if line.strip())
    number, first = next(filled, (0, ""))
    if _DOCUMENT.match(first) or (is_json and first.lstrip().startswith("[")):
        yield from _rows(_items(first + text.read()), f"{name}, item", wanted, is_json=True)
    elif first:
        yield from _rows(chain([(number, first)], filled), f"{name}, line", wanted, is_json=is_json)


def _items(document: str) -> Iterable[tuple[int, str]]:
    try:
        return enumerate(map(bytes.decode, json.split(check(document).encode())), start=1)
    except (BadMessage, ValueError, RecursionError) as error:
        raise OSError(str(error).removesuffix(".")) from None


def _rows(
    lines: Iterable[tuple[int, str]], source: str, wanted: Wanted, *, is_json: bool
) -> Iterator[Row]:
    columns = lru_cache(maxsize=64)(wanted.columns)  # keys are matched as a table's headers are
    paths = {name: FieldPath(path) for name, path in wanted.named.items()}
    for number, line in lines:
        line = line.rstrip("\r\n")
        try:
            value = check(line).encode()
            declared = "application/json" if is_json or json.recognises(value) else "text/plain"
            fields = decode_fields(value, declared)
        except BadMessage as error:
            yield Row(source, number, error, ("text",), [line])
            continue
        header, cells = tuple(fields), list(fields.values())
        found = {name: cells[at] for name, at in columns(header).items()}
        if "text" in paths:
            found["meta"] = meta_of(fields)
        nested = {name: path for name, path in paths.items() if name not in found}
        yield Row(source, number, _follow(fields, nested, found), header, cells)


def _follow(event: dict[str, Any], paths: Mapping[str, FieldPath], found: dict[str, Any]) -> Fields:
    """The row's fields: those `found` at the top level, and those that `paths` lead to."""
    fields = event | found
    if text := paths.get("text"):
        try:
            own = request_fields(event, text)
        except BadMessage as error:
            return error
        if own is not event:
            found = {name: value for name, value in found.items() if name != "lang"}
            fields = own | found | {"text": own[text.name]}
    for name, path in paths.items():
        if name != "text":
            fields[name] = path.find(event)
            if fields[name] is None and not (miss := path.miss(event)).is_null:
                return BadMessage("invalid_request", miss.detail)
    return fields
