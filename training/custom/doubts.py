"""Find the rows whose labels the rest of the file speaks against."""

from collections.abc import Iterator, Sequence
from math import ceil
from random import Random
from typing import NamedTuple

import torch

from wenliu.formats.text import printable
from wenliu.schemas.manifest import Segmenter
from wenliu.training.classifiers.dataset import texts_of
from wenliu.training.custom.examples import Examples
from wenliu.training.custom.features import similarities
from wenliu.training.custom.ridge import LeaveOneOut
from wenliu.training.custom.vectors import PretrainedVectors
from wenliu.training.datasets import Row, identity

_ROWS_AT_ONCE = 4000  # so that time grows linearly with the file
_LEAST_MARGIN = 0.2


class Doubt(NamedTuple):
    margin: float  # by which a label that the row lacks outscores one that it has
    row: Row
    likelier: str

    def __str__(self) -> str:
        row = self.row
        return printable(
            f"line {row['line']}: {row['label']}, perhaps {self.likelier}: {row['text'][:120]}"
        )


def find_doubts(
    examples: Examples, segmenter: Segmenter, vectors: PretrainedVectors
) -> list[Doubt]:
    """The strongest first."""
    # Copies of a wrong row would vouch for each other, so only the first is judged.
    distinct = {(identity(row), row["label"]): row for row in reversed(examples.labelled)}
    rows = Random(0).sample([distinct[key] for key in sorted(distinct)], len(distinct))
    parts = ceil(len(rows) / _ROWS_AT_ONCE)
    doubts = [
        doubt
        for part in range(parts)
        for doubt in _doubts_among(rows[part::parts], examples, segmenter, vectors)
    ]
    return sorted(doubts, key=lambda doubt: -doubt.margin)


def _doubts_among(
    rows: Sequence[Row], examples: Examples, segmenter: Segmenter, vectors: PretrainedVectors
) -> Iterator[Doubt]:
    targets = torch.from_numpy(examples.targets(rows))
    scores = LeaveOneOut(similarities(texts_of(rows), segmenter, vectors))(targets)
    best_lacking, rivals = scores.masked_fill(targets > 0, -torch.inf).max(1)
    margins = best_lacking - scores.masked_fill(targets == 0, torch.inf).amin(1)
    for row, margin, rival in zip(rows, margins.tolist(), rivals.tolist(), strict=True):
        if margin > _LEAST_MARGIN:
            yield Doubt(margin, row, examples.classes[rival])
