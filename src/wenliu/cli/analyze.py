"""`wenliu analyze`."""

import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.progress import track
from rich.table import Table
from rich.text import Text

from wenliu.cli.inputs import File, Inputs, Texts
from wenliu.files import Row
from wenliu.files.output import OutputTable, Results, check_output, write_whole
from wenliu.files.spool import Spool
from wenliu.formats.codec import encode
from wenliu.formats.text import printable
from wenliu.schemas.errors import BadMessage, WenliuError
from wenliu.schemas.messages import Result
from wenliu.settings import InputSettings, ModelSettings, TritonSettings

if TYPE_CHECKING:
    from wenliu.analyzer import Outcome
    from wenliu.api import Wenliu

_BATCH_CHARACTERS = 40_000  # less than a worker's, to spare a laptop's memory


def analyze(
    models: ModelSettings,
    triton: TritonSettings,
    files: InputSettings,
    file: File = None,
    text: Texts = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            dir_okay=False,
            help="Write the rows with their results: .xlsx or .csv.",
        ),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write a summary as one .html page.")
    ] = None,
) -> None:
    """Analyse texts without Kafka: into JSON lines, a spreadsheet or a report."""
    inputs = Inputs(file, text, files)
    if output or report:
        _write_files(inputs, models, triton, file, output, report)
    else:
        from wenliu.api import Wenliu

        with Wenliu(models=models, triton=triton) as wenliu:
            _print_results(wenliu, inputs, readable=file is None and sys.stdout.isatty())
    inputs.finish()


def _write_files(
    inputs: Inputs,
    models: ModelSettings,
    triton: TritonSettings,
    file: Path | None,
    output: Path | None,
    report: Path | None,
) -> None:
    if output:
        check_output(output, (".xlsx", ".csv"), file)
    if report:
        check_output(report, (".html", ".htm"), file)
    if not (rows := Spool(inputs.rows())):
        raise WenliuError(f"{file} holds no rows.")
    from wenliu.api import Wenliu
    from wenliu.reports.analysis import Summary

    table = output and OutputTable(output, len(rows))
    summary = Summary(printable(file.name) if file else "texts")
    with Wenliu(models=models, triton=triton) as wenliu:
        tasks = list(wenliu.every_task) if report else None
        for row, outcome in _analyse_rows(wenliu, rows, tasks):
            if isinstance(outcome, BadMessage):
                inputs.refuse(row, outcome)
            if table:
                table.add(row, _columns(row.text, outcome, tasks or wenliu.tasks))
            if report:
                summary.add(row.text, outcome)
    if table:
        with Console(stderr=True).status("Writing"):
            table.write()
    if report:
        write_whole(report, summary.html().encode(errors="replace"))
    print(f"Wrote {' and '.join(str(path) for path in (output, report) if path)}.", file=sys.stderr)


def _print_results(wenliu: "Wenliu", inputs: Inputs, *, readable: bool) -> None:
    for burst in inputs.bursts():
        for row, outcome in wenliu.stream(burst):
            try:
                if isinstance(outcome, BadMessage):
                    raise outcome
                if readable:
                    Console().print(_as_table(row.text, outcome))
                else:
                    sys.stdout.buffer.write(b"".join([encode(r, "json") + b"\n" for r in outcome]))
            except BadMessage as error:
                inputs.refuse(row, error)
        sys.stdout.buffer.flush()


def _as_table(text: str, results: Sequence[Result]) -> Table:
    from wenliu.tasks import describe

    table = Table.grid(padding=(0, 2))
    table.add_row(Text("text", "dim"), Text(printable(text), "bold", overflow="fold"))
    for result in results:
        style = "dim" if "skipped" in result else ""
        table.add_row(Text(result["task"], "cyan"), Text(describe(result, text), style))
    table.add_row()
    return table


def _analyse_rows(
    wenliu: "Wenliu", rows: Spool[Row], tasks: list[str] | None
) -> Iterator[tuple[Row, "Outcome"]]:
    """With a progress bar. An id or `meta` is only a column here, and may hold anything."""
    from wenliu.api import batches, cost

    instead = {"id": None, "meta": None, **({"tasks": tasks} if tasks else {})}
    requests = ((row, row.request(**instead)) for row in rows)
    in_batches = batches(requests, lambda pair: cost(pair[1]), _BATCH_CHARACTERS)
    outcomes = chain.from_iterable(map(wenliu.stream, in_batches))
    console = Console(stderr=True)
    yield from track(
        outcomes, "Analysing", len(rows), console=console, disable=not console.is_terminal
    )


def _columns(text: str, outcome: "Outcome", tasks: Sequence[str]) -> Results:
    from wenliu.tasks import columns_of

    if isinstance(outcome, BadMessage):
        return {**dict.fromkeys(tasks, outcome.reason), "error": outcome.detail}
    return dict(chain(*(columns_of(result, text).items() for result in outcome)))
