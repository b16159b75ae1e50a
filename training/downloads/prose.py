"""Running Chinese text to clean paragraphs."""

import html
import re
from collections.abc import Iterable, Iterator

from opencc import OpenCC

from wenliu.training.datasets import Row

_MARKUP = re.compile(r"<[^<>]*>|\*\*|^\s*(?:[#>*-]+|第[零一二三四五六七八九十百千]+条\S{0,3}\s)")
_UNUSABLE = re.compile(r"https?:|www\.|[<>|\ufffd\x00-\x08]")
_HAN = re.compile("[一-鿿]")
_PUNCTUATION = re.compile("[，。！？；]")


def paragraphs(documents: Iterable[str]) -> Iterator[Row]:
    """Each distinct paragraph of Simplified prose, with the number of its document."""
    simplify, seen = OpenCC("t2s").convert, set()
    for number, document in enumerate(documents):
        for line in html.unescape(document).splitlines():
            text = _MARKUP.sub("", line).strip()
            if text in seen or not _is_prose(text):
                continue
            traditional = sum(a != b for a, b in zip(text, simplify(text), strict=False))
            if traditional < 0.02 * len(text):
                seen.add(text)
                yield {"text": text, "doc": str(number)}


def _is_prose(text: str) -> bool:
    mostly_han = len(_HAN.findall(text)) >= max(10, 0.6 * len(text))
    return mostly_han and bool(_PUNCTUATION.search(text)) and not _UNUSABLE.search(text)
