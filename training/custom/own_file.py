"""Train on a user's file. It is checked before torch, which is slow to load, is imported."""

import re
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from wenliu.files import read_examples, read_terms
from wenliu.schemas.errors import WenliuError
from wenliu.schemas.messages import DEAD_LETTER, INPUT, Language
from wenliu.settings import FileSettings
from wenliu.tasks import KINDS, Task
from wenliu.training.custom.examples import in_one_language, prepare
from wenliu.training.datasets import Row
from wenliu.training.repository import check_writable

if TYPE_CHECKING:
    from wenliu.training.custom.release import Trained

_RESERVED = (INPUT, DEAD_LETTER, "typo_verifier")
_ADAPTED = ("question", "sentiment", "typo")
# A frequency and a tag, as in jieba's own dictionaries, but not the end of "iPhone 15 pro".
_JIEBA_COLUMNS = re.compile(r"(?<=[^ -~])\s+\d+(\s+[a-z]+)?$|\s+\d+\s+(n[a-z]{0,3}|eng)$")


@dataclass(frozen=True)
class OwnFile:
    task: str
    file: Path
    files: FileSettings
    label_field: str | None
    lang: Language | None
    dictionary: Path | None
    teacher: str | None
    multi_label: bool
    abstain: bool

    def train(self, repository: Path, force: bool, doubts: int) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", self.task) or self.task in _RESERVED:
            raise WenliuError(
                "A task names a topic: use ASCII letters, digits, - and _, "
                f"and none of {', '.join(_RESERVED)}."
            )
        if (self.multi_label or self.abstain) and self.task in _ADAPTED:
            raise WenliuError(
                f"--multi-label and --abstain are for a task of your own, not for {self.task}. "
                "Choose another name with --task."
            )
        aspects = repository / "aspect_zh"
        if self.task == "aspect" and aspects.exists() and not any(aspects.glob("*/*.json")):
            raise WenliuError(
                f"{aspects} is wenliu's own aspect model, which cannot learn from a file. "
                "Choose another name with --task, or delete that folder to replace it."
            )
        check_writable(repository, f"{self.task}_??")
        trained = resolve_name(KINDS.get(self.task, Task).trainer)(self)
        from wenliu.training.custom.release import release

        adapted = self.task in _ADAPTED
        release(trained, self.file, repository, adapted=adapted, force=force, doubts=doubts)

    def rows(self, answer: str, *, required: bool) -> list[Row]:
        """`answer` names the field that is learnt."""
        columns = {"text": self.files.text_field, answer: self.label_field}
        fields = ("text", answer) if required else ("text",)
        return read_examples(self.file, fields, columns, self.files.encoding, unlabelled_too=True)

    def words(self) -> list[str]:
        terms = read_terms(self.dictionary) if self.dictionary else ()
        return [_JIEBA_COLUMNS.sub("", term) for term in terms]


def train_classifier(own: OwnFile) -> "Trained":
    examples = prepare(own.file, own.rows("label", required=True), own.lang, own.multi_label)
    words = own.words()
    if words and examples.lang != "zh":
        raise WenliuError("--dictionary is for Chinese; English is cut at its spaces.")
    from wenliu.training.custom import classifier

    return classifier.train_classifier(own.task, examples, words, own.teacher, own.abstain)


def train_typo_detector(own: OwnFile) -> "Trained":
    _, rows = in_one_language(own.file, own.rows("corrected", required=bool(own.label_field)), "zh")
    words = own.words()
    from wenliu.training.custom.typo import adapt_typo_model

    return adapt_typo_model(own.file, rows, words)
