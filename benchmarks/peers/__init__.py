"""The pipelines that wenliu's worker is compared with: a framework, and a model inside it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

Answer = Callable[[Sequence[bytes]], Iterable[Sequence[Mapping[str, Any]]]]
"""From a batch of Kafka values, the results of each."""

HEADERS = {"content-type": "application/msgpack"}
