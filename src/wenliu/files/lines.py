"""A path to its bytes, and bytes to lines of text."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, TextIO, cast

from wenliu.schemas.errors import BadMessage, WenliuError
from wenliu.schemas.messages import MAX_VALUE_BYTES

_CHINESE_ENCODINGS = ("utf-16", "utf-16-le", "utf-16-be", "gb18030")
_SAMPLE_BYTES = 1 << 16
_UNDECODED = re.compile("[\udc80-\udcff]")
_NOT_ASCII = re.compile(rb"[\x80-\xff]+")
# Common characters in GBK that are valid UTF-8 too: 谢谢 has the bytes of лл.
_GBK_LIKE_UTF8 = re.compile(rb"(?:[\xc4-\xd7][\xa1-\xbf])+")
# In Windows-1252 an accent stands alone, and only punctuation comes in runs.
_WESTERN = re.compile(rb".|[\x85\x91-\x97\xa0]+")


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """`-` is standard input. A failure to read, now or later, names the file."""
    try:
        with ExitStack() as stack:
            is_stdin = path == Path("-")
            # Unbuffered, so that a pipe's line is read when it comes and not when a buffer is full.
            stream = stack.enter_context(io.FileIO(0 if is_stdin else path, closefd=not is_stdin))
            zipped = path.suffix.lower() == ".gz"
            yield cast(IO[bytes], stack.enter_context(gzip.open(stream))) if zipped else stream
    except (OSError, EOFError, zlib.error, UnicodeError, LookupError) as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise WenliuError(f"Cannot read {path}: {cause}.") from None


def as_text(stream: IO[bytes], encoding: str | None) -> TextIO:
    """Pass what is read to `check`: undecodable bytes are kept, as escapes."""
    buffered = io.BufferedReader(stream, _SAMPLE_BYTES)  # type: ignore[type-var]
    encoding = encoding or _detect(buffered.peek())
    return io.TextIOWrapper(buffered, encoding, "surrogateescape", newline="")


def read_lines(text: TextIO) -> Iterator[str]:
    """Lines with their endings."""
    for number, line in enumerate(iter(lambda: text.readline(MAX_VALUE_BYTES + 2), "")):
        yield line if number else line.removeprefix("\ufeff")
        rest = line
        while len(rest) > MAX_VALUE_BYTES + 1 and not rest.endswith(("\n", "\r")):
            rest = text.readline(MAX_VALUE_BYTES + 2)  # skip a line past the limit, piece by piece


def check(text: str) -> str:
    if _UNDECODED.search(text):
        detail = "These bytes are not text in the file's encoding. Name it with --encoding."
        raise BadMessage("invalid_utf8", detail)
    return text


def _detect(sample: bytes) -> str:
    import chardet  # slow to import

    found = chardet.detect(
        sample, include_encodings=_candidates(sample), no_match_encoding="utf-8", compat_names=False
    )
    return found["encoding"] or "utf-8"


def _candidates(sample: bytes) -> tuple[str, ...]:
    """A few words are too few for statistics, so they are only offered what suits their bytes."""
    runs = _NOT_ASCII.findall(sample)
    if any(len(run) > 2 for run in runs) and all(map(_GBK_LIKE_UTF8.fullmatch, runs)):
        return _CHINESE_ENCODINGS
    is_western = 2 * sum(map(len, filter(_WESTERN.fullmatch, runs))) > sum(map(len, runs))
    is_gb2312 = "\ufffd" not in sample.decode("gb2312", "replace")  # as few words in Big5 are
    return ("utf-8", *_CHINESE_ENCODINGS, *["cp950"] * (not is_gb2312), *["cp1252"] * is_western)
