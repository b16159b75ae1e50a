"""Records such as Avro and Protobuf, refused without a schema. A short one is often valid UTF-8."""

import re
from typing import NoReturn

from wenliu.formats import text
from wenliu.schemas.errors import BadMessage

CONTENT_TYPES: tuple[str, ...] = ()

_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f]")  # not tab, line ends or escape


def recognises(value: bytes) -> bool:
    # Protobuf writes a first field of text as a line feed, and then its length. A length of
    # 128 or more has a control byte, while a line feed and a Chinese character are only text.
    is_one_field = 3 < len(value) < 130 and value[0] == 0x0A and value[1] == len(value) - 2
    return is_one_field or bool(_CONTROL.search(value))


def decode(value: bytes) -> NoReturn:
    text.decode(value)
    raise BadMessage(
        "unsupported_content_type",
        "The value holds control bytes, as Avro and Protobuf records do. "
        "Those need --schema-registry. If it is a text, send it with the content-type text/plain.",
    )
