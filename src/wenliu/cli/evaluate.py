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
        from wenliu.api import Wenliu
        from wenliu.engines import SHIPPED_MODELS
        from wenliu.training.evaluation import benchmarks, report

    with Wenliu(models=models, triton=triton) as wenliu:
        for task in wenliu.tasks:
            if task == "typo":
                if lang != "en":
                    from wenliu.training.evaluation.typos import evaluate_typos

                    plot = plots / "typo.png" if plots else None
                    evaluate_typos(
                        models,
                        triton,
                        files,
                        data=data,
                        file=file,
                        label_field=label_field,
                        clean=clean,
                        false_alarm_rate=false_alarm_rate,
                        plot=plot,
                        limit=limit,
                    )
                continue
            sets = [benchmarks.from_file(task, file, files, label_field)] if file else []
            for benchmark in [*sets, *(benchmarks.public(data, task, lang) if data else ())]:
                report.show(wenliu, benchmark.limited(limit), baseline=baseline, plots=plots)
                if cost and benchmark.lang:
                    from wenliu.training.evaluation.cost import compare

                    print(compare(models.model_repo or SHIPPED_MODELS, benchmark))
