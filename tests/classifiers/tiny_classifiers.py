"""Tiny question and sentiment models, taught a few texts through the real code."""

from functools import partial

import numpy as np
import torch

from support.tiny import Tiny
from wenliu.schemas.manifest import AspectManifest, ClassifierManifest, Gate, Probe, Segmenter
from wenliu.training.annotations import ASPECTS, AspectLabel
from wenliu.training.chinese.teacher import aspect_targets
from wenliu.training.classifiers.aspects import OUTPUTS as ASPECT_OUTPUTS
from wenliu.training.classifiers.aspects import ClauseDataset, train_aspects
from wenliu.training.classifiers.calibration import finish
from wenliu.training.classifiers.dataset import Dataset, all_texts, labelled
from wenliu.training.classifiers.encoding import commonest, encode
from wenliu.training.classifiers.fitting import train
from wenliu.training.classifiers.ngrams import NgramFeatures, fit_polarity
from wenliu.training.classifiers.served import OUTPUTS, Scorer
from wenliu.training.classifiers.validation import Validation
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
MENTIONS = {
    "快递太慢": [(0, 4, "delivery", "negative")],
    "快递很快，质量太差": [(0, 4, "delivery", "positive"), (5, 9, "product", "negative")],
    "你好，发票怎么开": [(3, 8, "invoice", "neutral")],
    "好的": [],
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
    datasets = {"real": labelled(rows, classes), "others": Dataset(OTHERS, applies=0)}
    validation = Validation.of(manifest, datasets)
    lexicon = commonest(encode([*answers, *OTHERS], manifest.segmenter), 100, 100)

    torch.manual_seed(0)
    words = Table(torch.randn(len(lexicon.words), 8), 20, settings.word_width)
    pieces = Table(None, len(lexicon.pieces), settings.word_width)
    scorer = Scorer(WordVectors(lexicon, words, pieces, 0.0), settings.network(len(classes) + 1))
    repeated = [
        Dataset(one.texts, one.targets, one.applies, repeats=40) for one in datasets.values()
    ]
    train(scorer, repeated, validation, Schedule(epochs=1, learning_rate=0.03), batch_words=48)

    ngrams = None
    if with_ngrams:
        texts = encode(all_texts(repeated), manifest.segmenter)
        targets = np.concatenate([one.outputs(2) for one in repeated])
        features = NgramFeatures.of(texts, 32, most=1000, with_pieces=True)
        ngrams = fit_polarity(features, targets, np.ones(len(targets)))
    served = finish(scorer, validation, ngrams, repeated)
    return Tiny(served, validation.sample(), OUTPUTS, answers)


def aspects():
    manifest = AspectManifest(
        task="aspect",
        lang="zh",
        segmenter=Segmenter(name="rjieba"),
        window=16,
        probe=Probe(text="快递太慢", answer="delivery"),
        aspects=ASPECTS,
        threshold=0.5,
    )
    texts = list(MENTIONS)
    targets = [aspect_targets(text, [AspectLabel(*m) for m in MENTIONS[text]]) for text in texts]
    lexicon = commonest(encode(texts, manifest.segmenter), 100, 100)
    torch.manual_seed(0)
    vectors = WordVectors(lexicon, Table(torch.randn(len(lexicon.words), 16), 20, 16), None, 0.0)
    settings = SentimentSettings(word_width=16, hidden=16, layers=1, dropout=0.0)
    dataset = ClauseDataset(texts, targets)
    served, sample = train_aspects(
        manifest, vectors, settings, [dataset], [dataset], Schedule(80, learning_rate=0.03)
    )
    return Tiny(served, sample, ASPECT_OUTPUTS, MENTIONS)


TINY = {
    "aspect": aspects,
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
