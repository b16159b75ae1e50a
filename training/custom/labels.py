"""Cells that hold several labels."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from wenliu.schemas.errors import WenliuError
from wenliu.training.datasets import Row

_SEPARATOR = re.compile(r"[,，、;；|]")


def split_labels(cell: str) -> list[str]:
    return sorted({label.strip() for label in _SEPARATOR.split(cell)} - {""})


def join_labels(labels: Iterable[str]) -> str:
    """One spelling for a set of labels."""
    return ",".join(sorted(set(labels)))


def require_single_labels(file: Path, rows: Sequence[Row]) -> None:
    """A comma may be part of a name, but not if the words beside it are a label elsewhere too."""
    lines = {row["label"]: row["line"] for row in reversed(rows)}
    parts = {cell: split_labels(cell) for cell in sorted(lines, key=lines.__getitem__)}
    uses = Counter(label for labels in parts.values() for label in labels)
    lists = [cell for cell, labels in parts.items() if len(labels) > 1]
    for cell in lists:
        if any(uses[label] > 1 for label in parts[cell]):
            raise WenliuError(
                f"{file}, line {lines[cell]}: {cell[:80]!r} looks like several labels. Train with "
                "--multi-label, or if it is one label, name it without the separator."
            )
    if lists:
        print(
            f"Each of these is read as one label: {', '.join(repr(c[:40]) for c in lists[:5])}. "
            "If they are lists of labels, train with --multi-label.",
            file=sys.stderr,
        )
