"""libime's pinyin lexicon and word trigram model."""

import io
import lzma
import tarfile
from collections.abc import Iterator

import cramjam

from wenliu.training.datasets import Row
from wenliu.training.downloads.readers import Files


def libime_dictionary(files: Files) -> Iterator[Row]:
    for line in _member(files, "dict_sc.txt"):
        text, pinyin, *weight = line.decode().split()
        yield {"text": text, "pinyin": pinyin.split("'"), "weight": float(*weight)}


def libime_model(files: Files) -> bytes:
    """ARPA text, with its numbers rounded to two decimals, which is all that training reads."""

    def rounded(line: bytes) -> bytes:
        cells = line.rstrip(b"\n").split(b"\t")
        if len(cells) > 1:
            cells[::2] = [cell if cell == b"0" else b"%.2f" % float(cell) for cell in cells[::2]]
        return b"\t".join(cells) + b"\n"

    return lzma.compress(b"".join(map(rounded, _member(files, "lm_sc.arpa"))), preset=1)


def _member(files: Files, name: str) -> Iterator[bytes]:
    (content,) = files.values()
    with tarfile.open(fileobj=io.BytesIO(cramjam.zstd.decompress(content))) as archive:
        yield from archive.extractfile(name) or ()
