"""JSON, also behind Confluent's five bytes or encoded once more as a string."""

import re
from decimal import Decimal

import msgspec

from wenliu.schemas.errors import BadMessage
from wenliu.schemas.messages import PlainRequest

CONTENT_TYPES = ("application/json",)
encode = msgspec.json.Encoder(decimal_format="number").encode
decode_plain = msgspec.json.Decoder(PlainRequest).decode
_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode

_PREFIX = re.compile(rb"\xef\xbb\xbf|\0....(?=\s*\{)", re.DOTALL)
# What opens so is meant as a map, so if it is not valid JSON, it is still no text.
_OBJECT = re.compile(rb"""(?:%s)?\s*(?:\[\s*)?\{\s*\\*["'}]""" % _PREFIX.pattern, re.DOTALL)
# Without an escape, a JSON string reads the same as a text in quotation marks.
_ARRAY_OR_ESCAPED_STRING = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\[|"[^"\\]*\\)')
# Escaped backslashes and whole pairs are matched only so that they are stepped over.
_LONE_SURROGATE = re.compile(rb"(?i)(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w")


def recognises(value: bytes) -> bool:
    if _OBJECT.match(value):
        return True
    return bool(_ARRAY_OR_ESCAPED_STRING.match(value)) and _is_valid(value)


def decode(value: bytes) -> object:
    try:
        message = msgspec.json.decode(_cleaned(value))
    except ValueError as error:
        raise BadMessage("invalid_json", f"The value is not valid JSON: {error}.") from None
    if isinstance(message, str) and recognises(inner := message.encode()):
        return decode(inner)
    return message


def unwrapped(value: bytes) -> bytes:
    """The bare JSON of an object that `decode` has read."""
    while (value := _without_prefix(value).strip()).startswith(b'"'):
        value = msgspec.json.decode(_cleaned(value)).encode()
    return value


def decode_exactly(value: bytes) -> object:
    """A number that a float would round is a `Decimal`. Raises `ValueError`."""
    return msgspec.json.Decoder(float_hook=_number).decode(_cleaned(value))


def with_field(document: bytes, name: str, value: object) -> bytes:
    """A new field is added to the bare object's own bytes, so even a repeated key stays."""
    if encode(name) in document and name in (fields := _fields(_cleaned(document))):
        return encode(fields | {name: value})
    opened = document[:-1].rstrip()
    return opened + (b"" if opened == b"{" else b",") + encode({name: value})[1:]


def split(document: bytes) -> list[bytes]:
    """The items of an array, or else values that follow each other. Raises `ValueError`."""
    document = _cleaned(document)
    if document.lstrip().startswith(b"["):
        return list(map(bytes, msgspec.json.decode(document, type=list[msgspec.Raw])))
    return list(map(bytes, msgspec.json.Decoder(msgspec.Raw).decode_lines(document)))


def _number(written: str) -> float | Decimal:
    exact, near = Decimal(written), float(written)
    return near if Decimal(repr(near)) == exact else exact


def _is_valid(value: bytes) -> bool:
    try:
        msgspec.json.decode(_cleaned(value), type=msgspec.Raw)
    except ValueError:
        return False
    except RecursionError:
        pass  # for `decode` to refuse
    return True


def _without_prefix(value: bytes) -> bytes:
    return value[prefix.end() :] if (prefix := _PREFIX.match(value)) else value


def _cleaned(value: bytes) -> bytes:
    value = _without_prefix(value)
    if b"\\ud" in value or b"\\uD" in value:
        # Half an emoji, cut upstream, becomes U+FFFD: one code point for one, so offsets hold.
        value = _LONE_SURROGATE.sub(lambda match: match[1] or rb"\ufffd", value)
    return value
