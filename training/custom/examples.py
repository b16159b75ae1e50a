"""A user's labelled rows, checked before any training and split for validation."""

import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from wenliu.schemas.errors import WenliuError
from wenliu.schemas.messages import Language
from wenliu.text import detect_languages, normalise
from wenliu.training.datasets import Row, hold_out, identity

VALIDATION_PERCENT = 15
_MOST_CLASSES = 1000
_NAMES = {"zh": "Chinese", "en": "English"}


@dataclass(frozen=True)
class Examples:
    lang: Language
    classes: tuple[str, ...]
    training: list[Row]
    validation: list[Row]


def prepare(file: Path, rows: list[Row], lang: Language | None) -> Examples:
    lang, rows = in_one_language(file, rows, lang)
    distinct: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for row in rows:
        distinct[row["label"]].setdefault(identity(row), row["line"])
    if len(distinct) == 1:
        raise WenliuError(f"{file}: every row has the label {rows[0]['label']!r}. Two are needed.")
    if len(distinct) > _MOST_CLASSES:
        raise WenliuError(
            f"{file}: {len(distinct):,} labels are over the limit of {_MOST_CLASSES:,}. "
            "Is it the right column? Name it with --label-field."
        )
    if rare := {label: lines for label, lines in distinct.items() if len(lines) == 1}:
        named = (f"{label[:40]!r} (line {min(lines.values())})" for label, lines in rare.items())
        raise WenliuError(
            f"{file}: there is only one text with each of these labels: {', '.join(named)}. "
            "Add more, correct the label, or remove the row."
        )
    training, validation = hold_out(rows, VALIDATION_PERCENT, lambda row: row["label"])
    if untaught := distinct.keys() - {row["label"] for row in training}:
        labels = ", ".join(map(repr, sorted(untaught)))
        raise WenliuError(f"{file}: each text of {labels} also has another label.")
    return Examples(lang, tuple(sorted(distinct)), training, validation)


def in_one_language(
    file: Path, rows: list[Row], lang: Language | None
) -> tuple[Language, list[Row]]:
    """A model reads one language, and is given only the texts that will be routed to it."""
    found = detect_languages(normalise([row["text"] for row in rows]))
    lang = lang or ("en" if found.count("en") > found.count("zh") else "zh")
    kept = [row for row, detected in zip(rows, found, strict=True) if detected == lang]
    if not kept:
        raise WenliuError(f"{file} holds no {_NAMES[lang]} text.")
    if others := len(rows) - len(kept):
        print(f"Rows left out as not {_NAMES[lang]} (see --lang): {others:,}.", file=sys.stderr)
    return lang, kept
