"""The API as OpenAPI 3.1, from the same classes that check requests and type results."""

from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter
from typing_extensions import TypedDict

from wenliu.schemas.messages import MAX_TEXT_CHARACTERS, MAX_VALUE_BYTES, Request, Result
from wenliu.workers.web.api import MAX_TEXTS
from wenliu.workers.web.refusals import Problem

_REFUSALS = {
    400: "A request is malformed, or names an unknown task.",
    401: "The token is missing or wrong.",
    403: "The call comes from another site's page, or under another host's name.",
    413: f"Over {MAX_VALUE_BYTES:,} bytes, {MAX_TEXTS:,} requests, or {MAX_TEXT_CHARACTERS:,} "
    "characters in a text.",
    415: "The body is not JSON, msgpack or plain text.",
    422: "A model fails on this text.",
    429: "The queue is full. Try again after `Retry-After` seconds.",
    503: "The models do not answer. Try again after `Retry-After` seconds.",
}


class Tasks(TypedDict):
    """The tasks that a request may name, and those that it gets if it names none."""

    tasks: list[str]
    default: list[str]


@cache
def describe(*, needs_token: bool) -> dict[str, Any]:
    kinds: dict[str, Any] = {
        "requests": Request | list[Request],
        "answers": dict[str, Result] | list[dict[str, Result]],
        "tasks": Tasks,
        "problem": Problem,
    }
    schemas, shared = TypeAdapter.json_schemas(
        [(name, "validation", TypeAdapter(kind)) for name, kind in kinds.items()],
        ref_template="#/components/schemas/{model}",
    )

    def body(kind: str, description: str, **more: object) -> dict[str, Any]:
        content = {"application/json": {"schema": schemas[kind, "validation"], **more}}
        return {"description": description, "content": content}

    def refusals(*statuses: int) -> dict[str, Any]:
        return {str(status): body("problem", _REFUSALS[status]) for status in statuses}

    example = {"text": "我已经付款了，请尽快发或", "tasks": ["typo"]}
    request = body("requests", "One request, or an array of them.", example=example)
    answer = body("answers", "Each task's result by its name; for an array, an array in order.")
    analyze = {
        "operationId": "analyze",
        "summary": "Analyse one text or several",
        "requestBody": {**request, "required": True},
        "responses": {"200": answer, **refusals(*_REFUSALS)},
    }
    tasks = {
        "operationId": "tasks",
        "summary": "List the tasks",
        "responses": {"200": body("tasks", "The tasks."), **refusals(401, 403, 503)},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "wenliu", "version": version("wenliu")},
        "paths": {"/v1/analyze": {"post": analyze}, "/v1/tasks": {"get": tasks}},
        "security": [{"token": []}] if needs_token else [],
        "components": {
            "schemas": shared["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
