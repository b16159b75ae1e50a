"""Why a call gets no results, and the status that says so."""

from collections.abc import Mapping
from typing import Literal, NotRequired, Self

from aiohttp import web
from typing_extensions import TypedDict

from wenliu.schemas.errors import BadMessage, Reason

HttpReason = Literal[
    "unauthorized",
    "unknown_host",
    "cross_site",
    "not_found",
    "method_not_allowed",
    "unreadable_body",
    "too_many_texts",
    "queue_full",
    "unavailable",
]

_STATUSES: Mapping[Reason | HttpReason, int] = {
    "unauthorized": 401,
    "unknown_host": 403,
    "cross_site": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "value_too_large": 413,
    "text_too_long": 413,
    "too_many_texts": 413,
    "unsupported_content_type": 415,
    "inference_failed": 422,
    "queue_full": 429,
    "unavailable": 503,
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "2"},
}


class Problem(TypedDict):
    """Why a call was refused. `index` is the place of the first bad request in an array."""

    reason: Reason | HttpReason
    detail: str
    index: NotRequired[int]


class Refusal(Exception):
    def __init__(self, reason: Reason | HttpReason, detail: str) -> None:
        self.problem = Problem(reason=reason, detail=detail)

    @classmethod
    def of(cls, error: BadMessage, index: int | None = None) -> Self:
        refusal = cls(error.reason, error.detail)
        if index is not None:
            refusal.problem["index"] = index
        return refusal

    def response(self) -> web.Response:
        status = _STATUSES.get(self.problem["reason"], 400)
        return web.json_response(self.problem, status=status, headers=_HEADERS.get(status))
