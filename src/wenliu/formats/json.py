"""JSON."""

import re

import msgspec

from wenliu.schemas.errors import BadMessage

CONTENT_TYPES = ("application/json",)
encode = msgspec.json.encode
recognises = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*["}]').match

# Escaped backslashes and whole pairs are matched only so that they are stepped over.
_LONE_SURROGATE = re.compile(rb"(?i)(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w")


def decode(value: bytes) -> object:
    if b"\\ud" in value or b"\\uD" in value:
        # Half an emoji, cut upstream, becomes U+FFFD: one code point for one, so offsets hold.
        value = _LONE_SURROGATE.sub(lambda match: match[1] or rb"\ufffd", value)
    try:
        return msgspec.json.decode(value.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise BadMessage("invalid_json", f"The value is not valid JSON: {error}.") from None
