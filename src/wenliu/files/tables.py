"""Name the cells of a table's rows by its header."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from wenliu.files.headers import HEADER_WITHIN, Wanted, find_header, is_blank
from wenliu.files.lines import check
from wenliu.files.row import Fields, Row
from wenliu.schemas.errors import BadMessage, WenliuError


class Line(NamedTuple):
    """A row as it was split. A cell that could not be read is a `BadMessage`."""

    number: int
    cells: Sequence[object]
    problem: BadMessage | None = None


class MissingColumn(WenliuError):
    pass


@dataclass(frozen=True)
class Table:
    source: str
    header: tuple[str, ...]
    columns: Mapping[str, int]
    lines: Iterable[Line]  # those below the header

    def rows(self, sheet: str | None = None, id_prefix: str = "") -> Iterator[Row]:
        for number, cells, problem in self.lines:
            if len(cells) > 1 and tuple(cells) == self.header:
                continue  # exports were joined end to end
            if len(self.header) > 1 and list(cells) == ["```"]:
                continue  # the table was copied from a chat, with its fence
            fields = problem or self._fields(cells)
            yield Row(self.source, number, fields, self.header, cells, sheet, id_prefix)

    def _fields(self, cells: Sequence[object]) -> Fields:
        try:
            return {
                name: _to_text(cells[at]) if at < len(cells) else ""
                for name, at in self.columns.items()
            }
        except BadMessage as error:
            return error


def open_table(lines: Iterable[Line], source: str, wanted: Wanted) -> Table | None:
    """None if every line is blank. Raises `MissingColumn`."""
    filled = (line for line in lines if not all(map(is_blank, line.cells)))
    if not (head := list(islice(filled, HEADER_WITHIN))):
        return None
    number, header = find_header([(line.number, line.cells) for line in head], wanted)
    columns = wanted.columns(header)
    for name in (*wanted.required, *wanted.named.keys() & {"id"}):
        if name not in columns:
            found = [str(cell)[:20] for cell in header if not is_blank(cell)][:12]
            raise MissingColumn(
                f"{source} {number}: no {name} column among {found}. "
                f"Call it {' or '.join(wanted.headers_for(name)[:2])}, "
                f"or name it with --{name if name in ('text', 'id') else 'label'}-field."
            )
    below = chain((line for line in head if line.number > number), filled)
    return Table(
        source, tuple("" if cell is None else str(cell) for cell in header), columns, below
    )


def _to_text(cell: object) -> str:
    if isinstance(cell, BadMessage):
        raise cell
    return "" if cell is None else check(str(cell))
