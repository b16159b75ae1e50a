"""`--enrich`: each event goes out again, with every task's result added to it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from wenliu.formats import json, msgpack
from wenliu.formats.codec import (
    CONTENT_TYPES,
    Schemaless,
    as_fields,
    decode_with,
    encoding,
    make_request,
    reader_for,
)
from wenliu.kafka.headers import (
    CONTENT_TYPE,
    OWN_REQUEST,
    REPLAY_HEADERS,
    SCHEMA_GUID,
    TRACEPARENT,
    write_headers,
)
from wenliu.kafka.publisher import Headers, Record
from wenliu.schemas.errors import BadMessage
from wenliu.schemas.messages import ENRICHED, RESULTS_FIELD, AnyRequest, Request, Result
from wenliu.workers import metrics
from wenliu.workers.ledger import Event, Message
from wenliu.workers.records import RecordCodec, default_id_of, timestamp_of, warn_of
from wenliu.workers.settings import Configuration

if TYPE_CHECKING:
    from wenliu.kafka.registry import Registry

_FORMATS = {"json": json, "msgpack": msgpack}
_NOT_PASSED_ON = {*REPLAY_HEADERS, OWN_REQUEST, SCHEMA_GUID}


class EnrichingCodec(RecordCodec):
    """An event that keeps its format is not encoded again, so no value in it can change."""

    def __init__(self, configuration: Configuration, registry: "Registry | None") -> None:
        super().__init__(configuration, registry)
        self._msgpack_stays = configuration.worker.output_format is None
        self._topic = self._kafka.topic_for(ENRICHED)
        self._is_shared = len(self._kafka.input_topics) > 1

    def results(self, message: Message, results: Sequence[Result]) -> dict[str, Record]:
        record, value = message.record, None
        if event := message.event:
            value = self._enriched(event, {result["task"]: result for result in results})
            if (size := len(value) + record.serialized_key_size) > self._max_bytes:
                raise self._too_large(size)
        return {ENRICHED: (record.key, value, _headers_of(message), timestamp_of(message))}

    def _request(self, message: Message) -> AnyRequest | None:
        if message.record.value is None:
            return _passed_through(message)
        if OWN_REQUEST in message.headers:  # from `send` or the load test, which know no paths
            return self._own_request(message)
        event = self._open(message)
        if (text := self._text.find(event)) is None:
            warn_of(self._text.miss(event), "The event passes through.", message)
            return _passed_through(message)
        found = self._find_id(message, event)
        fields = {self._text.name: text, "id": found if type(found) in (str, int) else None}
        return make_request(fields, default_id_of(message), self._text.name)

    def _open(self, message: Message) -> dict[str, Any]:
        """Returns the event's fields, and leaves it on the message in the output's format."""
        value, name = message.record.value, self._text.name
        if framed := self._registry and self._registry.unframe(message.record):
            decoded, reader, value = framed.decode(), framed.schema.reader, framed.payload
        else:
            reader = reader_for(value, message.headers.get(CONTENT_TYPE))
            decoded = decode_with(reader, value)
        event = as_fields(decoded, name)
        if self._format == "avro":
            if not (framed and framed.schema.is_avro_record):
                detail = "Only an Avro record has a schema to add to. Use --output-format json."
                raise BadMessage("result_not_encodable", detail)
            message.event = Event("avro", value, schema=framed.schema)
            return event
        output: Schemaless = self._format
        if reader is msgpack and self._msgpack_stays:
            output = "msgpack"
        with encoding("The event", output):
            if reader is json and event is decoded:
                value = json.unwrapped(value)
                if output == "msgpack":
                    value = msgpack.encode(json.decode_exactly(value))
            elif reader is not _FORMATS[output] or event is not decoded:
                value = _FORMATS[output].encode(event)
        is_as_sent = reader is _FORMATS[output] and not framed
        message.event = Event(output, value, is_as_sent)
        return event

    def _own_request(self, message: Message) -> Request:
        request = self._validated(message)
        if self._format == "avro":
            assert self._registry
            schema, value = self._registry.as_event(request)
            message.event = Event("avro", value, schema=schema)
        else:
            with encoding("The request", self._format):
                value = _FORMATS[self._format].encode({k: v for k, v in request if v is not None})
            message.event = Event(self._format, value)
        return request

    def _enriched(self, event: Event, results: dict[str, Result]) -> bytes:
        if event.schema:
            assert self._registry
            write = self._registry.write_event
            return write(self._topic, event.schema, event.value, results, shared=self._is_shared)
        if not results:
            return event.value
        with encoding("The event", event.format):
            value: bytes = _FORMATS[event.format].with_field(event.value, RESULTS_FIELD, results)
        return value


def _passed_through(message: Message) -> AnyRequest | None:
    metrics.PASSED_THROUGH.inc()
    message.outcome = []
    return None


def _headers_of(message: Message) -> Headers:
    """The event's own, in order, apart from those that would no longer be true."""
    event, replaced = message.event, {}
    if event and not (event.is_as_sent and CONTENT_TYPE in message.headers):
        replaced[CONTENT_TYPE] = CONTENT_TYPES[event.format]
    if message.span:
        replaced[TRACEPARENT] = message.headers[TRACEPARENT]
    kept = [
        (name, value)
        for name, value in message.record.headers
        if name not in _NOT_PASSED_ON and name.lower() not in replaced
    ]
    return kept + write_headers(replaced)
