"""msgpack."""

import re
from typing import Any

import msgspec

from wenliu.schemas.errors import BadMessage

CONTENT_TYPES = ("application/msgpack", "application/x-msgpack")
encode = msgspec.msgpack.encode
recognises = re.compile(rb"[\x80-\x8f\xde\xdf]").match  # a map's first byte
_fields = msgspec.msgpack.Decoder(dict[Any, msgspec.Raw]).decode


def decode(value: bytes) -> object:
    try:
        return msgspec.msgpack.decode(value)
    except (TypeError, ValueError, OverflowError) as error:
        detail = f"The value is not valid msgpack, nor UTF-8 text: {error}."
        raise BadMessage("invalid_msgpack", detail) from None


def with_field(document: bytes, name: str, value: object) -> bytes:
    """The map with one field set. The others' values are copied byte for byte."""
    return encode(_fields(document) | {name: value})
