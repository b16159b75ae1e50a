"""Model-labelled chats and reviews.

`<source>.tsv` labels texts of a public set, and holds a hash in place of each text.
`proofread.tsv` does the same for more of their training texts, with typos as the only label.
`written.tsv` holds messages that were written for this project, with their texts.
`written_typos.tsv` holds sentences in the style of news and documents, each written with a typo.
"""

import csv
import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Literal, NamedTuple

from wenliu.training.datasets import Row, load

Split = Literal["train", "dev", "test"]

SOURCES = {
    "support_chat": ("all",),
    "corpus_jddc": ("all",),
    "cic": ("train", "dev"),
    "eprstmt": ("unlabelled",),
    "online_shopping_10_cats": ("all",),
    "cosmetics_aspects": ("all",),
}
"""The public sets that have labels here, with the files that their texts are in."""

ASPECTS = (
    *("product", "price", "delivery", "packaging", "service"),
    *("returns", "order", "payment", "invoice", "account"),
)


class AspectLabel(NamedTuple):
    """What the clause text[start:end] is about."""

    start: int
    end: int
    aspect: str
    sentiment: str


@dataclass(frozen=True)
class Annotated:
    text: str
    sentiment: str  # negative, positive or no_opinion
    question: str  # not_a_question, or one of HIT's fine labels or a prefix of several
    aspects: tuple[AspectLabel, ...]
    corrected: str
    role: str | None = None  # in a conversation: customer or agent


def load_annotated(data: Path, source: str, split: Split) -> list[Annotated]:
    """The labelled rows of a public set. Those of a conversation are all in one split."""
    labels = {row["hash"]: row for row in _table(source)}
    return [
        _annotated(row["text"], label, row.get("role"))
        for file in SOURCES[source]
        for row in load(data, f"{source}/{file}")
        if (label := labels.get(text_hash(row["text"])))
        and (conversation_split(row) if "role" in row else label["split"]) == split
    ]


def load_written() -> list[Annotated]:
    return [_annotated(row["text"], row) for row in _table("written")]


def load_proofread(data: Path) -> list[Row]:
    """Rows of `text` and `corrected`, most of which are the same."""
    typos = {row["hash"]: row["typos"] for row in _table("proofread")}
    splits = (f"{source}/{file}" for source, names in SOURCES.items() for file in names)
    texts = dict.fromkeys(row["text"] for split in splits for row in load(data, split))
    return [
        {"text": text, "corrected": _corrected(text, typos[key])}
        for text in texts
        if (key := text_hash(text)) in typos
    ]


def load_written_typos() -> list[Row]:
    return [
        {"text": row["text"], "corrected": _corrected(row["text"], row["typos"])}
        for row in _table("written_typos")
    ]


def conversation_split(turn: Row) -> str:
    """The split of a turn of `support_chat`, whether or not it has labels."""
    return _conversations()[str(turn["doc"])]


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@cache
def _conversations() -> dict[str, str]:
    return {row["doc"]: row["split"] for row in _table("conversations")}


def _table(name: str) -> Iterator[dict[str, str]]:
    lines = (files(__name__) / f"{name}.tsv").read_text("utf-8").split("\n")
    return csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)


def _annotated(text: str, label: Mapping[str, str], role: str | None = None) -> Annotated:
    aspects = tuple(AspectLabel(a, b, *rest.split(":")) for a, b, rest in _spans(label["aspects"]))
    corrected = _corrected(text, label.get("typos", ""))
    return Annotated(text, label["sentiment"], label["question"], aspects, corrected, role)


def _corrected(text: str, typos: str) -> str:
    for start, end, replacement in reversed(_spans(typos)):
        text = text[:start] + replacement + text[end:]
    return text


def _spans(cell: str) -> list[tuple[int, int, str]]:
    """A cell holds `START:END:VALUE` items, with spaces between them."""
    items = (item.split(":", 2) for item in cell.split())
    return [(int(start), int(end), value) for start, end, value in items]
