"""The answers of a run, saved as they come, so that a killed run loses none."""

import json
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path


class Journal:
    """A file beside the output. It knows each text by a hash."""

    def __init__(self, output: Path) -> None:
        self._path = output.with_name(f"{output.name}.answers")

    def recall(self, texts: Iterable[str]) -> dict[str, str]:
        labels: dict[str, str] = {}
        with suppress(FileNotFoundError):
            for line in self._path.read_bytes().splitlines():
                with suppress(ValueError):  # a line that a kill cut short
                    labels |= json.loads(line)
        return {text: label for text in texts if (label := labels.get(_hash(text)))}

    def record(self, text: str, label: str) -> None:
        with self._path.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps({_hash(text): label}))

    def delete(self) -> None:
        self._path.unlink(missing_ok=True)


def _hash(text: str) -> str:
    return sha256(text.encode()).hexdigest()
