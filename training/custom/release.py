"""Add a trained model to a repository with its card, unless the served version is better."""

import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wenliu.engines import SHIPPED_MODELS, versions
from wenliu.formats.text import printable
from wenliu.schemas.errors import WenliuError
from wenliu.schemas.manifest import ValidationProfile
from wenliu.tensors.arrays import Tensors
from wenliu.training.custom.comparison import RECORD, Trial, compare
from wenliu.training.evaluation.tables import as_table, plain_console
from wenliu.training.export import Served, add_shipped_models, export

_CARD = "README.md"


@dataclass(frozen=True)
class Trained:
    served: Served
    sample: Tensors
    outputs: Sequence[str]
    trial: Trial
    summary: str
    table: dict[str, list[str]]
    recipe: str
    profile: ValidationProfile | None = None
    doubts: Sequence[str] = ()  # they quote the file, so they are printed and never stored


def release(
    trained: Trained, file: Path, repository: Path, *, adapted: bool, force: bool, doubts: int
) -> None:
    """An `adapted` model follows the shipped one of its name. Any other takes that one's place."""
    console, folder = plain_console(), repository / trained.served.model_name
    console.print(trained.summary, as_table(trained.table), sep="\n")
    if doubts and trained.doubts:
        more = " (--doubts N lists more)" * (len(trained.doubts) > doubts)
        console.print(f"Labels to check: {len(trained.doubts):,}{more}")
        console.print("\n".join(f"  {doubt}" for doubt in trained.doubts[:doubts]), end="\n\n")
    shipped = _newest(SHIPPED_MODELS / folder.name) if adapted else None
    if served := _newest(folder) or shipped:
        _require_no_worse(trained.trial, served, force)

    if adapted:
        add_shipped_models(repository)
    previous = _newest(folder)
    if previous and (folder / _CARD).exists() and not (previous / _CARD).exists():
        shutil.copyfile(folder / _CARD, previous / _CARD)
    version = export(trained.served, trained.sample, trained.outputs, repository)
    (version / RECORD).write_text(trained.trial.record(), "utf-8")
    card = _card(trained, file, version)
    (version / _CARD).write_text(card, "utf-8")
    # A rollback deletes only the version's folder, so nothing outside it may describe the version.
    (folder / _CARD).write_text(_SEVERAL.format(name=folder.name) if previous else card, "utf-8")
    add_shipped_models(repository)
    console.print(f"Exported {version}.")


def _newest(folder: Path) -> Path | None:
    return next((folder / str(number) for number in reversed(versions(folder))), None)


def _require_no_worse(trial: Trial, served: Path, force: bool) -> None:
    is_worse, reason = compare(trial, served)
    if not is_worse:
        plain_console().print(reason)
    elif force:
        print(f"warning: the new version is worse. {reason}", file=sys.stderr)
    else:
        raise WenliuError(
            f"The new version is worse, and was not exported. {reason} "
            "To serve it all the same, train with --force."
        )


def _card(trained: Trained, file: Path, version: Path) -> str:
    return _TEMPLATE.format(
        name=trained.served.model_name,
        version=version.name,
        file=_as_text(file.name),
        recipe=trained.recipe,
        summary=_as_text(trained.summary),
        table=_markdown(trained.table),
        answers=_answers(trained.profile) if trained.profile else "",
    )


def _answers(profile: ValidationProfile) -> str:
    shares = [f"{share:.1%}" for share in profile.shares.values()]
    table = _markdown({"answer": list(profile.shares), "share": shares})
    return _ANSWERS.format(confidence=profile.confidence, table=table)


def _markdown(columns: Mapping[str, Sequence[str]]) -> str:
    def row(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(_as_text, cells))} |"

    header, *rows = map(row, [list(columns), *zip(*columns.values(), strict=True)])
    return "\n".join([header, "|---" * len(columns) + "|", *rows])


def _as_text(cell: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", printable(" ".join(cell.split())))


_SEVERAL = """\
# {name}

Each numbered folder is a version, and the README.md inside it is its card. The highest is served.
To go back, delete its folder.
"""
_TEMPLATE = """\
# {name}, version {version}

## Data

{file}, under whatever terms its owner has. The model also holds weights of wenliu's shipped
models and of any teacher, whose cards give their data and terms. Its folder holds hashes of the
file's texts and n-grams, so share it as carefully as the file.

## Recipe

Made by `wenliu train`. {recipe}

## Scores

{summary}

{table}
{answers}
## Limits

The validation rows also chose the epoch and the calibration or threshold, so these scores flatter
a little, and a small file's are rough. Text unlike the file's was not measured.
"""
_ANSWERS = """
## Answers on validation

A worker compares its live answers with these, to show drift. The mean confidence was
{confidence:.1%}.

{table}
"""
