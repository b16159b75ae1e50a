"""The record headers that wenliu reads and writes."""

from collections.abc import Iterable, Mapping

from wenliu.kafka.publisher import Headers

CONTENT_TYPE = "content-type"
TRACEPARENT = "traceparent"
TRACE_HEADERS = TRACEPARENT, "tracestate", "baggage"
# Set on a replayed dead letter, so that it keeps the default id and time of its first delivery.
REPLAY_HEADERS = DEFAULT_ID, TIMESTAMP = "wenliu-id", "wenliu-timestamp"
# Set by our own senders: the value is a plain request, whatever paths the worker was given.
OWN_REQUEST = "wenliu-request"
SCHEMA_GUID = "__value_schema_id"  # Confluent's alternative to framing the value


def read_headers(headers: Iterable[tuple[str, bytes | None]]) -> dict[str, str]:
    """By lower-case name. Latin-1 gives any bytes back unchanged."""
    return {name.lower(): value.decode("latin-1") for name, value in headers if value is not None}


def write_headers(headers: Mapping[str, str | None]) -> Headers:
    return [(name, value.encode("latin-1")) for name, value in headers.items() if value is not None]
