"""Records in, records out: decode, analyse, and encode each result or dead letter."""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from aiokafka import ConsumerRecord

from wenliu.analyzer import Outcome
from wenliu.formats.codec import CONTENT_TYPES, decode_fields, encode, make_request
from wenliu.kafka.headers import CONTENT_TYPE, DEFAULT_ID, TRACEPARENT, read_headers, write_headers
from wenliu.kafka.publisher import Headers, Record
from wenliu.schemas.errors import BadMessage
from wenliu.schemas.messages import DeadLetter, Request
from wenliu.tasks import labels_of
from wenliu.workers import metrics
from wenliu.workers.settings import Configuration

Analyze = Callable[[Sequence[Request]], Awaitable[list[Outcome]]]

_FRAMING_BYTES = 200  # Kafka's batch and record headers, and our content-type
_NO_HEADERS: dict[str, str] = {}


@dataclass(repr=False)
class Queue:
    """The results of one task for one input partition, in order."""

    records: list[Record] = field(default_factory=list)
    sources: list[ConsumerRecord] = field(default_factory=list)


@dataclass(repr=False)
class Answers:
    queues: defaultdict[tuple[str, int], Queue] = field(default_factory=lambda: defaultdict(Queue))
    refused: list[tuple[ConsumerRecord, BadMessage]] = field(default_factory=list)
    labels: Counter[tuple[str, str]] = field(default_factory=Counter)


class Answerer:
    def __init__(self, configuration: Configuration, analyze: Analyze) -> None:
        self._analyze = analyze
        self._text_field = configuration.worker.text_field
        self._format = configuration.worker.output_format
        self._max_bytes = configuration.kafka.max_message_bytes
        self._plain_headers = write_headers({CONTENT_TYPE: CONTENT_TYPES[self._format]})

    async def answer(self, records: Sequence[ConsumerRecord]) -> Answers:
        """Every record is either refused or has all its results queued."""
        answers = Answers()
        with metrics.stage("decode"):
            sources, requests = self._decode(records, answers)
        outcomes = await self._analyze(requests)
        with metrics.stage("encode"):
            self._encode(sources, outcomes, answers)
        return answers

    def dead_letter(self, source: ConsumerRecord, error: BadMessage, shrink: int = 0) -> Record:
        """Each step of `shrink` halves the original's share; with none left, key and headers go."""
        value = source.value and source.value[: len(source.value) >> shrink]
        bare = shrink > 0 and not value
        headers = _NO_HEADERS if bare else read_headers(source.headers)
        letter = DeadLetter(
            reason=error.reason,
            detail=error.detail,
            topic=source.topic,
            partition=source.partition,
            offset=source.offset,
            default_id=headers.get(DEFAULT_ID) or _place(source),
            content_type=headers.get(CONTENT_TYPE),
            value=value,
            truncated=shrink > 0,
        )
        key = None if bare else source.key
        return key, encode(letter.model_dump(), self._format), self._headers(headers)

    def _decode(
        self, records: Sequence[ConsumerRecord], answers: Answers
    ) -> tuple[list[tuple[ConsumerRecord, Headers]], list[Request]]:
        sources, requests = [], []
        for record in records:
            headers = read_headers(record.headers) if record.headers else _NO_HEADERS
            try:
                fields = decode_fields(record.value, headers.get(CONTENT_TYPE), self._text_field)
                default_id = headers.get(DEFAULT_ID) or _place(record)
                requests.append(make_request(fields, default_id, self._text_field))
                sources.append((record, self._headers(headers)))
            except BadMessage as error:
                answers.refused.append((record, error))
        return sources, requests

    def _encode(
        self,
        sources: Sequence[tuple[ConsumerRecord, Headers]],
        outcomes: Sequence[Outcome],
        answers: Answers,
    ) -> None:
        delivered: list[Any] = []
        for (source, headers), outcome in zip(sources, outcomes, strict=True):
            try:
                if isinstance(outcome, BadMessage):
                    raise outcome
                values = [encode(result, self._format) for result in outcome]
                size = max(map(len, values)) + source.serialized_key_size + _FRAMING_BYTES
                if size > self._max_bytes:
                    detail = f"A result has {size:,} bytes; the limit is {self._max_bytes:,}."
                    raise BadMessage("result_too_large", detail)
            except BadMessage as error:
                answers.refused.append((source, error))
                continue
            for result, value in zip(outcome, values, strict=False):
                queue = answers.queues[result["task"], source.partition]
                queue.records.append((source.key, value, headers))
                queue.sources.append(source)
            delivered += outcome
        answers.labels.update([(r["task"], label) for r in delivered for label in labels_of(r)])

    def _headers(self, original: dict[str, str]) -> Headers:
        if TRACEPARENT not in original:
            return self._plain_headers
        return [*self._plain_headers, *write_headers({TRACEPARENT: original[TRACEPARENT]})]


def _place(record: ConsumerRecord) -> str:
    return f"{record.topic}:{record.partition}:{record.offset}"
