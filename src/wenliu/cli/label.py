"""`wenliu label`."""

import sys
from collections import Counter
from collections.abc import Collection
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wenliu.formats.text import printable
from wenliu.schemas.errors import Unavailable, WenliuError, needs_extra
from wenliu.settings import FileSettings, LlmSettings

if TYPE_CHECKING:
    from wenliu.labelling.labeller import Labeller
    from wenliu.labelling.sheet import Sheet

_LISTED = 10
_GO_ON = "Run the same command again to go on."


def label(
    settings: LlmSettings,
    files: FileSettings,
    file: Annotated[Path, typer.Argument(help="Texts, with or without some labels.")],
    labels: Annotated[Path, typer.Option(help="A table with the columns label and description.")],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", dir_okay=False, help="A .xlsx or .csv file. One that exists goes on."
        ),
    ],
    budget: Annotated[
        int | None, typer.Option(min=0, help="Ask about only so many texts: those that teach most.")
    ] = None,
    label_field: Annotated[str | None, typer.Option(help="The column of labels.")] = None,
) -> None:
    """Have an LLM label a file, for `train`. Its key is read from OPENAI_API_KEY."""
    from wenliu.files.output import check_output
    from wenliu.labelling.journal import Journal
    from wenliu.labelling.labels import instructions, read_labels
    from wenliu.labelling.sheet import Sheet

    for source in (file, labels):
        check_output(output, (".xlsx", ".csv"), source)
    described, sheet = read_labels(labels), Sheet(file, output, files, label_field)
    _warn_of_other_labels(sheet, described, labels)
    with needs_extra("label", "Labelling"):
        from wenliu.labelling.labeller import Labeller
        from wenliu.labelling.llm import Refused

    journal = Journal(output)
    labeller = Labeller(sheet, described, journal, budget)
    stop = _ask(labeller, settings, instructions(described))
    if stop and not (labeller.answers or isinstance(stop, Refused)):
        raise stop
    sheet.fill(labeller.answers)
    sheet.write()
    journal.delete()
    _report(sheet, labeller, output)
    if stop:
        raise WenliuError(f"{stop} {_GO_ON}")
    if any(isinstance(failure, Unavailable) for failure in labeller.failures.values()):
        raise WenliuError(f"The LLM failed on some texts. {_GO_ON}")
    if labeller.failures and not (labeller.answers or sheet.answered):
        raise WenliuError("The LLM labelled no text.")


def _ask(labeller: "Labeller", settings: LlmSettings, prompt: str) -> WenliuError | None:
    """What ended the run early, if anything did."""
    from rich.console import Console
    from rich.progress import Progress

    from wenliu.labelling.llm import Llm
    from wenliu.runtime.concurrency import until_interrupted

    async def run() -> bool:
        console = Console(stderr=True)
        with Progress(console=console, disable=not console.is_terminal) as progress:
            bar = progress.add_task("Labelling", total=labeller.to_ask)
            async with aclosing(Llm(settings, prompt)) as llm:
                await labeller.run(llm, settings.concurrency, lambda: progress.advance(bar))
        return True

    _say(f"Texts to ask the LLM about: {labeller.to_ask:,}.")
    try:
        return None if until_interrupted(run()) else WenliuError("Interrupted.")
    except WenliuError as error:
        return error


def _warn_of_other_labels(sheet: "Sheet", labels: Collection[str], path: Path) -> None:
    if others := [entry for entry in sheet.entries if entry.label and entry.label not in labels]:
        _say(
            f"warning: rows that keep a label which is not in {path}: {len(others):,}, the first "
            f"at {others[0].row.place}. To fill another column, name it with --label-field."
        )


def _report(sheet: "Sheet", labeller: "Labeller", output: Path) -> None:
    """Rows are numbered as a spreadsheet shows the output. No text is printed."""
    from more_itertools import map_reduce

    rows = enumerate((labeller.failures.get(entry.text) for entry in sheet.entries), start=2)
    failed = ((str(failure), str(row)) for row, failure in rows if failure)
    for cause, numbers in map_reduce(failed, lambda pair: pair[0], lambda pair: pair[1]).items():
        more = f" and {len(numbers) - _LISTED:,} more" * (len(numbers) > _LISTED)
        _say(f"warning: {cause} Rows left blank: {', '.join(numbers[:_LISTED])}{more}.")
    sources = Counter(entry.source or "blank" for entry in sheet.entries)
    _say(f"Wrote {output}. Its labels: {', '.join(f'{n:,} {s}' for s, n in sources.items())}.")


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr)
