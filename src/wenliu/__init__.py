"""Streaming Chinese NLP: question type, sentiment and typos."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wenliu.api import Wenliu
    from wenliu.kafka.client import Client

__all__ = ["Client", "Wenliu"]
_HOMES = {"Client": "wenliu.kafka.client", "Wenliu": "wenliu.api"}


def __getattr__(name: str) -> Any:
    # Lazily, so that `wenliu --help` does not wait for jieba's dictionary.
    if name not in _HOMES:
        raise AttributeError(f"module 'wenliu' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
