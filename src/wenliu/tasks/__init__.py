"""The kinds of task. Each is a folder: what to send its model, and what the outputs mean."""

from collections.abc import Mapping, Sequence
from typing import Any

from wenliu.tasks.classifier.task import ClassifierTask
from wenliu.tasks.kind import Finding, Task
from wenliu.tasks.typo.task import TypoTask

__all__ = ["KINDS", "Finding", "Task", "labels_of"]

KINDS: Mapping[str, type[Task[Any]]] = {"classifier": ClassifierTask, "typo": TypoTask}
"""By the `kind` in a model's manifest."""

_BY_ANSWER_FIELD = {kind.answer_field: kind for kind in KINDS.values()}


def labels_of(result: Finding) -> Sequence[str]:
    """The names under which metrics and summaries count a result of any kind."""
    if "skipped" in result:
        return (result["skipped"],)
    for field, kind in _BY_ANSWER_FIELD.items():
        if field in result:
            return kind.labels(result)
    return ()
