"""Print scores and wrong rows. What users wrote is printed as text."""

from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from wenliu.formats.text import printable
from wenliu.training.datasets import Row


def plain_console() -> Console:
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def as_table(columns: Mapping[str, Sequence[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, padding=0)
    for place, header in enumerate(columns):
        table.add_column(header, justify="right" if place else "left", overflow="fold")
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*map(printable, cells))
    return table


def print_thresholds(task: str, scores: Mapping[float, Mapping[str, float]]) -> None:
    columns = {f"--{task}-threshold": list(map(str, scores))}
    for measure in next(iter(scores.values())):
        columns[measure] = [f"{each[measure]:.1%}" for each in scores.values()]
    plain_console().print(as_table(columns))


def print_errors(wrong: Sequence[tuple[Row, str, str]], most: int) -> None:
    """Each row comes with the right answer and the one that was given."""
    console = plain_console()
    console.print(f"  wrong: {len(wrong):,}" + " (--errors N lists more)" * (len(wrong) > most))
    for row, truth, given in wrong[:most]:
        console.print(
            printable(f"    line {row['line']}: {given}, not {truth}: {row['text'][:120]}")
        )
