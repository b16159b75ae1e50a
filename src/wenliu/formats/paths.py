"""Find the text and the id in an event that was not written for wenliu."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import jmespath
import msgspec
from jmespath.exceptions import JMESPathError
from jmespath.visitor import TreeInterpreter

from wenliu.formats import json
from wenliu.schemas.errors import BadMessage

_STEP = re.compile(r'"(?:[^"\\]|\\.)*"|\[[^\]]*\]|(?P<bare>[^.\["]+)')


class Miss(NamedTuple):
    """Why a path found nothing."""

    detail: str
    is_null: bool  # as in a delete; otherwise the path may be mistyped


class FieldPath:
    """A top-level key of exactly this name, or else a JMESPath expression."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._steps = [(step[0], name[: step.end()]) for step in _STEP.finditer(name)]

    def find(self, event: dict[str, Any]) -> Any:
        return event[self.name] if self.name in event else _search(self.name, event)

    def miss(self, event: dict[str, Any]) -> Miss:
        """For an event in which `find` gave None. It names no value, as those may be text."""
        if self.name in event or len(self._steps) < 2:
            is_null = self.name in event
            return Miss(f"The field `{self.name}` is {'null' if is_null else 'missing'}.", is_null)
        parent, place, is_null = event, "the event", False
        for step, so_far in self._steps:
            if (child := _search(so_far, event)) is None:
                is_null = isinstance(parent, dict) and step.strip('"') in parent
                break
            parent, place = _opened(child), f"`{so_far}`"
        cause = f"`{so_far}` is null" if is_null else f"{place} has no `{step}`"
        return Miss(f"The path `{self.name}` finds nothing: {cause}.", is_null)


def request_fields(event: dict[str, Any], text: FieldPath) -> dict[str, Any]:
    """What `make_request` is to read. Beside a nested text, `lang` and `tasks` are not ours."""
    if text.name in event:
        return event if text.name == "text" else event | {"meta": meta_of(event)}
    if (found := text.find(event)) is not None:
        return {"id": event.get("id"), "meta": meta_of(event), text.name: found}
    if "text" in event:  # which is how our own senders write it
        return event
    raise BadMessage("invalid_request", text.miss(event).detail)


def meta_of(event: dict[str, Any]) -> dict[Any, Any] | None:
    """An event that was not written for wenliu may mean something else by the name."""
    return meta if isinstance(meta := event.get("meta"), dict) else None


class _Interpreter(TreeInterpreter):  # type: ignore[misc]
    def visit_field(self, node: Any, value: object) -> Any:
        return super().visit_field(node, _opened(value))


_evaluate = _Interpreter().visit


def _opened(value: object) -> Any:
    """Debezium writes a MongoDB document, and Filebeat a line of JSON, as a string."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(BadMessage, RecursionError):
            return json.decode(value.encode())
    return value


def _search(path: str, event: dict[str, Any]) -> Any:
    try:
        return (parsed := _compile(path)) and _evaluate(parsed.parsed, event)
    except (JMESPathError, TypeError, RecursionError):  # a function or filter met the wrong type
        return None


@lru_cache
def _compile(path: str) -> Any:
    """JMESPath wants quotes around names such as 评论 and @metadata, which users leave out."""
    quoted = _STEP.sub(lambda step: _quoted(step[0]) if step["bare"] else step[0], path)
    for spelling in (path, quoted):
        with suppress(JMESPathError):
            return jmespath.compile(spelling)
    return None


def _quoted(name: str) -> str:
    return msgspec.json.encode(name).decode()
