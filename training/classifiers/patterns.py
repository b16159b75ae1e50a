"""Everyday sentences, written out from the patterns in `seeds/`."""

import csv
import re
import tomllib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from random import Random

from wenliu.schemas.messages import Language
from wenliu.training.datasets import Row

_SEEDS = files("wenliu.training.classifiers") / "seeds"
_INNERMOST_CHOICE = re.compile(r"\(([^()]*\|[^()]*)\)")
_SLOT = re.compile(r"\{(\w+)\}")


class Patterns:
    def __init__(self, lang: Language, fillers: Mapping[str, Sequence[str]] | None = None) -> None:
        """`fillers` are further slots, whose texts go in as they are."""
        self._seeds = tomllib.loads((_SEEDS / f"{lang}.toml").read_text("utf-8"))
        self._fillers = fillers or {}
        self.lang = lang
        self.random = Random(0)

    def expand(self, pattern: str, **given: str) -> str:
        while choice := _INNERMOST_CHOICE.search(pattern):
            chosen = self.random.choice(choice[1].split("|"))
            pattern = pattern[: choice.start()] + chosen + pattern[choice.end() :]
        return _SLOT.sub(lambda slot: self._fill(slot[1], given), pattern)

    def options(self, slot: str) -> list[str]:
        options: list[str] = self._seeds["words"][slot].split("|")
        return options

    def sentences(self, section: str, per_pattern: int) -> list[Row]:
        """Rows of `statements`, `revision` or `questions`."""
        return [
            {"text": self.as_typed(self.expand(pattern)), "label": label}
            for label, patterns in self._seeds[section].items()
            for pattern in patterns.splitlines()
            for _ in range(per_pattern)
        ]

    def head_noun_questions(self, per_noun: int) -> list[Row]:
        heads = self._seeds["heads"]
        return [
            {"text": self.as_typed(self.expand(frame, head=noun)), "label": label}
            for nouns, frames in [("nouns", "frames"), ("quantities", "quantity_frames")]
            for label, options in heads[nouns].items()
            for noun in options.split("|")
            for frame in self.random.choices(heads[frames].splitlines(), k=per_noun)
        ]

    def as_typed(self, text: str) -> str:
        """English is mostly, but not always, given its capitals."""
        if self.lang == "zh" or self.random.random() < 0.3:
            return text.strip()
        text = re.sub(r"\bi\b", "I", text.strip())
        return text[:1].upper() + text[1:]

    def _fill(self, slot: str, given: Mapping[str, str]) -> str:
        if slot in given:
            return given[slot]
        if slot in self._fillers:
            return self.random.choice(self._fillers[slot])
        return self.expand(f"({self._seeds['words'][slot]})")


def everyday(lang: Language) -> list[Row]:
    """Validation messages with a label for each task: `-` for a skip, `?` for unsure."""
    lines = (_SEEDS / f"everyday_{lang}.tsv").read_text("utf-8").splitlines()
    return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
