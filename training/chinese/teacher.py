"""One BERT that answers all three tasks at once, so that it reads each unlabelled text once."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from wenliu.tasks.aspect.task import SENTIMENTS, STATES
from wenliu.tensors.arrays import Array
from wenliu.text import clauses
from wenliu.training.annotations import ASPECTS, Annotated, AspectLabel
from wenliu.training.chinese.corpus import LONGEST, SHOPS, Corpus
from wenliu.training.classifiers import teachers
from wenliu.training.classifiers.sentences import some
from wenliu.training.datasets import load
from wenliu.training.hub import CHINESE_BERT

PLAN = teachers.FineTuning(
    CHINESE_BERT, layers=10, frozen=4, epochs=2, learning_rate=1.5e-4, spans=clauses
)
OPINIONS = ("negative", "positive", "no_opinion")


class Teacher:
    def __init__(self, corpus: Corpus, work: Path) -> None:
        """Its files are kept beside `work`, for every recipe."""
        self._corpus, folder = corpus, work.parent / "teacher_zh"
        self._read = teachers.remembered(
            lambda: self._fine_tune(folder / "checkpoint.pt"), folder / "logits.pt"
        )

    @cached_property
    def question_classes(self) -> list[str]:
        fine = {row["fine_label"] for row in load(self._corpus.data, "hit_questions/train")}
        return [*sorted(fine), "not_a_question"]

    def opinions(self, texts: Sequence[str]) -> Array:
        """[texts, OPINIONS] probabilities."""
        return self._of_whole_texts(texts, head=0).softmax(1).numpy()

    def questions(self, texts: Sequence[str], temperature: float = 1.0) -> Array:
        """[texts, question_classes] probabilities."""
        return (self._of_whole_texts(texts, head=1) / temperature).softmax(1).numpy()

    def aspects(self, texts: Sequence[str]) -> list[Array]:
        """For each text, [clauses, ASPECTS, STATES] probabilities."""
        logits = (rows[1:, -len(ASPECTS) * STATES :] for rows in self._read(texts))
        return [each.reshape(-1, len(ASPECTS), STATES).softmax(2).numpy() for each in logits]

    def question_flags(self, label: str) -> Array:
        """The classes that a label allows, which are all of them for an empty one."""
        return np.array([name.startswith(label) for name in self.question_classes])

    @property
    def _heads(self) -> list[int]:
        return [len(OPINIONS), len(self.question_classes), *[STATES] * len(ASPECTS)]

    def _of_whole_texts(self, texts: Sequence[str], head: int) -> Tensor:
        return torch.split(torch.stack([rows[0] for rows in self._read(texts)]), self._heads, 1)[
            head
        ]

    def _fine_tune(self, checkpoint: Path) -> teachers.Labeller:
        corpus = self._corpus
        reviews = [row for row in corpus.training(SHOPS) if len(row["text"]) <= 40]
        posts = [row for row in corpus.training("ewect/train") if len(row["text"]) <= 30]
        moods = {"negative": "negative", "positive": "positive", "neutral": "no_opinion"}
        training = [
            *self._annotated(corpus.annotated + corpus.written),
            *(
                self._example(row["text"], "no_opinion", row["fine_label"])
                for row in corpus.training("hit_questions/train") * 2
            ),
            *(self._example(row["text"], row["label"]) for row in some(reviews, 1000)),
            *(self._example(r["text"], moods.get(r["label"], "")) for r in some(posts, 1000)),
        ]
        validation = self._annotated(corpus.customers("dev") + corpus.reviews("dev"))
        return teachers.fine_tuned(PLAN, training, validation, self._heads, checkpoint)

    def _annotated(self, rows: Sequence[Annotated]) -> list[teachers.Example]:
        return [
            self._example(row.text, row.sentiment, row.question, row.aspects)
            for row in rows
            if len(row.text) <= LONGEST
        ]

    def _example(
        self,
        text: str,
        opinion: str,
        question: str = "",
        aspects: Sequence[AspectLabel] | None = None,
    ) -> teachers.Example:
        """What is not given is unknown."""
        allowed = np.ones((1 + len(clauses(text)), sum(self._heads)), bool)
        whole = [name.startswith(opinion) for name in OPINIONS], self.question_flags(question)
        allowed[0, : sum(self._heads[:2])] = np.concatenate(whole)
        if aspects is not None:
            width = len(ASPECTS) * STATES
            allowed[1:, -width:] = aspect_targets(text, aspects).reshape(-1, width)
        return text, torch.from_numpy(allowed)


def aspect_targets(text: str, mentions: Sequence[AspectLabel]) -> Array:
    """[clauses, ASPECTS, STATES], with 1 on each aspect's state."""
    spans = clauses(text)
    states = np.zeros((len(spans), len(ASPECTS)), int)
    for mention in mentions:
        within = [start < mention.end and mention.start < end for start, end in spans]
        states[within, ASPECTS.index(mention.aspect)] = 1 + SENTIMENTS.index(mention.sentiment)
    targets: Array = np.eye(STATES, dtype=np.float32)[states]
    return targets
