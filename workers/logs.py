"""Logs as JSON lines on stderr, with each kind of line held to one in ten seconds."""

import json
import logging
import time
from collections import Counter
from datetime import UTC, datetime

_QUIET_SECONDS = 10


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    handler.addFilter(_RateLimit())
    # Libraries stay at warnings whatever the level: their debug lines hold message bytes.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("aiokafka").setLevel(logging.WARNING)
    logging.getLogger("wenliu").setLevel(level.upper())
    logging.captureWarnings(True)


def fields(*, kind: object = None, **values: object) -> dict[str, object]:
    """A log call's `extra`. Lines from one place in the code are limited apart by `kind`."""
    return {"fields": values, "kind": kind}


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, ensure_ascii=False, default=str)


class _RateLimit(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self._quiet_until: dict[object, float] = {}
        self._held_back: Counter[object] = Counter()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        source, now = (
            (record.pathname, record.lineno, getattr(record, "kind", None)),
            time.monotonic(),
        )
        if now < self._quiet_until.get(source, now):
            self._held_back[source] += 1
            return False
        self._quiet_until[source] = now + _QUIET_SECONDS
        if held_back := self._held_back.pop(source, 0):
            record.fields = {**getattr(record, "fields", {}), "suppressed": held_back}
        return True
