"""`wenliu reproduce`."""

import zlib
from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

import typer

from wenliu.cli.data import FOLDER
from wenliu.schemas.errors import needs_extra


def reproduce(
    paper: Annotated[
        Literal["question", "sentiment", "sentiment-long", "typo", "typo-long"],
        typer.Argument(help="The paper. A long recipe trains to convergence, and takes hours."),
    ],
    data: Annotated[Path, FOLDER],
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
    """Train a paper's variants, and print its tables beside any figures that it gives."""
    with needs_extra("train", "Reproducing a paper"):
        from wenliu.training.papers import reproduction

        module = import_module(f"wenliu.training.papers.{paper.replace('-', '_')}")
    # Every test set in the folder shapes the training rows, so other files mean other runs.
    files = sorted((f.parent.name, f.name, f.stat().st_size) for f in data.glob("*/*.jsonl.gz"))
    work /= f"{paper}-{zlib.crc32(repr(files).encode()):08x}"
    reproduction.reproduce(
        module.paper(data, work, scale),
        work,
        seeds=seeds,
        only=only or (),
        epochs=epochs,
        repository=model_repo,
    )
