"""The public data sets: a folder of `<name>/<split>.jsonl.gz`, as `wenliu data` writes it."""

import gzip
import re
import unicodedata
from collections.abc import Iterable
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
