"""`wenliu evaluate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from wenliu.cli.data import FOLDER
from wenliu.schemas.errors import WenliuError, needs_extra
from wenliu.settings import FileSettings, ModelSettings, TritonSettings


def evaluate(
    models: ModelSettings,
    triton: TritonSettings,
    files: FileSettings,
    data: Annotated[Path | None, FOLDER] = None,
    file: Annotated[
        Path | None,
        typer.Option(help="Your own rows for one --task: text, and label or corrected."),
    ] = None,
    label_field: Annotated[str | None, typer.Option(help="The column of --file's labels.")] = None,
    map_label: Annotated[
        list[str] | None, typer.Option(help="YOURS=OURS, such as 5=positive; repeatable.")
    ] = None,
    errors: Annotated[int, typer.Option(min=0, help="List this many wrong rows of --file.")] = 20,
    lang: Annotated[
        Literal["zh", "en"] | None, typer.Option(help="Only this language's benchmarks.")
    ] = None,
    baseline: Annotated[bool, typer.Option(help="Also fit and score a linear model.")] = True,
    cost: Annotated[bool, typer.Option(help="Also time each classifier against BERT.")] = False,
    plots: Annotated[
        Path | None, typer.Option(file_okay=False, help="A folder for the figures, as PNG.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many rows a set.")] = None,
    clean: Annotated[
        Path | None, typer.Option(help="Typo: your own clean text, to choose a threshold on.")
    ] = None,
    false_alarm_rate: Annotated[
        float, typer.Option(min=0, max=1, help="Typo: the rate to allow on --clean.")
    ] = 0.01,
) -> None:
    """Score the served models on the public benchmarks, or on your own labelled file."""
    if not (data or file or clean):
        raise WenliuError("Give --data DIR for the public benchmarks, or --file FILE.")
    if file and len(models.task) != 1:
        raise WenliuError("Say which task --file is for, with one --task NAME.")
    if cost and triton.triton:
        raise WenliuError("--cost times the models in this process, so leave --triton out.")
    with needs_extra("train", "Evaluation"):
        from wenliu.training.evaluation.options import Evaluation

        Evaluation(
            *(models, triton, files, data, file, label_field, lang, baseline, cost, plots, limit),
            label_names=map_label or (),
            errors=errors,
            clean=clean,
            false_alarm_rate=false_alarm_rate,
        ).run()
