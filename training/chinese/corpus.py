"""The Chinese chats, reviews and questions, with validation and test texts kept out of training."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wenliu.training.annotations import (
    SOURCES,
    Annotated,
    Split,
    conversation_split,
    load_annotated,
    load_written,
)
from wenliu.training.classifiers.dataset import opening, texts_of
from wenliu.training.classifiers.patterns import everyday
from wenliu.training.classifiers.sentences import some
from wenliu.training.datasets import Row, hold_out, load, load_for_training

SHOPS = "online_shopping_10_cats/all"
# Never trained on, to see how the models do on kinds of goods that they have not met.
LEFT_OUT = ("蒙牛", "热水器")
LONGEST = 120  # characters that the teacher reads whole
_BY_AN_AGENT = re.compile("您|亲|小妹|妹子|#E-")


@dataclass(frozen=True)
class Corpus:
    data: Path

    def customers(self, split: Split) -> list[Annotated]:
        """Every customer's message in the split's conversations, repeats included."""
        turns = load_annotated(self.data, "support_chat", split)
        return [turn for turn in turns if turn.role == "customer"]

    def reviews(self, split: Split) -> list[Annotated]:
        return load_annotated(self.data, "eprstmt", split)

    @cached_property
    def validation(self) -> dict[str, list[Row]]:
        """Rows with public labels."""
        shops = load_for_training(self.data, SHOPS)
        milk, heaters = ([row for row in shops if row["category"] == kind] for kind in LEFT_OUT)
        copies = {opening(row["text"]) for row in load(self.data, "chnsenticorp/train")}
        shops = [r for r in shops if r["category"] not in LEFT_OUT]
        return {
            "hit_questions": hold_out(load_for_training(self.data, "hit_questions/train"), 10)[1],
            "chnsenticorp": load_for_training(self.data, "chnsenticorp/dev"),
            "shops": hold_out([r for r in shops if opening(r["text"]) not in copies], 3)[1],
            "weibo2018": hold_out(load_for_training(self.data, "weibo2018/train"), 8)[1],
            "eprstmt": load(self.data, "eprstmt/train"),
            "left-out milk": milk,
            "left-out heaters": heaters,
        }

    @cached_property
    def reserved(self) -> frozenset[str]:
        """The opening of every validation and test text."""
        turns = load(self.data, "support_chat/all")
        rows = [turn for turn in turns if conversation_split(turn) != "train"] + everyday("zh")
        for split in ("chnsenticorp/test", "weibo2018/test", "hit_questions/test", "eprstmt/dev"):
            rows += load(self.data, split)
        texts = [text for part in (rows, *self.validation.values()) for text in texts_of(part)]
        texts += [review.text for review in self.reviews("dev") + self.reviews("test")]
        return frozenset(map(opening, texts))

    def training(self, split: str) -> list[Row]:
        """The rows of a public split that may be trained on."""
        return [row for row in load_for_training(self.data, split) if self.is_free(row["text"])]

    def is_free(self, text: str) -> bool:
        return opening(text) not in self.reserved

    @cached_property
    def annotated(self) -> list[Annotated]:
        """Real chats and reviews with labels."""
        rows = (row for source in SOURCES for row in load_annotated(self.data, source, "train"))
        return list({row.text: row for row in rows if self.is_free(row.text)}.values())

    @cached_property
    def written(self) -> list[Annotated]:
        return [row for row in load_written() if self.is_free(row.text)]

    @cached_property
    def unlabelled_chat(self) -> list[str]:
        """Agents' turns are many and alike, so only some are kept."""
        splits = "corpus_jddc/all", "support_chat/all", "cic/train", "cic/dev"
        turns = self._unlabelled(row for split in splits for row in self.training(split))
        agents = [text for text in turns if _BY_AN_AGENT.search(text)]
        return [text for text in turns if not _BY_AN_AGENT.search(text)] + some(agents, 5000)

    @cached_property
    def unlabelled_reviews(self) -> list[str]:
        shops = [row for row in self.training(SHOPS) if len(row["text"]) <= 60]
        rows = self.training("eprstmt/unlabelled") + self.training("cosmetics_aspects/all")
        return self._unlabelled(rows + some(shops, 20_000))

    def _unlabelled(self, rows: Iterable[Row]) -> list[str]:
        known = {row.text for row in self.annotated}
        texts = dict.fromkeys(texts_of(rows))
        return [text for text in texts if text not in known and 0 < len(text.strip()) <= LONGEST]
