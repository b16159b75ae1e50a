"""A user's rows, checked before any training and split for validation."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wenliu.schemas.errors import WenliuError
from wenliu.schemas.messages import Language
from wenliu.tensors.arrays import Array
from wenliu.text import detect_languages, normalise
from wenliu.training.custom.labels import join_labels, require_single_labels, split_labels
from wenliu.training.datasets import Row, hold_out, identity

VALIDATION_PERCENT = 15
_MOST_CLASSES = 1000
_NAMES = {"zh": "Chinese", "en": "English"}


@dataclass(frozen=True)
class Examples:
    """A labelled row has a list of `labels`, and a `label` that spells them as one string."""

    lang: Language
    classes: tuple[str, ...]
    multi_label: bool
    training: list[Row]
    validation: list[Row]
    unlabelled: list[str]  # with no copies, of each other or of a labelled text

    @property
    def labelled(self) -> list[Row]:
        return self.training + self.validation

    def targets(self, rows: Sequence[Row]) -> Array:
        """[rows, classes], 1 for each of a row's labels."""
        columns = {label: column for column, label in enumerate(self.classes)}
        targets = np.zeros((len(rows), len(columns)), np.float32)
        for flags, row in zip(targets, rows, strict=True):
            flags[[columns[label] for label in row["labels"]]] = 1
        return targets


def prepare(file: Path, rows: list[Row], lang: Language | None, multi_label: bool) -> Examples:
    """A row with a blank label is text to learn from."""
    if multi_label:
        rows = [{**row, "label": join_labels(split_labels(row["label"]))} for row in rows]
    if not any(row["label"] for row in rows):
        raise WenliuError(
            f"{file}: no row has a label. Label some yourself or with `wenliu label`, "
            "or name their column with --label-field."
        )
    lang, rows = in_one_language(file, rows, lang)
    labelled = [
        {**row, "labels": split_labels(row["label"]) if multi_label else [row["label"]]}
        for row in rows
        if row["label"]
    ]
    if not labelled:
        raise WenliuError(f"{file}: no {_NAMES[lang]} row has a label. See --lang.")
    if not multi_label:
        require_single_labels(file, labelled)
    counts = _count_texts(file, labelled)
    training, validation = hold_out(
        labelled, VALIDATION_PERCENT, lambda row: min(row["labels"], key=counts.__getitem__)
    )
    if untaught := counts.keys() - {label for row in training for label in row["labels"]}:
        labels = ", ".join(map(repr, sorted(untaught)))
        raise WenliuError(f"{file}: each text of {labels} also has another label. Add more.")
    known = set(map(identity, labelled))
    blank = {identity(row): row["text"] for row in rows if not row["label"]}
    unlabelled = [blank[text] for text in sorted(blank.keys() - known)]
    return Examples(lang, tuple(sorted(counts)), multi_label, training, validation, unlabelled)


def _count_texts(file: Path, rows: Sequence[Row]) -> dict[str, int]:
    """How many different texts each label has. Labels that cannot be learnt are refused."""
    distinct: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for row in rows:
        for label in row["labels"]:
            distinct[label].setdefault(identity(row), row["line"])
    if len({row["label"] for row in rows}) == 1:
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
    return {label: len(lines) for label, lines in distinct.items()}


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
