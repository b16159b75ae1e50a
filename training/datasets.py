"""The public data sets: a folder of `<name>/<split>.jsonl.gz`, as `wenliu data` writes it."""

import gzip
import re
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from wenliu.schemas.errors import WenliuError

Row = dict[str, Any]

_NOT_ALPHANUMERIC = re.compile(r"-[lr]rb-|<br />|[\W_]+")


def load(data: Path, split: str) -> list[Row]:
    """The rows of a split such as `hit_questions/train`."""
    file = data / f"{split}.jsonl.gz"
    if not file.exists():
        raise WenliuError(
            f"{file} is missing. `wenliu data` downloads every data set, "
            f"and `wenliu data {file.parent.name}` this one."
        )
    return msgspec.json.Decoder(Row).decode_lines(gzip.decompress(file.read_bytes()))


def fingerprint(text: str) -> str:
    """Equal for copies of a text that differ only in width, case, spacing or punctuation."""
    return _NOT_ALPHANUMERIC.sub("", unicodedata.normalize("NFKC", text).lower())


def fingerprints(rows: Iterable[Row]) -> frozenset[str]:
    fields = ("text", "corrected")
    return frozenset(fingerprint(row[field]) for row in rows for field in fields if field in row)


@cache
def reserved_for_testing(data: Path) -> frozenset[str]:
    """The fingerprint of every text in any test split under `data`."""
    splits = (f"{file.parent.name}/test" for file in data.glob("*/test.jsonl.gz"))
    return fingerprints(row for split in splits for row in load(data, split))


def load_for_training(data: Path, split: str, held_out: Iterable[Row] = ()) -> list[Row]:
    """A split's rows, less copies of any test text and of the `held_out` validation rows."""
    reserved = reserved_for_testing(data) | fingerprints(held_out)
    return [row for row in load(data, split) if reserved.isdisjoint(fingerprints([row]))]


def identity(row: Row) -> str:
    """Equal for copies of a text, and for its versions with and without typos."""
    text: str = row.get("corrected") or row["text"]
    return fingerprint(text) or text


def percentile(text: str) -> int:
    """From 0 to 99, by hash, and the same for copies of a text."""
    return zlib.crc32(fingerprint(text).encode()) % 100


def hold_out(
    rows: Sequence[Row], percent: int, stratum: Callable[[Row], object] = lambda _: None
) -> tuple[list[Row], list[Row]]:
    """Training rows and validation rows, with some of each stratum in both.

    The text decides, so copies fall on one side, and the order of the rows does not matter.
    """
    identities = [identity(row) for row in rows]
    strata = defaultdict(list)
    for text, name in dict(zip(identities, map(stratum, rows), strict=True)).items():
        strata[name].append((percentile(text), text))
    held = set()
    for texts in map(sorted, strata.values()):
        size = max(sum(rank < percent for rank, _ in texts), 1)
        held |= {text for _, text in texts[: min(size, len(texts) - 1)]}
    sides: tuple[list[Row], list[Row]] = [], []
    for row, text in zip(rows, identities, strict=True):
        sides[text in held].append(row)
    return sides
