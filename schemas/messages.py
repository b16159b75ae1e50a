"""Requests, results and dead letters."""

from typing import Annotated, Any, Literal, NotRequired

import msgspec
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from typing_extensions import TypedDict  # pydantic cannot read typing's before Python 3.12

from wenliu.schemas.errors import Reason

MAX_TEXT_CHARACTERS = 100_000
MAX_VALUE_BYTES = 1 << 20
MAX_META_DEPTH = 32
MAX_META_CONTAINERS = 10_000
MAX_TASKS = 100

# The topics that are not named after a task.
INPUT, DEAD_LETTER, ENRICHED = "text", "dead-letter", "enriched"
RESULTS_FIELD = "wenliu"  # of an enriched event

Language = Literal["zh", "en"]
Skip = Literal["empty", "unsupported_language", "not_a_question", "no_opinion", "unsure"]
TypoKind = Literal["wrong", "redundant", "missing", "swapped"]
AspectSentiment = Literal["negative", "neutral", "positive"]
Probability = Annotated[float, Field(ge=0, le=1)]


def _primary_subtag(tag: object) -> object:
    return tag.lower().replace("_", "-").partition("-")[0] if isinstance(tag, str) else tag


class Request(BaseModel):
    """A text to analyse. Unknown fields are ignored."""

    model_config = ConfigDict(strict=True, frozen=True)

    text: str = Field(json_schema_extra={"maxLength": MAX_TEXT_CHARACTERS})
    id: str | int | None = Field(
        None, description="Echoed. Default: topic:partition:offset; over HTTP, its index from 0."
    )
    tasks: Annotated[list[str], Field(min_length=1, max_length=MAX_TASKS)] | None = Field(
        None, description="Default: those that the worker or server runs by default."
    )
    lang: Annotated[Language, BeforeValidator(_primary_subtag)] | None = Field(
        None, description="Default: decided from the script."
    )
    meta: dict[Any, Any] | None = Field(None, description="Echoed in each result.")


class PlainRequest(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    """A `Request` that needs nothing converted, which a worker reads at a tenth of the cost.

    It has no other fields: msgspec would skip them unread, and so accept a damaged message.
    """

    text: Annotated[str, msgspec.Meta(max_length=MAX_TEXT_CHARACTERS)]
    id: str | int | None = None
    tasks: Annotated[list[str], msgspec.Meta(min_length=1, max_length=MAX_TASKS)] | None = None
    lang: Language | None = None
    meta: dict[Any, Any] | None = None


AnyRequest = Request | PlainRequest


# Results are typed dictionaries: they go to the encoder as they are, with no model to dump.


class Envelope(TypedDict):
    """What every result says of its request and of the model that answered."""

    id: str | int | None
    task: str
    lang: Language | None
    model: str | None
    model_version: int | None
    meta: NotRequired[dict[Any, Any]]


class Classification(TypedDict):
    label: str | None
    probability: Probability | None
    probabilities: NotRequired[dict[str, Probability]]
    fine_label: NotRequired[str]
    fine_probability: NotRequired[Probability]
    skipped: NotRequired[Skip]
    labels: NotRequired[list[str]]  # of a multi-label model, likeliest first


class Typo(TypedDict):
    """Putting a suggestion in place of text[start:end], in code points, corrects the text."""

    start: int
    end: int
    kind: TypoKind
    text: str
    suggestions: list[str]
    probability: Probability


class Proofreading(TypedDict):
    has_error: bool | None
    probability: Probability | None
    errors: list[Typo]
    skipped: NotRequired[Skip]


class Aspect(TypedDict):
    """What the clause text[start:end], in code points, is about."""

    aspect: str
    sentiment: AspectSentiment
    start: int
    end: int
    probability: Probability


class Aspects(TypedDict):
    aspects: list[Aspect]
    skipped: NotRequired[Skip]


class ClassificationResult(Envelope, Classification):
    """The answer of `question`, `sentiment` or a user's own classifier."""


class TypoResult(Envelope, Proofreading):
    """The answer of `typo`."""


class AspectResult(Envelope, Aspects):
    """The answer of `aspect`."""


Result = ClassificationResult | TypoResult | AspectResult


class DeadLetter(BaseModel):
    """A message that could not be answered. It keeps the original's Kafka key."""

    model_config = ConfigDict(frozen=True)

    reason: Reason
    detail: str
    topic: str
    partition: int
    offset: int
    default_id: str = Field(description="The id of its results, unless it names one itself.")
    content_type: str | None = Field(description="The original's content-type header.")
    value: bytes | None = Field(description="The original bytes; base64 in JSON.")
    truncated: bool = Field(False, description="Whether `value` was cut to fit the broker's limit.")
    headers: list[tuple[str, bytes | None]] = Field(
        [], description="The original's, as names and values; base64 in JSON."
    )
    timestamp: int | None = Field(None, description="The original's, in milliseconds.")
