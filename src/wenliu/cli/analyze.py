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

from wenliu.cli.inputs import File, Input, Inputs, Texts
from wenliu.files import Row
from wenliu.files.output import Results, check_output, write_table, write_whole
from wenliu.formats.codec import encode
from wenliu.formats.text import printable
from wenliu.schemas.errors import BadMessage, WenliuError
from wenliu.schemas.messages import Result
from wenliu.settings import FileSettings, ModelSettings, TritonSettings

if TYPE_CHECKING:
    from wenliu.api import Wenliu


def analyze(
    models: ModelSettings,
    triton: TritonSettings,
    files: FileSettings,
    file: File = None,
    text: Texts = None,
    output: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="Write the rows with their results: .xlsx or .csv."),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write a summary as one .html page.")
    ] = None,
) -> None:
    """Analyse texts without Kafka: into JSON lines, a spreadsheet or a report."""
    inputs = Inputs(file, text, files)
    if output:
        check_output(output, (".xlsx", ".csv"), file)
    if report:
        check_output(report, (".html", ".htm"), file)
    rows = list(inputs.rows()) if output or report else None
    if rows == []:
        raise WenliuError(f"{file} holds no rows.")
    from wenliu.api import Wenliu

    with Wenliu(models=models, triton=triton) as wenliu:
        if rows:
            tasks = list(wenliu.every_task) if report else None
            name = file.name if file else "texts"
            _write_files(wenliu, inputs, rows, tasks, name, output, report)
        else:
            _print_results(wenliu, inputs, readable=file is None and sys.stdout.isatty())
    inputs.finish()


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


def _write_files(
    wenliu: "Wenliu",
    inputs: Inputs,
    rows: Sequence[Row],
    tasks: list[str] | None,
    name: str,
    output: Path | None,
    report: Path | None,
) -> None:
    from wenliu.reports.analysis import Summary
    from wenliu.tasks import columns_of

    def requests() -> Iterator[Input]:
        for row in rows:  # an id or `meta` is only a column here, and may hold anything
            yield row, row.request(id=None, meta=None, **({"tasks": tasks} if tasks else {}))

    summary, columns = Summary(printable(name)), list[Results]()
    console = Console(stderr=True)
    outcomes = wenliu.stream(requests())
    for row, outcome in track(
        outcomes, "Analysing", len(rows), console=console, disable=not console.is_terminal
    ):
        if isinstance(outcome, BadMessage):
            inputs.refuse(row, outcome)
            summary.refused[outcome.reason] += 1
            reasons = dict.fromkeys(tasks or wenliu.tasks, outcome.reason)
            columns.append({**reasons, "error": outcome.detail})
            continue
        if report:
            summary.add(row.text, outcome)
        if output:
            each = (columns_of(result, row.text).items() for result in outcome)
            columns.append(dict(chain(*each)))
    if output:
        with console.status(Text(f"Writing {output}")):
            write_table(output, rows, columns)
    if report:
        write_whole(report, summary.html().encode(errors="replace"))
    print(f"Wrote {' and '.join(str(path) for path in (output, report) if path)}.", file=sys.stderr)
