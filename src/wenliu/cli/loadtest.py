"""`wenliu loadtest`."""

import gc
from collections.abc import Iterator
from contextlib import AsyncExitStack
from itertools import cycle, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from wenliu.cli.inputs import File, Inputs
from wenliu.runtime.concurrency import until_interrupted
from wenliu.schemas.errors import BadMessage, WenliuError
from wenliu.settings import (
    InputSettings,
    KafkaSettings,
    ModelSettings,
    RegistrySettings,
    TopicSettings,
)
from wenliu.workers.settings import WorkerSettings

if TYPE_CHECKING:
    from wenliu.loadtest.driver import Load
    from wenliu.loadtest.report import Report

_TEXTS_KEPT = 100_000


def loadtest(
    kafka: KafkaSettings,
    models: ModelSettings,
    files: InputSettings,
    registry: RegistrySettings,
    file: File = None,
    rate: Annotated[float, typer.Option(min=0.01, help="Messages a second.")] = 200,
    duration: Annotated[float, typer.Option(min=0.1, help="Seconds of sending at a rate.")] = 10,
    max_p99: Annotated[float | None, typer.Option(min=0, help="Fail above this, in ms.")] = None,
    find_max: Annotated[
        bool, typer.Option("--find-max", help="Step up from --rate while --max-p99 holds.")
    ] = False,
    timeout: Annotated[
        float, typer.Option(min=0.1, help="Seconds of silence until the rest count as lost.")
    ] = 30,
    json: Annotated[Path | None, typer.Option(help="Write the report as JSON.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write the report as a page.")] = None,
) -> None:
    """Send at a constant rate and audit every id. Without --brokers, starts a local deployment."""
    from wenliu.loadtest.driver import Load
    from wenliu.loadtest.report import COLUMNS

    if find_max and max_p99 is None:
        raise WenliuError("--find-max needs a latency to hold: give --max-p99.")
    for path in filter(None, (json, html)):
        _write(path, b"")  # fail now, not after the run
    load = Load(_texts(file, files, int(rate * duration)), models.task, duration, timeout)
    source = str(file or "built-in texts")
    report = until_interrupted(_run(kafka, registry, models, load, source, rate, max_p99, find_max))
    if report is None:
        raise typer.Exit(130)

    table = Table(*COLUMNS.values(), box=None, pad_edge=False)
    for row in report.rows():
        table.add_row(*row)
    Console(width=120).print(table)
    print(report.verdict())
    if json:
        _write(json, report.as_json())
    if html:
        _write(html, report.as_html().encode())
    if not report.passed:
        raise typer.Exit(1)


async def _run(
    kafka: KafkaSettings,
    registry: RegistrySettings,
    models: ModelSettings,
    load: "Load",
    source: str,
    first_rate: float,
    max_p99: float | None,
    find_max: bool,
) -> "Report":
    from wenliu.loadtest.driver import next_rate, open_driver
    from wenliu.loadtest.report import Report

    async with AsyncExitStack() as opened:
        progress = opened.enter_context(Progress(console=Console(stderr=True), transient=True))
        bar = progress.add_task("Connecting", total=None)
        if "brokers" not in kafka.model_fields_set:
            from wenliu.local.stack import local_stack

            progress.update(bar, description="Starting a broker, Triton and a worker")
            worker = WorkerSettings.model_construct(log_level="warning")
            stack = local_stack(TopicSettings.model_construct(enrich=kafka.enrich), models, worker)
            kafka = (await opened.enter_async_context(stack)).kafka
        driver = await opened.enter_async_context(open_driver(kafka, registry, load))
        gc.freeze()  # a full collection would show as the deployment's latency

        def show(finished: int, total: int) -> None:
            progress.update(bar, completed=finished, total=total)

        report = Report(kafka.brokers, driver.topics, source, max_p99, [])
        rate: float | None = first_rate
        while rate:
            progress.reset(bar, description=f"{rate:,.0f} a second")
            report.runs.append(await driver.run(rate, show))
            rate = next_rate(report.runs, max_p99) if find_max and max_p99 else None
        report.models.update((name, sorted(seen)) for name, seen in sorted(driver.models.items()))
        return report


def _texts(file: Path | None, files: InputSettings, wanted: int) -> Iterator[str]:
    """Made beforehand and then repeated, so that making them takes nothing from the run."""
    if file is None:
        from wenliu.loadtest.texts import mixed

        return cycle(list(islice(mixed(), min(max(wanted, 10_000), _TEXTS_KEPT))))
    inputs, texts = Inputs(file, None, files), []
    for row, request in islice(inputs, _TEXTS_KEPT):
        if isinstance(request, BadMessage):
            inputs.refuse(row, request)
        else:
            texts.append(request.text)
    inputs.finish()
    if not texts:
        raise WenliuError(f"{file} holds no text.")
    return cycle(texts)


def _write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise WenliuError(f"Cannot write {path}: {error.strerror}.") from None
