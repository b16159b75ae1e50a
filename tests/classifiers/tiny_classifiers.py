"""Tiny question and sentiment models, taught a few texts through the real code."""

from functools import partial

import numpy as np
import torch

from support.tiny import Tiny
from wenliu.schemas.manifest import ClassifierManifest, Gate, Probe, Segmenter
from wenliu.tensors.batching import pad
from wenliu.training.classifiers.encoding import commonest, encode
from wenliu.training.classifiers.fitting import Exam, finish, teach
from wenliu.training.classifiers.lessons import Lesson, labelled
from wenliu.training.classifiers.ngrams import fit_ngrams
from wenliu.training.classifiers.served import OUTPUTS, Scorer
from wenliu.training.classifiers.vectors import Table, WordVectors
from wenliu.training.loop import Schedule
from wenliu.training.networks.question import QuestionSettings
from wenliu.training.networks.sentiment import SentimentSettings

QUESTIONS = {
    "谁发明了电灯": "HUM",
    "这本小说的作者到底是谁": "HUM",
    "故宫在哪": "LOC",
    "哪个城市的冬天最冷": "LOC",
    "一斤苹果多少钱": "NUM",
    "从这里到车站还有多少公里": "NUM",
}
REVIEWS = {
    "很好": "positive",
    "味道不错，分量也足，还会再来": "positive",
    "师傅很热情": "positive",
    "太差了": "negative",
    "用了两天就坏了，再也不买了": "negative",
    "态度冷淡，不满意": "negative",
}
OTHERS = ["会议改到周三", "盒子里有一根线"]


def taught(task, answers, reason, settings, with_ngrams=False):
    classes = sorted(set(answers.values()))
    text, answer = next(iter(answers.items()))
    manifest = ClassifierManifest(
        task=task,
        lang="zh",
        segmenter=Segmenter(name="rjieba"),
        window=32,
        probe=Probe(text=text, answer=answer),
        labels=tuple(classes),
        gate=Gate(reason=reason, threshold=0.5),
    )
    rows = [{"text": text, "label": label} for text, label in answers.items()]
    lessons = {"real": labelled(rows, classes), "others": Lesson(OTHERS, applies=False)}
    exam = Exam.of(manifest, lessons)
    lexicon = commonest(encode([*answers, *OTHERS], manifest.segmenter), 100, 100)

    torch.manual_seed(0)
    words = Table(torch.randn(len(lexicon.words), 8), 20, settings.word_width)
    pieces = Table(None, len(lexicon.pieces), settings.word_width)
    scorer = Scorer(WordVectors(lexicon, words, pieces, 0.0), settings.network(len(classes) + 1))
    repeated = [Lesson(one.texts, one.targets, one.applies, visits=40) for one in lessons.values()]
    teach(scorer, repeated, exam, Schedule(epochs=1, learning_rate=0.03), batch_words=48)

    real = exam.texts["real"]
    ngrams = None
    if with_ngrams:
        labels, weights = lessons["real"].labels, np.ones(len(rows))
        ngrams = fit_ngrams(real, labels, weights, slots=1024, window=32, with_pieces=True)
    sample = pad(real.columns, real.windows(32))
    return Tiny(finish(scorer, exam, ngrams=ngrams), sample, OUTPUTS, answers)


TINY = {
    "question": partial(
        taught,
        "question",
        QUESTIONS,
        "not_a_question",
        QuestionSettings(word_width=16, tag_width=4, hidden=16, context=3),
    ),
    "sentiment": partial(
        taught,
        "sentiment",
        REVIEWS,
        "no_opinion",
        SentimentSettings(word_width=16, hidden=12, layers=2, loops=2, dropout=0.0),
        with_ngrams=True,
    ),
}
