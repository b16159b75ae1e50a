"""Which row of a table is its header, and which column is which field."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median_low

HEADER_WITHIN = 30

# For each field, the headers that may stand for it, best first.
HEADERS: Mapping[str, Sequence[str]] = {
    "text": (
        *("text", "文本", "内容", "內容", "评论", "評論", "评论内容", "评价内容", "正文", "句子"),
        *("content", "review", "comment", "sentence", "message", "question", "问题", "消息"),
    ),
    "label": (
        *("label", "标签", "標籤", "类别", "類別", "分类"),
        *("class", "category", "intent", "意图"),
    ),
    "corrected": ("corrected", "correction", "正确文本", "修改后", "纠正后"),
    "id": ("id", "编号", "編號"),
    "lang": ("lang",),
}

Numbered = tuple[int, Sequence[object]]  # a row that is not blank, with its line
_Cells = Sequence[Sequence[object]]  # by row

_NUMBER_OR_DATE = re.compile(r"[A-Za-z#]{0,3}\d[\d\s.:/-]*|.*\d{4}[-/.年]\d.*")


@dataclass(frozen=True)
class Wanted:
    """The fields that a table must have, and the headers that the user has named."""

    required: Sequence[str] = ("text",)
    named: Mapping[str, str] = field(default_factory=dict)

    def headers_for(self, name: str) -> Sequence[str]:
        return (self.named[name],) if name in self.named else HEADERS[name]

    def columns(self, header: Iterable[object]) -> dict[str, int]:
        folded = [fold(cell) for cell in header]
        matches = {
            name: [folded.index(one) for one in map(fold, self.headers_for(name)) if one in folded]
            for name in {**HEADERS, **self.named}
        }
        return {name: places[0] for name, places in matches.items() if places}


def find_header(rows: Sequence[Numbered], wanted: Wanted) -> Numbered:
    """The first row with the most required columns. A title may be a word like 评论 too."""

    def rank(index: int) -> tuple[int, bool]:
        found = wanted.columns(rows[index][1])
        return sum(name in found for name in wanted.required), _spans_the_rest(rows[index:])

    possible = [at for at in range(len(rows)) if not _continues_a_table(rows, at, wanted)]
    return rows[max(possible, key=rank)]


def is_blank(cell: object) -> bool:
    return cell is None or not str(cell).strip()


def fold(name: object) -> str:
    return "".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())


def _spans_the_rest(rows: Sequence[Numbered]) -> bool:
    """Whether the first row is as wide as those below it, as a title is not."""
    first, *rest = (_width(cells) for _, cells in rows)
    return not rest or first >= median_low(rest)


def _continues_a_table(rows: Sequence[Numbered], at: int, wanted: Wanted) -> bool:
    """Whether this row is data under an earlier header, even if a cell says 问题."""
    cells, below = rows[at][1], [later for _, later in rows[at + 1 :]]
    as_wide = [earlier for _, earlier in rows[:at] if _width(earlier) >= _width(cells)]
    found = wanted.columns(cells)
    if not as_wide or found.keys() & wanted.named.keys():
        return False
    if _holds_a_value(cells):
        return True
    only_notes_above = all(map(_holds_a_value, as_wide))  # such as the date of an export
    only_a_title_above = at == 1 and _width(rows[0][1]) == 1
    if len(found) > 1 or only_notes_above or only_a_title_above or _follows_a_gap(rows[: at + 1]):
        return False
    return not ("text" in found and _begins_the_texts(found["text"], as_wide, below))


def _begins_the_texts(column: int, above: _Cells, below: _Cells) -> bool:
    """Whether the column's cells below are far longer than those above, and than any other's."""
    others = [_mean_length(below, at) for at in range(len(above[0])) if at != column]
    return _mean_length(below, column) > 2 * max([_mean_length(above, column), *others])


def _mean_length(rows: _Cells, column: int) -> float:
    """Numbers and dates are left out."""
    cells = [cell for row in rows for cell in row[column : column + 1] if not is_blank(cell)]
    return fmean([len(str(cell)) for cell in cells if not _holds_a_value([cell])] or [0])


def _follows_a_gap(rows: Sequence[Numbered]) -> bool:
    """Whether the last row is the first to come after a blank one."""
    lines = [line for line, _ in rows]
    return lines[-2] - lines[0] == len(lines) - 2 and lines[-1] > lines[-2] + 1


def _holds_a_value(cells: Sequence[object]) -> bool:
    return any(_NUMBER_OR_DATE.fullmatch(str(cell).strip()[:80]) for cell in cells)


def _width(cells: Sequence[object]) -> int:
    return max(at for at, cell in enumerate(cells, start=1) if not is_blank(cell))
