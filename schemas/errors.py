"""The failures that wenliu expects. Any other exception is a bug, and ends the process."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Literal

Reason = Literal[
    "null_value",
    "value_too_large",
    "unsupported_content_type",
    "invalid_utf8",
    "invalid_json",
    "invalid_msgpack",
    "invalid_record",
    "unknown_schema",
    "invalid_request",
    "text_too_long",
    "meta_too_deep",
    "unknown_task",
    "inference_failed",
    "result_not_encodable",
    "result_too_large",
    "result_refused",
]


class WenliuError(Exception):
    """A failure whose message tells the user the cause. It never quotes a message's text."""


class BadMessage(WenliuError):
    """This one message cannot be answered, now or later. On the stream it is a dead letter."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail

    def __reduce__(self) -> tuple[type["BadMessage"], tuple[Reason, str]]:
        return type(self), (self.reason, self.detail)


class Unavailable(WenliuError):
    """A dependency cannot serve just now. The same work is tried again, and offsets stay."""


class SchemaNeeded(Exception):
    """The registry must be asked first: await `fetch`, and then try again."""

    def __init__(self, fetch: Callable[[], Awaitable[None]]) -> None:
        self.fetch = fetch


class InferenceFailed(WenliuError):
    """A model raised on a batch: either a row is at fault, or the model fails on everything."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import of an optional dependency into advice."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise WenliuError(
            f"{purpose} needs {error.name}. Install wenliu with the `{extra}` extra: "
            f'pip install ".[{extra}]" in its folder.'
        ) from None
