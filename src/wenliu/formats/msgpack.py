"""msgpack."""

import re
from typing import Any

import msgspec

from wenliu.schemas.errors import BadMessage
from wenliu.schemas.messages import PlainRequest

CONTENT_TYPES = ("application/msgpack", "application/x-msgpack")
encode = msgspec.msgpack.encode
recognises = re.compile(rb"[\x80-\x8f\xde\xdf]").match  # a map's first byte
decode_plain = msgspec.msgpack.Decoder(PlainRequest).decode
_fields = msgspec.msgpack.Decoder(dict[Any, msgspec.Raw]).decode
_HEADER_BYTES = {0xDE: 3, 0xDF: 5}  # a map of under 16 fields has its count in its first byte


def decode(value: bytes) -> object:
    try:
        return msgspec.msgpack.decode(value)
    except (TypeError, ValueError, OverflowError) as error:
        detail = f"The value is not valid msgpack, nor UTF-8 text: {error}."
        raise BadMessage("invalid_msgpack", detail) from None


def with_field(document: bytes, name: str, value: object) -> bytes:
    """A new field is added to the map's own bytes, so even a repeated key stays."""
    if encode(name) in document and name in (fields := _fields(document)):
        return encode(fields | {name: value})
    start = _HEADER_BYTES.get(document[0], 1)
    count = 1 + (int.from_bytes(document[1:start]) if start > 1 else document[0] & 0x0F)
    header = bytes([0x80 | count]) if count < 16 else b"\xdf" + count.to_bytes(4)
    return header + document[start:] + encode({name: value})[1:]
