"""The texts that `analyze` and `send` are given, and the reporting of bad ones."""

import secrets
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import Annotated

import typer

from wenliu.files import Row, read_rows
from wenliu.formats.text import printable
from wenliu.schemas.errors import BadMessage, WenliuError
from wenliu.schemas.messages import Request
from wenliu.settings import InputSettings

File = Annotated[
    Path | None,
    typer.Argument(help="Text lines, JSON, CSV, TSV or Excel, gzipped or not. - is stdin."),
]
Texts = Annotated[list[str] | None, typer.Option(help="A text; repeatable.")]
Input = tuple[Row, Request | BadMessage]

_BURST_SECONDS = 0.2


class Inputs:
    """Yields each request with where it came from. One bad line does not stop the others."""

    def __init__(
        self,
        file: Path | None,
        texts: list[str] | None,
        settings: InputSettings,
        *,
        unique_ids: bool = False,
    ) -> None:
        if file is None and texts is None:
            raise WenliuError("Give a FILE, - for standard input, or --text.")
        self._file, self._texts, self._settings = file, texts or [], settings
        self._unique_ids, self._refused = unique_ids, 0

    def __iter__(self) -> Iterator[Input]:
        # On a stream a line number alone would repeat, and consumers drop repeated ids.
        prefixes: defaultdict[str, str] = defaultdict(lambda: f"{secrets.token_hex(8)}:")
        for row in self.rows():
            yield row, row.request(prefixes[row.source] if self._unique_ids else "")

    def rows(self) -> Iterator[Row]:
        for number, text in enumerate(self._texts, start=1):
            yield Row("--text", number, {"text": text}, ("text",), [text])
        if self._file:
            columns = {"text": self._settings.text_field, "id": self._settings.id_field}
            yield from read_rows(self._file, columns=columns, encoding=self._settings.encoding)

    def bursts(self) -> Iterator[Iterable[Input]]:
        """What to finish before waiting for more: a whole file, or what a pipe has brought."""
        if self._file != Path("-"):
            yield self
            return
        arrived: Queue[Input | Exception | None] = Queue(10_000)

        def read() -> None:
            try:
                for item in self:
                    arrived.put(item)
                arrived.put(None)
            except Exception as error:
                arrived.put(error)

        def burst(item: Input | Exception | None) -> Iterator[Input]:
            deadline = time.monotonic() + _BURST_SECONDS
            with suppress(Empty):
                while isinstance(item, tuple):
                    yield item
                    item = arrived.get(timeout=max(deadline - time.monotonic(), 0))
                arrived.put(item)

        Thread(target=read, daemon=True).start()
        while first := arrived.get():
            if isinstance(first, Exception):
                raise first
            yield burst(first)

    def refuse(self, row: Row, error: BadMessage) -> None:
        self._refused += 1
        print(printable(f"error: {row.place}: {error.detail} ({error.reason})"), file=sys.stderr)

    def finish(self) -> None:
        if self._refused:
            raise typer.Exit(1)
