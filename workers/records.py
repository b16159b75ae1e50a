"""Kafka records to requests, and outcomes to Kafka records."""

import logging
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from uuid import UUID

from aiokafka import ConsumerRecord

from wenliu.formats.codec import (
    CONTENT_TYPES,
    Schemaless,
    as_fields,
    decode_fields,
    encode,
    make_request,
    plain_request,
)
from wenliu.formats.paths import FieldPath, Miss, request_fields
from wenliu.kafka.headers import (
    CONTENT_TYPE,
    DEFAULT_ID,
    OWN_REQUEST,
    REPLAY_HEADERS,
    TIMESTAMP,
    TRACE_HEADERS,
    read_headers,
    write_headers,
)
from wenliu.kafka.publisher import Headers, Record
from wenliu.kafka.unpacking import MAX_RECORD_BYTES
from wenliu.schemas.errors import BadMessage
from wenliu.schemas.messages import AnyRequest, DeadLetter, Request, Result
from wenliu.workers.ledger import Message
from wenliu.workers.logs import fields
from wenliu.workers.settings import Configuration

if TYPE_CHECKING:
    from wenliu.kafka.registry import Registry

log = logging.getLogger(__name__)

_FRAMING_BYTES = 200  # Kafka's batch and record headers, and our content-type
_NO_HEADERS: dict[str, str] = {}


class RecordCodec:
    """Writes a record for each task. With a registry, any method may raise `SchemaNeeded`."""

    def __init__(self, configuration: Configuration, registry: "Registry | None") -> None:
        worker = configuration.worker
        self._kafka, self._registry = configuration.kafka, registry
        self._text, self._id = FieldPath(worker.text_field), FieldPath(worker.id_field)
        self._has_paths = (worker.text_field, worker.id_field) != ("text", "id")
        self._may_be_plain = not (self._has_paths or registry)
        self._format = worker.output_format or ("json" if self._kafka.enrich else "msgpack")
        self._max_bytes = configuration.kafka.max_message_bytes
        self._plain_headers = write_headers({CONTENT_TYPE: CONTENT_TYPES[self._format]})

    def decode(self, message: Message) -> AnyRequest | None:
        """A message that holds no request has its outcome at once."""
        try:
            return self._request(message)
        except BadMessage as error:
            message.outcome = BadMessage(error.reason, error.detail)  # a traceback holds the fields
            return None

    def results(self, message: Message, results: Sequence[Result]) -> dict[str, Record]:
        """The records by their topics' roles, or `BadMessage` if any cannot be written."""
        key, headers = message.record.key, self._plain_headers
        if message.headers and not message.headers.keys().isdisjoint(TRACE_HEADERS):
            headers = headers + _trace_of(message)
        records: dict[str, Record] = {}
        for result in results:
            if self._format == "avro":
                assert self._registry
                value = self._registry.write_result(self._kafka.topic_for(result["task"]), result)
            else:
                value = encode(result, self._format)
            size = len(value) + message.record.serialized_key_size + _FRAMING_BYTES
            if size > self._max_bytes:
                raise self._too_large(size)
            records[result["task"]] = key, value, headers
        return records

    def dead_letter(self, message: Message, error: BadMessage, shrink: int = 0) -> Record:
        """Each step of `shrink` halves the original's share; with none left, key and headers go."""
        record = message.record
        value = record.value and record.value[: len(record.value) >> shrink]
        if bare := shrink > 0 and not value:
            message = Message(record, _NO_HEADERS, 0)
        letter = DeadLetter(
            reason=error.reason,
            detail=error.detail,
            topic=record.topic,
            partition=record.partition,
            offset=record.offset,
            default_id=default_id_of(message),
            content_type=message.headers.get(CONTENT_TYPE),
            value=value,
            truncated=shrink > 0 or len(value or b"") == MAX_RECORD_BYTES,
            headers=[] if shrink else [h for h in record.headers if h[0] not in REPLAY_HEADERS],
            timestamp=timestamp_of(message),
        )
        # Never Avro: a letter must open even when the registry is what went wrong.
        written_as: Schemaless = "json" if self._format == "avro" else self._format
        headers = write_headers({CONTENT_TYPE: CONTENT_TYPES[written_as]}) + _trace_of(message)
        return None if bare else record.key, encode(letter.model_dump(), written_as), headers

    def _request(self, message: Message) -> AnyRequest | None:
        value, content_type = message.record.value, message.headers.get(CONTENT_TYPE)
        if self._may_be_plain and value and (request := plain_request(value, content_type)):
            if request.id is None:
                request.id = default_id_of(message)
            return request
        return self._validated(message)

    def _validated(self, message: Message) -> Request:
        record, name = message.record, self._text.name
        if self._registry and (framed := self._registry.unframe(record)):
            event = as_fields(framed.decode(), name)
            event["id"] = _plain_id(event.get("id"))
            # Protobuf cannot tell an empty field from one that was left out.
            event |= {key: None for key in ("id", "lang", "tasks") if event.get(key) in ("", [])}
        else:
            event = decode_fields(record.value, message.headers.get(CONTENT_TYPE), name)
        if self._has_paths and OWN_REQUEST not in message.headers:
            event = request_fields(event, self._text) | {"id": self._find_id(message, event)}
        return make_request(event, default_id_of(message), name)

    def _find_id(self, message: Message, event: dict[str, Any]) -> object:
        if (found := self._id.find(event)) is None and self._id.name != "id":
            warn_of(self._id.miss(event), "The message gets the default id.", message)
            return event.get("id") if "text" in event and not self._kafka.enrich else None
        return _plain_id(found)

    def _too_large(self, size: int) -> BadMessage:
        detail = f"A result has {size:,} bytes; the limit is {self._max_bytes:,}."
        return BadMessage("result_too_large", detail)


def to_message(record: ConsumerRecord) -> Message:
    size = record.serialized_value_size + record.serialized_key_size
    if not record.headers:
        return Message(record, _NO_HEADERS, size)
    headers, header_bytes = _read_headers(tuple(record.headers))
    return Message(record, headers, size + header_bytes)


@lru_cache(4)  # a producer gives most of its records the same ones
def _read_headers(headers: tuple[tuple[str, bytes | None], ...]) -> tuple[dict[str, str], int]:
    return read_headers(headers), sum([len(name) + len(value or b"") for name, value in headers])


def default_id_of(message: Message) -> str:
    record = message.record
    return message.headers.get(DEFAULT_ID) or f"{record.topic}:{record.partition}:{record.offset}"


def timestamp_of(message: Message) -> int | None:
    """Of its first delivery, if it is a replayed dead letter."""
    first = message.headers.get(TIMESTAMP, "")
    timestamp = int(first) if first.isdecimal() and len(first) < 19 else message.record.timestamp
    return None if timestamp is None or timestamp < 0 else timestamp


def warn_of(miss: Miss, consequence: str, message: Message) -> None:
    if not miss.is_null:
        record = message.record
        place = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
        log.warning("%s %s", miss.detail, consequence, extra=fields(kind=miss.detail, **place))


def _plain_id(found: object) -> object:
    return str(found) if isinstance(found, (UUID, Decimal)) else found  # Avro's logical types


def _trace_of(message: Message) -> Headers:
    headers = message.headers
    return [(name, headers[name].encode("latin-1")) for name in TRACE_HEADERS if name in headers]
