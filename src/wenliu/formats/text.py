"""Plain UTF-8 text."""

from wenliu.schemas.errors import BadMessage

CONTENT_TYPES = ("text/plain",)


def recognises(value: bytes) -> bool:
    return True


def decode(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError as error:
        raise BadMessage("invalid_utf8", f"The text is not UTF-8 at byte {error.start}.") from None
