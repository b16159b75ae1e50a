"""Bytes to requests, and results to bytes."""

import base64
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from types import ModuleType
from typing import Any, Literal

from pydantic import ValidationError

from wenliu.formats import binary, json, msgpack, text
from wenliu.schemas.errors import BadMessage
from wenliu.schemas.messages import (
    MAX_META_CONTAINERS,
    MAX_META_DEPTH,
    MAX_TEXT_CHARACTERS,
    MAX_VALUE_BYTES,
    DeadLetter,
    PlainRequest,
    Request,
)

READERS = (msgpack, json, binary, text)  # asked in this order
_BY_CONTENT_TYPE = {name: reader for reader in READERS for name in reader.CONTENT_TYPES}
_PLAIN_DECODERS = {reader: reader.decode_plain for reader in (msgpack, json)}

Schemaless = Literal["msgpack", "json"]
Format = Literal[Schemaless, "avro"]
CONTENT_TYPES: Mapping[Format, str] = {
    "msgpack": "application/msgpack",
    "json": "application/json",
    "avro": "application/avro",
}
ENCODERS = {"msgpack": msgpack.encode, "json": json.encode}
_NOT_ENCODABLE = TypeError, OverflowError, ValueError, RecursionError


def plain_request(value: bytes, content_type: str | None) -> PlainRequest | None:
    """Decoded and checked in one pass. For any other value, `make_request` has the last word."""
    if not (decode := _PLAIN_DECODERS.get(reader_for(value, content_type))):
        return None
    try:
        request: PlainRequest = decode(value)
    except (TypeError, ValueError, OverflowError, RecursionError):
        return None
    if request.meta:
        _check_meta(request.meta)
    return request


def decode_fields(
    value: bytes | None, content_type: str | None, text_field: str = "text"
) -> dict[str, Any]:
    """Read a record's value as a map, or raise `BadMessage`."""
    if value is None:
        raise BadMessage("null_value", "The record has no value.")
    return as_fields(decode_value(value, content_type), text_field)


def decode_value(value: bytes, content_type: str | None) -> object:
    return decode_with(reader_for(value, content_type), value)


def reader_for(value: bytes, content_type: str | None) -> ModuleType:
    if len(value) > MAX_VALUE_BYTES:
        raise too_large()
    if content_type:
        return _declared(content_type)
    for reader in READERS:
        if reader.recognises(value):
            break
    return reader


def decode_with(reader: ModuleType, value: bytes) -> object:
    try:
        return reader.decode(value)
    except RecursionError:
        detail = f"The message is nested deeper than {MAX_META_DEPTH} levels."
        raise BadMessage("meta_too_deep", detail) from None


def too_large() -> BadMessage:
    return BadMessage("value_too_large", f"The value is over {MAX_VALUE_BYTES:,} bytes.")


def as_fields(message: object, text_field: str = "text") -> dict[str, Any]:
    return {text_field: message} if isinstance(message, str) else _as_map(message)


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
    if request.meta:
        _check_meta(request.meta)
    return request


def encode(message: object, output_format: Schemaless) -> bytes:
    """Write a message, or raise `BadMessage` if the format cannot hold its `id` or `meta`."""
    try:
        return ENCODERS[output_format](message)
    except _NOT_ENCODABLE as error:
        raise _not_encodable("`id` or `meta`", output_format, error) from None


@contextmanager
def encoding(subject: str, output_format: str) -> Iterator[None]:
    """Turn an encoder's failure into `BadMessage`."""
    try:
        yield
    except _NOT_ENCODABLE as error:
        raise _not_encodable(subject, output_format, error) from None


def parse_output(value: bytes, *, exactly: bool = False) -> dict[str, Any]:
    """Read a worker's output, as msgpack or JSON. `exactly` rounds no decimal."""
    if msgpack.recognises(value):
        return _as_map(decode_with(msgpack, value))
    return _as_map(json.decode_exactly(value) if exactly else decode_with(json, value))


def to_dead_letter(fields: dict[str, Any]) -> DeadLetter:
    if isinstance(value := fields.get("value"), str):
        fields = {**fields, "value": base64.b64decode(value)}
    headers = [
        (name, base64.b64decode(value) if isinstance(value, str) else value)
        for name, value in fields.get("headers", ())
    ]
    return DeadLetter.model_validate({**fields, "headers": headers})


def _not_encodable(subject: str, output_format: str, error: Exception) -> BadMessage:
    cause = "a string is not valid Unicode" if isinstance(error, UnicodeError) else error
    detail = f"{subject} cannot be written as {output_format}: {cause}."
    return BadMessage("result_not_encodable", detail)


@lru_cache(16)
def _declared(content_type: str) -> ModuleType:
    name = content_type.partition(";")[0].strip('" \t').lower()  # Spring writes it in quotes
    try:
        return json if name.endswith("+json") else _BY_CONTENT_TYPE[name]
    except KeyError:
        detail = f"The content-type {content_type[:80]!r} is none of {', '.join(_BY_CONTENT_TYPE)}."
        raise BadMessage("unsupported_content_type", detail) from None


def _as_map(message: object) -> dict[str, Any]:
    if not isinstance(message, dict):
        raise BadMessage("invalid_request", f"Expected a map, not {type(message).__name__}.")
    return message


def _check_meta(meta: dict[Any, Any]) -> None:
    """A level at a time, and keys too: in msgpack, a key may be a nested array."""
    level: list[Any] = [meta]
    containers = 0
    for _ in range(MAX_META_DEPTH):
        if (containers := containers + len(level)) > MAX_META_CONTAINERS:
            detail = f"`meta` may hold at most {MAX_META_CONTAINERS:,} maps and lists."
            raise BadMessage("invalid_request", detail)
        level = [
            child
            for each in level
            for child in (chain(each, each.values()) if isinstance(each, dict) else each)
            if isinstance(child, (dict, list, tuple))
        ]
        if not level:
            return
    raise BadMessage("meta_too_deep", f"`meta` is nested deeper than {MAX_META_DEPTH} levels.")
