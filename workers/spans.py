"""OpenTelemetry spans, by its messaging conventions. They hold no text, key or id.

A message's span lies in its producer's trace. A batch serves many traces, so it has its own, and
the two are linked. It is recorded if any of its messages is.
"""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import Link, Span, SpanKind, StatusCode, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from wenliu.analyzer import Outcome
from wenliu.kafka.headers import TRACEPARENT
from wenliu.schemas.errors import BadMessage
from wenliu.schemas.messages import AnyRequest
from wenliu.workers import metrics
from wenliu.workers.batcher import Analyze
from wenliu.workers.ledger import HELD_MESSAGES, Message
from wenliu.workers.tracing import Tracing

_FLUSH_SECONDS = 1.5  # shutdown must fit in 10 s, even without a collector
_LINKS = 128  # the SDK's limit
_W3C = TraceContextTextMapPropagator()


class Spans(Tracing):
    def __init__(self, group: str) -> None:
        self._group = group
        self._asked: dict[int, Span] = {}  # by the request's identity
        # The default queue is smaller than what one publication can end at once.
        queue = None if os.getenv("OTEL_BSP_MAX_QUEUE_SIZE") else 2 * HELD_MESSAGES
        self._processor = BatchSpanProcessor(_exporter(), max_queue_size=queue)
        named = Resource.create({SERVICE_NAME: "wenliu"}).merge(OTELResourceDetector().detect())
        providers = [TracerProvider(each, named, False) for each in (None, ALWAYS_ON)]
        for provider in providers:
            provider.add_span_processor(self._processor)
        self._messages, self._batches = (each.get_tracer("wenliu") for each in providers)

    def received(self, messages: Sequence[Message]) -> None:
        for message in messages:
            record = message.record
            attributes = {
                "messaging.system": "kafka",
                "messaging.operation.name": "process",
                "messaging.operation.type": "process",
                "messaging.consumer.group.name": self._group,
                "messaging.destination.name": record.topic,
                "messaging.destination.partition.id": str(record.partition),
                "messaging.kafka.offset": record.offset,
            }
            if record.value is None:
                attributes["messaging.kafka.message.tombstone"] = True
            parent = _W3C.extract(message.headers, Context())
            name = f"process {record.topic}"
            span = self._messages.start_span(name, parent, SpanKind.CONSUMER, attributes)
            if span.is_recording():
                carried: dict[str, str] = {}
                _W3C.inject(carried, set_span_in_context(span))
                message.span = span
                message.headers = message.headers | {TRACEPARENT: carried[TRACEPARENT]}

    @contextmanager
    def asking(self, asked: Sequence[tuple[Message, AnyRequest]]) -> Iterator[None]:
        spans = {id(request): message.span for message, request in asked if message.span}
        self._asked |= spans
        try:
            yield
        finally:
            for key in spans:
                del self._asked[key]

    def around(self, analyze: Analyze) -> Analyze:
        async def traced(requests: Sequence[AnyRequest]) -> list[Outcome]:
            spans = [span for each in requests if (span := self._asked.get(id(each)))]
            with self._batch("analyze batch", spans, len(requests)):
                return await analyze(requests)

        return traced

    @contextmanager
    def publishing(self, messages: Sequence[Message]) -> Iterator[None]:
        sampled = [message for message in messages if message.span]
        with self._batch("publish batch", [each.span for each in sampled], len(messages)):
            yield
        for message in sampled:
            if isinstance(message.outcome, BadMessage):
                message.span.set_attribute("error.type", message.outcome.reason)
                message.span.set_status(StatusCode.ERROR)
            message.span.end()

    def close(self) -> None:
        flushing = threading.Thread(target=self._processor.shutdown, daemon=True)
        flushing.start()
        flushing.join(_FLUSH_SECONDS)

    @contextmanager
    def _batch(self, name: str, spans: Sequence[Span], size: int) -> Iterator[None]:
        if not spans:
            yield
            return
        links = [Link(span.get_span_context()) for span in spans[:_LINKS]]
        attributes = {"messaging.batch.message_count": size}
        with self._span(name, context=Context(), links=links, attributes=attributes) as batch:
            for span in spans:
                span.add_link(batch.get_span_context())
            outside = metrics.STAGE_SPAN.set(self._span)
            try:
                yield
            finally:
                metrics.STAGE_SPAN.reset(outside)

    def _span(self, name: str, **options: Any) -> AbstractContextManager[Span]:
        # An exception's message might quote a text.
        quiet = {"record_exception": False, "set_status_on_exception": False}
        return self._batches.start_as_current_span(name, **quiet, **options)  # type: ignore[arg-type]


def _exporter() -> Any:
    names = "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"
    protocol = next(filter(None, map(os.getenv, names)), None)
    package = f"opentelemetry.exporter.otlp.proto.{'grpc' if protocol == 'grpc' else 'http'}"
    return import_module(f"{package}.trace_exporter").OTLPSpanExporter()
