"""Bytes to requests, and results to bytes."""

import base64
import re
from collections.abc import Callable, Mapping
from typing import Any, Literal

import msgspec
from pydantic import ValidationError

from wenliu.schemas.errors import BadMessage
from wenliu.schemas.messages import (
    MAX_META_DEPTH,
    MAX_TEXT_CHARACTERS,
    MAX_VALUE_BYTES,
    DeadLetter,
    Request,
)

Format = Literal["msgpack", "json"]

CONTENT_TYPES: Mapping[Format, str] = {"msgpack": "application/msgpack", "json": "application/json"}
ENCODERS: Mapping[Format, Callable[[object], bytes]] = {
    "msgpack": msgspec.msgpack.encode,
    "json": msgspec.json.encode,
}

_BOM = b"\xef\xbb\xbf"
_OPENING = re.compile(rb'(?P<msgpack>[\x80-\x8f\xde\xdf])|(?:\xef\xbb\xbf)?\s*\{\s*["}]')
# Escaped backslashes and whole pairs are matched only so that they are stepped over.
_LONE_SURROGATE = re.compile(rb"(?i)(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w")
_TOO_DEEP = f"The message is nested deeper than {MAX_META_DEPTH} levels."


def decode_fields(
    value: bytes | None, content_type: str | None, text_field: str = "text"
) -> dict[str, Any]:
    """Read a record's value as a map, or raise `BadMessage`."""
    if value is None:
        raise BadMessage("null_value", "The record has no value.")
    if len(value) > MAX_VALUE_BYTES:
        raise BadMessage("value_too_large", f"The value is over {MAX_VALUE_BYTES:,} bytes.")
    parse = _parser(value, content_type)
    return _as_map(parse(value)) if parse else {text_field: _parse_text(value)}


def make_request(
    fields: dict[str, Any], default_id: str | int, text_field: str = "text"
) -> Request:
    """Check a message's fields against the schema and the limits, or raise `BadMessage`."""
    if text_field in fields:
        fields["text"] = fields[text_field]
    elif "text" not in fields:  # which is how our own senders write it
        raise BadMessage("invalid_request", f"The field `{text_field}` is missing.")
    if fields.get("id") is None:
        fields["id"] = default_id
    try:
        request: Request = Request.__pydantic_validator__.validate_python(fields)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        field = text_field if problem["loc"][0] == "text" else problem["loc"][0]
        raise BadMessage("invalid_request", f"`{field}`: {problem['msg']}.") from None
    if (length := len(request.text)) > MAX_TEXT_CHARACTERS:
        detail = f"The text has {length:,} characters; the limit is {MAX_TEXT_CHARACTERS:,}."
        raise BadMessage("text_too_long", detail)
    if request.meta and _nests_deeper(request.meta, MAX_META_DEPTH):
        raise BadMessage("meta_too_deep", f"`meta` is nested deeper than {MAX_META_DEPTH} levels.")
    return request


def encode(message: object, output_format: Format) -> bytes:
    """Write a message, or raise `BadMessage` if the format cannot hold its `id` or `meta`."""
    try:
        return ENCODERS[output_format](message)
    except (TypeError, OverflowError, UnicodeEncodeError) as error:
        cause = "a string is not valid Unicode" if isinstance(error, UnicodeError) else error
        detail = f"`id` or `meta` cannot be written as {output_format}: {cause}."
        raise BadMessage("result_not_encodable", detail) from None


def parse_output(value: bytes) -> dict[str, Any]:
    """Read a result or a dead letter, in either output format."""
    return _as_map((_parser(value, None) or _parse_json)(value))


def to_dead_letter(fields: dict[str, Any]) -> DeadLetter:
    if isinstance(value := fields.get("value"), str):
        fields = {**fields, "value": base64.b64decode(value)}
    return DeadLetter.model_validate(fields)


def _parse_json(value: bytes) -> Any:
    if b"\\ud" in value or b"\\uD" in value:
        # Half an emoji, cut upstream, becomes U+FFFD: one code point for one, so offsets hold.
        value = _LONE_SURROGATE.sub(lambda match: match[1] or rb"\ufffd", value)
    try:
        return msgspec.json.decode(value.removeprefix(_BOM))
    except ValueError as error:
        raise BadMessage("invalid_json", f"The value is not valid JSON: {error}.") from None
    except RecursionError:
        raise BadMessage("meta_too_deep", _TOO_DEEP) from None


def _parse_msgpack(value: bytes) -> Any:
    try:
        return msgspec.msgpack.decode(value)
    except (TypeError, ValueError, OverflowError) as error:
        detail = f"The value is not valid msgpack, nor UTF-8 text: {error}."
        raise BadMessage("invalid_msgpack", detail) from None
    except RecursionError:
        raise BadMessage("meta_too_deep", _TOO_DEEP) from None


def _parse_text(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError as error:
        raise BadMessage("invalid_utf8", f"The text is not UTF-8 at byte {error.start}.") from None


_PARSERS: Mapping[str, Callable[[bytes], Any] | None] = {
    "application/msgpack": _parse_msgpack,
    "application/x-msgpack": _parse_msgpack,
    "application/json": _parse_json,
    "text/plain": None,
}


def _parser(value: bytes, content_type: str | None) -> Callable[[bytes], Any] | None:
    """The parser for this value, or None for plain text."""
    if not content_type:
        opening = _OPENING.match(value)
        return opening and (_parse_msgpack if opening["msgpack"] else _parse_json)
    try:
        return _PARSERS[content_type.partition(";")[0].strip().lower()]
    except KeyError:
        detail = f"The content-type {content_type[:80]!r} is none of {', '.join(_PARSERS)}."
        raise BadMessage("unsupported_content_type", detail) from None


def _as_map(message: object) -> dict[str, Any]:
    if not isinstance(message, dict):
        raise BadMessage("invalid_request", f"Expected a map, not {type(message).__name__}.")
    return message


def _nests_deeper(container: dict[Any, Any] | list[Any] | tuple[Any, ...], levels: int) -> bool:
    children = container.values() if isinstance(container, dict) else container
    return levels == 0 or any(
        _nests_deeper(child, levels - 1)
        for child in children
        if isinstance(child, (dict, list, tuple))
    )
