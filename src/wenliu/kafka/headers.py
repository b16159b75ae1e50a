"""The record headers that wenliu reads and writes."""

from collections.abc import Iterable

from wenliu.kafka.publisher import Headers

CONTENT_TYPE = "content-type"
TRACEPARENT = "traceparent"
# Set on a replayed dead letter, so that it keeps the default id of its first delivery.
DEFAULT_ID = "wenliu-id"


def read_headers(headers: Iterable[tuple[str, bytes | None]]) -> dict[str, str]:
    """By lower-case name. Latin-1 gives any bytes back unchanged."""
    return {name.lower(): value.decode("latin-1") for name, value in headers if value is not None}


def write_headers(headers: dict[str, str | None]) -> Headers:
    return [(name, value.encode("latin-1")) for name, value in headers.items() if value is not None]
