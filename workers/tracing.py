"""What the worker tells a tracer. Unless OpenTelemetry's variables ask for one, nobody listens."""

import logging
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from wenliu.schemas.errors import WenliuError, needs_extra
from wenliu.schemas.messages import AnyRequest
from wenliu.workers.batcher import Analyze
from wenliu.workers.ledger import Message

log = logging.getLogger(__name__)

_ENDPOINTS = "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"


class Tracing:
    """Each call is for many messages, so that none costs a single message anything."""

    def received(self, messages: Sequence[Message]) -> None:
        pass

    def asking(self, asked: Sequence[tuple[Message, AnyRequest]]) -> AbstractContextManager[object]:
        return nullcontext()

    def around(self, analyze: Analyze) -> Analyze:
        return analyze

    def publishing(self, messages: Sequence[Message]) -> AbstractContextManager[object]:
        return nullcontext()

    def close(self) -> None:
        pass


def open_tracing(group: str) -> Tracing:
    by_default = "otlp" if any(map(os.getenv, _ENDPOINTS)) else "none"
    if "otlp" not in (os.getenv("OTEL_TRACES_EXPORTER") or by_default):
        return Tracing()
    try:
        with needs_extra("otel", "Tracing"):
            from wenliu.workers.spans import Spans
    except WenliuError as error:  # a platform may set the variables for every program
        log.warning("%s", error)
        return Tracing()
    return Spans(group)
