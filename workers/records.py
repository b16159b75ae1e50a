"""Kafka records to requests, and outcomes to Kafka records."""

from collections.abc import Sequence

from aiokafka import ConsumerRecord

from wenliu.formats.codec import CONTENT_TYPES, decode_fields, encode, make_request
from wenliu.kafka.headers import CONTENT_TYPE, DEFAULT_ID, TRACEPARENT, read_headers, write_headers
from wenliu.kafka.publisher import Headers, Record
from wenliu.kafka.unpacking import MAX_RECORD_BYTES
from wenliu.schemas.errors import BadMessage
from wenliu.schemas.messages import DeadLetter, Request, Result
from wenliu.workers.ledger import Message
from wenliu.workers.settings import Configuration

_FRAMING_BYTES = 200  # Kafka's batch and record headers, and our content-type
_NO_HEADERS: dict[str, str] = {}


class RecordCodec:
    def __init__(self, configuration: Configuration) -> None:
        self._text_field = configuration.worker.text_field
        self._format = configuration.worker.output_format
        self._max_bytes = configuration.kafka.max_message_bytes
        self._plain_headers = write_headers({CONTENT_TYPE: CONTENT_TYPES[self._format]})

    def decode(self, record: ConsumerRecord) -> tuple[Message, Request | None]:
        """A record that holds no request has its outcome at once."""
        size = record.serialized_value_size + record.serialized_key_size
        message = Message(record, _NO_HEADERS, size)
        if record.headers:
            message.headers = read_headers(record.headers)
            message.size += sum([len(name) + len(value or b"") for name, value in record.headers])
        try:
            content_type = message.headers.get(CONTENT_TYPE)
            fields = decode_fields(record.value, content_type, self._text_field)
            return message, make_request(fields, default_id_of(message), self._text_field)
        except BadMessage as error:
            message.outcome = BadMessage(error.reason, error.detail)  # a traceback holds the fields
            return message, None

    def results(self, message: Message, results: Sequence[Result]) -> list[Record]:
        """A record for each result, or `BadMessage` if any cannot have one."""
        key, headers = message.record.key, self._headers(message.headers)
        records: list[Record] = []
        for result in results:
            value = encode(result, self._format)
            size = len(value) + message.record.serialized_key_size + _FRAMING_BYTES
            if size > self._max_bytes:
                detail = f"A result has {size:,} bytes; the limit is {self._max_bytes:,}."
                raise BadMessage("result_too_large", detail)
            records.append((key, value, headers))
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
        )
        key = None if bare else record.key
        return key, encode(letter.model_dump(), self._format), self._headers(message.headers)

    def _headers(self, original: dict[str, str]) -> Headers:
        if TRACEPARENT not in original:
            return self._plain_headers
        return [*self._plain_headers, *write_headers({TRACEPARENT: original[TRACEPARENT]})]


def default_id_of(message: Message) -> str:
    record = message.record
    return message.headers.get(DEFAULT_ID) or f"{record.topic}:{record.partition}:{record.offset}"
