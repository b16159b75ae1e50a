"""msgpack."""

import re

import msgspec

from wenliu.schemas.errors import BadMessage

CONTENT_TYPES = ("application/msgpack", "application/x-msgpack")
encode = msgspec.msgpack.encode
recognises = re.compile(rb"[\x80-\x8f\xde\xdf]").match  # a map's first byte


def decode(value: bytes) -> object:
    try:
        return msgspec.msgpack.decode(value)
    except (TypeError, ValueError, OverflowError) as error:
        detail = f"The value is not valid msgpack, nor UTF-8 text: {error}."
        raise BadMessage("invalid_msgpack", detail) from None
