"""Plain UTF-8 text."""

from wenliu.schemas.errors import BadMessage

CONTENT_TYPES = ("text/plain",)

_SPELT_OUT = {code: repr(chr(code))[1:-1] for code in [*range(0x20), *range(0x7F, 0xA0)]}


def recognises(value: bytes) -> bool:
    return True


def decode(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError as error:
        raise BadMessage("invalid_utf8", f"The text is not UTF-8 at byte {error.start}.") from None


def printable(text: str) -> str:
    """For a terminal or a page: control characters, which could drive it, are spelt out."""
    return text if text.isprintable() else text.translate(_SPELT_OUT)
