"""`wenliu reproduce`."""

import zlib
from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

import typer

from wenliu.cli.training import DATA
from wenliu.schemas.errors import needs_extra


def reproduce(
    paper: Annotated[Literal["question", "sentiment", "typo"], typer.Argument(help="The paper.")],
    data: Annotated[Path, DATA],
    seeds: Annotated[
        int | None, typer.Option(min=1, help="Default: question 5, sentiment 1, typo 3.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(help="A data set, a method or DATASET/METHOD, with * for anything."),
    ] = None,
    scale: Annotated[
        float | None,
        typer.Option(min=0.01, help="Of the paper's widths. Default: 1; sentiment on a CPU, 0.1."),
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="In place of the recipes'.")] = None,
    model_repo: Annotated[
        Path | None, typer.Option(file_okay=False, help="Export each variant's first run here.")
    ] = None,
    work: Annotated[
        Path, typer.Option(file_okay=False, help="Curves, and the checkpoints to resume from.")
    ] = Path("build/papers"),
) -> None:
    """Train a paper's variants, and print its tables beside the published figures."""
    with needs_extra("train", "Reproducing a paper"):
        from wenliu.training.papers import reproduction

        module = import_module(f"wenliu.training.papers.{paper}")
    # Runs on one folder of data must not be taken for runs on another.
    work /= f"{paper}-{zlib.crc32(bytes(data.resolve())):08x}"
    reproduction.reproduce(
        module.paper(data, work, scale),
        work,
        seeds=seeds,
        only=only or (),
        epochs=epochs,
        repository=model_repo,
    )
