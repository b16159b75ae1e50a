"""A user's rows with their labels, and where each label came from."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wenliu.files import Row, read_rows
from wenliu.files.headers import Wanted, fold
from wenliu.files.output import OutputTable
from wenliu.files.rows import as_label
from wenliu.formats.codec import make_request
from wenliu.schemas.errors import BadMessage, WenliuError
from wenliu.settings import FileSettings

SOURCE = "label_source"
LLM, GIVEN, COPIED = "llm", "given", "copied"
_OPENING = 1000  # characters by which a row is known again, as Excel cuts a long cell


@dataclass(frozen=True)
class Entry:
    row: Row
    verbatim: str
    label: str  # blank if it has none
    source: str

    @property
    def text(self) -> str:
        """Equal for copies."""
        return self.verbatim.strip()


class Sheet:
    """The rows of `file`. An `output` that exists is carried on, with all that was done to it."""

    def __init__(
        self, file: Path, output: Path, files: FileSettings, label_field: str | None
    ) -> None:
        self._output = output
        named = {"text": files.text_field, "label": label_field, SOURCE: SOURCE}
        self._wanted = Wanted(named={field: name for field, name in named.items() if name})
        if not (given := self._read(file, files.text_field, files.encoding)):
            raise WenliuError(f"{file} holds no rows.")
        # A path into JSON is no column, so its text gets one.
        is_nested = "text" not in self._wanted.columns(given[0].row.header)
        self._names = {"label": label_field or "label", SOURCE: SOURCE}
        self._names |= {"text": files.text_field or "text"} if is_nested else {}
        earlier = self._read(output, files.text_field, None) if output.exists() else []
        if earlier and not self._is_ours(earlier, given):
            raise WenliuError(
                f"{output} exists, and was not made from {file}. Choose another name."
            )
        self.entries = _merged(earlier, given)
        self.answered = {e.text for e in self.entries if e.label and e.source == LLM}
        """By an earlier run into this output."""
        self.answered -= {entry.text for entry in given if entry.label}
        self._table = OutputTable(output, len(self.entries))

    def labels(self) -> dict[str, str]:
        """By text. Where copies differ, a person's label wins, and then the first."""
        return {text: entry.label for text, entry in self._labelled().items()}

    def fill(self, answers: Mapping[str, str]) -> None:
        """Give each blank row the label of a copy of its text, or else the LLM's."""
        labelled = self._labelled()

        def filled(entry: Entry) -> Entry:
            if entry.label:
                return entry
            if copy := labelled.get(entry.text):
                return replace(
                    entry, label=copy.label, source=LLM if copy.source == LLM else COPIED
                )
            label = answers.get(entry.text, "")
            return replace(entry, label=label, source=label and LLM)

        self.entries = list(map(filled, self.entries))

    def write(self) -> None:
        for entry in self.entries:
            header, cells = list(entry.row.header), list(entry.row.cells)
            header += [""] * (len(cells) - len(header))
            cells += [None] * (len(header) - len(cells))
            columns = self._wanted.columns(header)
            values = {"text": entry.verbatim, "label": entry.label, SOURCE: entry.source}
            for field, name in self._names.items():
                if field not in columns:
                    header.append(name)
                    cells.append(values[field])
                elif field != "text":
                    cells[columns[field]] = values[field]
            self._table.add(replace(entry.row, header=tuple(header), cells=cells), {})
        self._table.write()

    def _labelled(self) -> dict[str, Entry]:
        labelled: dict[str, Entry] = {}
        for entry in sorted(self.entries, key=lambda each: each.source == LLM):
            if entry.label and entry.text:
                labelled.setdefault(entry.text, entry)
        return labelled

    def _read(self, path: Path, text_field: str | None, encoding: str | None) -> list[Entry]:
        """One bad row is an error, as it is for `train`, and is found before anything is paid."""
        entries = []
        for row in read_rows(path, columns={"text": text_field}, encoding=encoding):
            try:
                if isinstance(row.fields, BadMessage):
                    raise row.fields
                text = make_request({"text": row.fields.get("text") or ""}, row.line).text
                columns = self._wanted.columns(row.header).items()
                cells = {field: row.cells[at] for field, at in columns if at < len(row.cells)}
                label, source = as_label(cells.get("label")), as_label(cells.get(SOURCE))
            except BadMessage as error:
                raise WenliuError(f"{row.place}: {error.detail}") from None
            entries.append(Entry(row, text, label, label and (source or GIVEN)))
        if entries and not any(entry.text for entry in entries):
            raise WenliuError(f"{path} holds no text. Name its column with --text-field.")
        return entries

    @staticmethod
    def _is_ours(earlier: Sequence[Entry], given: Sequence[Entry]) -> bool:
        has_source = fold(SOURCE) in map(fold, earlier[0].row.header)
        return has_source and not set(_identities(earlier)).isdisjoint(_identities(given))


def _merged(earlier: Sequence[Entry], given: Sequence[Entry]) -> list[Entry]:
    """The earlier output's rows, and then the file's new ones."""
    merged = dict(zip(_identities(earlier), earlier, strict=True))
    for identity, entry in zip(_identities(given), given, strict=True):
        kept = merged.get(identity, entry)
        if entry.label and (not kept.label or kept.source == LLM != entry.source):
            kept = replace(kept, label=entry.label, source=entry.source)
        merged[identity] = replace(kept, verbatim=entry.verbatim)
    return list(merged.values())


def _identities(entries: Sequence[Entry]) -> Iterator[tuple[str, int]]:
    """A row's text, without the mark that keeps it from being a formula, and which copy it is."""
    seen: Counter[str] = Counter()
    for entry in entries:
        opening = " ".join(entry.text.lstrip("'").split())[:_OPENING]
        yield opening, seen[opening]
        seen[opening] += 1
