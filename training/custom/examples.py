"""A user's rows, checked before any training and split for validation."""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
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
    lines = _lines_of_texts(labelled)
    _require_learnable(file, labelled, lines, partly_labelled=len(labelled) < len(rows))
    training, validation = hold_out(
        labelled, VALIDATION_PERCENT, lambda row: min(row["labels"], key=lambda x: len(lines[x]))
    )
    if not validation:
        raise WenliuError(f"{file}: too few rows have a label to hold any out. Label more.")
    if untaught := lines.keys() - {label for row in training for label in row["labels"]}:
        labels = ", ".join(map(repr, sorted(untaught)))
        raise WenliuError(f"{file}: each text of {labels} also has another label. Add more.")
    known = set(map(identity, labelled))
    blank = {identity(row): row["text"] for row in rows if not row["label"]}
    unlabelled = [blank[text] for text in sorted(blank.keys() - known)]
    return Examples(lang, tuple(sorted(lines)), multi_label, training, validation, unlabelled)


def _lines_of_texts(rows: Sequence[Row]) -> dict[str, list[int]]:
    """For each label, the first line of each different text that has it."""
    distinct: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for row in rows:
        for label in row["labels"]:
            distinct[label].setdefault(identity(row), row["line"])
    return {label: [*lines.values()] for label, lines in distinct.items()}


def _require_learnable(
    file: Path, rows: Sequence[Row], lines: Mapping[str, Sequence[int]], *, partly_labelled: bool
) -> None:
    """A label with one text is likely a slip, unless only a sample of the rows was labelled."""
    if len({row["label"] for row in rows}) == 1:
        raise WenliuError(f"{file}: every row has the label {rows[0]['label']!r}. Two are needed.")
    if len(lines) > _MOST_CLASSES:
        raise WenliuError(
            f"{file}: {len(lines):,} labels are over the limit of {_MOST_CLASSES:,}. "
            "Is it the right column? Name it with --label-field."
        )
    rare = [f"{label[:40]!r} (line {own[0]})" for label, own in lines.items() if len(own) == 1]
    if not rare:
        return
    notice = f"{file}: there is only one text with each of these labels: {', '.join(rare)}."
    if not partly_labelled or len(rare) == len(lines):
        raise WenliuError(f"{notice} Add more, correct the label, or remove the row.")
    print(f"{notice} They are learnt, but not scored. Check their spelling.", file=sys.stderr)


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
