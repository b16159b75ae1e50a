"""One row of a user's file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from wenliu.formats.codec import make_request
from wenliu.schemas.errors import BadMessage
from wenliu.schemas.messages import Request

Fields = dict[str, Any] | BadMessage

_ROUNDED = re.compile(r"\d(\.\d+)?[eE]\+\d\d|\d{16}\.0")


@dataclass(frozen=True, slots=True)
class Row:
    source: str  # what `line` counts, as in "reviews.csv, line"
    line: int
    fields: Fields  # or what is wrong with this row; the rows after it can still be read
    header: tuple[str, ...]
    cells: Sequence[object]  # as the file has them
    sheet: str | None = None
    id_prefix: str = ""  # for a workbook's further sheets, whose line numbers repeat

    @property
    def place(self) -> str:
        return f"{self.source} {self.line}"

    @property
    def text(self) -> str:
        """Of a row that makes a request."""
        return self.fields["text"] if isinstance(self.fields, dict) else ""

    def request(self, prefix: str = "", /, **instead: object) -> Request | BadMessage:
        """Its default id is `prefix` and the line number. `instead` replaces fields."""
        if isinstance(self.fields, BadMessage):
            return self.fields
        fields = {**self.fields, "lang": self.fields.get("lang") or None, **instead}
        if fields.get("id") == "":
            fields["id"] = None
        if isinstance(own := fields.get("id"), str) and _ROUNDED.fullmatch(own):
            detail = f"A spreadsheet has rounded the id to {own}. Save that column as text."
            return BadMessage("invalid_request", detail)
        prefix += self.id_prefix
        try:
            return make_request(fields, f"{prefix}{self.line}" if prefix else self.line)
        except BadMessage as error:
            return error
