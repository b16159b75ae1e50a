"""The texts that `analyze` and `send` are given, and the reporting of bad ones."""

import secrets
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import Annotated

import typer

from wenliu.formats.codec import make_request
from wenliu.schemas.errors import BadMessage, WenliuError
from wenliu.schemas.messages import Request
from wenliu.settings import FileSettings

File = Annotated[
    Path | None,
    typer.Argument(help="Text lines, JSON Lines, CSV, TSV or xlsx, gzipped or not. - is stdin."),
]
Texts = Annotated[list[str] | None, typer.Option(help="A text; repeatable.")]
Input = tuple[str, Request | BadMessage]

_BURST_SECONDS = 0.2


class Inputs:
    """Yields each request with where it came from. One bad line does not stop the others."""

    def __init__(
        self,
        file: Path | None,
        texts: list[str] | None,
        settings: FileSettings,
        *,
        unique_ids: bool = False,
    ) -> None:
        if file is None and texts is None:
            raise WenliuError("Give a FILE, - for standard input, or --text.")
        self._file, self._texts, self._settings = file, texts or [], settings
        self._unique_ids, self._refused = unique_ids, 0

    def __iter__(self) -> Iterator[Input]:
        from wenliu.files import read_requests

        default_id = self._default_ids()
        for number, text in enumerate(self._texts, start=1):
            try:
                yield f"--text {number}", make_request({"text": text}, default_id(number))
            except BadMessage as error:
                yield f"--text {number}", error
        if self._file:
            name = str(self._file)
            for line, request in read_requests(self._file, self._settings, self._default_ids()):
                yield f"{name}, line {line}", request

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

    def refuse(self, place: str, error: BadMessage) -> None:
        self._refused += 1
        print(f"error: {place}: {error.detail} ({error.reason})", file=sys.stderr)

    def finish(self) -> None:
        if self._refused:
            raise typer.Exit(1)

    def _default_ids(self) -> Callable[[int], str | int]:
        """On a stream a line number alone would repeat, and consumers drop repeated ids."""
        prefix = secrets.token_hex(8)
        return (lambda line: f"{prefix}:{line}") if self._unique_ids else int
