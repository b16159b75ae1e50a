"""Add a trained model to a repository, with its card, and say how it compares."""

import json
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wenliu.engines import versions
from wenliu.formats.text import printable
from wenliu.tensors.arrays import Tensors
from wenliu.training.evaluation.tables import as_table, plain_console
from wenliu.training.export import Served, add_shipped_models, export

_SCORE, _CARD = "validation.json", "README.md"


@dataclass(frozen=True)
class Trained:
    served: Served
    sample: Tensors
    outputs: Sequence[str]
    score: float  # on the validation rows: accuracy, or F1 for typos
    shipped_score: float | None  # of the shipped model on the same rows, where it has the labels
    summary: str
    table: dict[str, list[str]]
    recipe: str


def release(trained: Trained, file: Path, repository: Path) -> None:
    add_shipped_models(repository)
    folder = repository / trained.served.model_name
    previous = folder / str(max(versions(folder), default=0))
    version = export(trained.served, trained.sample, trained.outputs, repository)
    (version / _SCORE).write_text(json.dumps({"score": trained.score}) + "\n")
    if previous.exists() and (folder / _CARD).exists():
        shutil.move(folder / _CARD, previous / _CARD)
    (folder / _CARD).write_text(_card(trained, file, version), "utf-8")

    console = plain_console()
    console.print(trained.summary, as_table(trained.table), f"Exported {version}.", sep="\n")
    # An earlier version has learnt from today's validation rows, so its own record speaks for it.
    record = previous / _SCORE
    before = json.loads(record.read_text())["score"] if record.exists() else trained.shipped_score
    if before is not None and trained.score < before:
        print(
            f"warning: version {version.name} scores {trained.score:.1%}, below the {before:.1%} "
            f"of version {previous.name}. The newest is served; to go back, delete {version}.",
            file=sys.stderr,
        )


def _card(trained: Trained, file: Path, version: Path) -> str:
    def row(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(_as_text, cells))} |"

    header, *rows = map(row, [list(trained.table), *zip(*trained.table.values(), strict=True)])
    return _TEMPLATE.format(
        name=trained.served.model_name,
        version=version.name,
        file=_as_text(file.name),
        recipe=trained.recipe,
        summary=trained.summary,
        table="\n".join([header, "|---" * len(trained.table) + "|", *rows]),
    )


def _as_text(cell: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", printable(" ".join(cell.split())))


_TEMPLATE = """\
# {name}, version {version}

## Data

{file}, under whatever terms its owner has. The model also holds weights of wenliu's shipped
models, whose cards give their data and terms. It holds hashes of the file's n-grams, so share it
as carefully as the file.

## Recipe

Made by `wenliu train`. {recipe}

## Scores

{summary}

{table}

## Limits

The validation rows also chose the epoch and the calibration or threshold, so these scores flatter
a little, and a small file's are rough. Text unlike the file's was not measured.
"""
