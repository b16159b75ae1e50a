"""The kinds of task. Each is a folder: what to send its model, and what the outputs mean."""

from collections.abc import Mapping, Sequence
from typing import Any

from wenliu.formats.text import printable
from wenliu.tasks.aspect.task import AspectTask
from wenliu.tasks.classifier.task import ClassifierTask, MultiLabelTask
from wenliu.tasks.kind import Finding, Mention, Task
from wenliu.tasks.typo.task import TypoTask

__all__ = ["KINDS", "Finding", "Task", "columns_of", "describe", "labels_of", "mentions_of"]

KINDS: Mapping[str, type[Task[Any]]] = {
    "classifier": ClassifierTask,
    "multi_label": MultiLabelTask,
    "typo": TypoTask,
    "aspect": AspectTask,
}
"""By the `kind` in a model's manifest."""

# A multi-label result has a classifier's field too, so the later kinds are tried first.
_BY_ANSWER_FIELD = {kind.answer_field: kind for kind in [*KINDS.values()][::-1]}


def labels_of(result: Finding) -> Sequence[str]:
    """The names under which metrics and summaries count a result of any kind."""
    if "skipped" in result:
        return (result["skipped"],)
    kind = _kind_of(result)
    return [printable(label) for label in kind.labels(result)] if kind else ()


def mentions_of(result: Finding, text: str) -> Sequence[Mention]:
    kind = _kind_of(result)
    return kind.mentions(result, text) if kind else ()


def columns_of(result: Finding, text: str) -> dict[str, object]:
    """A result as a spreadsheet's cells."""
    name, kind = result["task"], _kind_of(result)
    return {
        name: ", ".join(labels_of(result)),
        f"{name}_probability": result.get("probability"),
        **(kind.columns(name, result, text) if kind else {}),
    }


def describe(result: Finding, text: str) -> str:
    """A result in a few lines, for a terminal."""
    if "skipped" in result:
        return f"skipped: {result['skipped']}"
    if mentions := mentions_of(result, text):
        parts = ((each.subject, each.sentiment, f"“{each.excerpt}”") for each in mentions)
        return "\n".join(printable(" ".join(filter(None, part))) for part in parts)
    kind = _kind_of(result)
    return printable(kind.verdict(result)) if kind else ""


def _kind_of(result: Finding) -> type[Task[Any]] | None:
    for field, kind in _BY_ANSWER_FIELD.items():
        if field in result:
            return kind
    return None
