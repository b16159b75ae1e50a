"""sentiment_zh: support chat, shop, hotel and book reviews, and Weibo posts."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from wenliu.schemas.manifest import Probe, Segmenter
from wenliu.tensors.arrays import Array
from wenliu.text import clauses
from wenliu.training.annotations import Annotated
from wenliu.training.chinese.augmentation import Augmenter
from wenliu.training.chinese.corpus import SHOPS, Corpus
from wenliu.training.chinese.teacher import OPINIONS, Teacher
from wenliu.training.classifiers.dataset import Dataset, labelled, opening, texts_of
from wenliu.training.classifiers.features import chinese_features
from wenliu.training.classifiers.patterns import Patterns
from wenliu.training.classifiers.sentences import sentences, some
from wenliu.training.classifiers.sentiment import (
    CLASSES,
    NETWORK,
    SentimentRecipe,
    build_sentiment_model,
)
from wenliu.training.datasets import load

# Reviews of these weigh good against bad, and take longer to learn than the rest.
MIXED = ("酒店", "书籍", "计算机", "手机")


def build(data: Path, repository: Path, work: Path) -> None:
    corpus = Corpus(data)
    build_sentiment_model(recipe(corpus, Teacher(corpus, work), work), repository, work)


def recipe(corpus: Corpus, teacher: Teacher, work: Path) -> SentimentRecipe:
    chnsenticorp = {opening(row["text"]): row for row in corpus.training("chnsenticorp/train")}
    shops = [row for row in corpus.training(SHOPS) if opening(row["text"]) not in chnsenticorp]
    public = {name: rows for name, rows in corpus.validation.items() if name != "hit_questions"}
    validation = {name: labelled(rows, CLASSES) for name, rows in public.items()}
    # The milk rows are posts that name a brand, and many of them are news.
    validation["left-out milk"] = replace(validation["left-out milk"], applies=None)
    validation["chat"] = _annotated(corpus.customers("dev"))
    validation["model-labelled reviews"] = _annotated(corpus.reviews("dev"))
    others = [*_messages(corpus, teacher), *_prose(corpus)]
    return SentimentRecipe(
        lang="zh",
        segmenter=Segmenter(name="rjieba"),
        probe=Probe(text="质量很好，物流也快，非常满意", answer="positive"),
        features=partial(chinese_features, work=work),
        words=45_000,
        reviews=[
            labelled(list(chnsenticorp.values()), CLASSES, repeats=1.8),
            labelled([r for r in shops if r["category"] in MIXED], CLASSES, repeats=1.0),
            labelled([r for r in shops if r["category"] not in MIXED], CLASSES, repeats=0.3),
            labelled(corpus.training("weibo2018/train"), CLASSES, repeats=0.8),
        ],
        others=[dataset.without(corpus.reserved) for dataset in others],
        validation=validation,
        tests=(),
        network=replace(NETWORK, word_width=80, hidden=80, input_dropout=0.1, dropout=0.15),
    )


def _messages(corpus: Corpus, teacher: Teacher) -> list[Dataset]:
    """Chats and short reviews, with labels of their own or the teacher's."""
    augmenter = Augmenter()
    real, written = _annotated(corpus.annotated), _annotated(corpus.written)
    known = _annotated(corpus.annotated + corpus.written)
    chat = _from_shares(corpus.unlabelled_chat, teacher.opinions(corpus.unlabelled_chat))
    # The public chats have lost their repeats, which are mostly short replies.
    replies = chat.select([n for n, text in enumerate(chat.texts) if len(text) <= 6])
    # Whoever writes a review nearly always has an opinion.
    shares = teacher.opinions(corpus.unlabelled_reviews)
    shares[shares[:, 2] < 0.8, 2] = 0
    reviews = _from_shares(corpus.unlabelled_reviews, shares / shares.sum(1, keepdims=True))
    asides = [r.text for r in corpus.annotated if r.sentiment == "no_opinion" and len(r.text) < 20]
    return [
        replace(real, repeats=2),
        replace(written, repeats=1.3),
        replace(known, texts=[*map(augmenter.retyped, known.texts)], repeats=0.7),
        replace(known, texts=augmenter.joined(known.texts, asides), repeats=0.3),
        replace(chat, texts=[*map(augmenter.retyped, chat.texts)], repeats=0.7),
        replace(chat, texts=augmenter.joined(chat.texts, asides), repeats=0.5),
        replace(chat, repeats=1.3),
        replace(replies, repeats=3),
        replace(reviews, repeats=0.6),
        replace(_clauses(corpus.unlabelled_reviews, teacher), repeats=0.2),
        Dataset([augmenter.code() for _ in range(1500)], applies=0),
    ]


def _clauses(reviews: Sequence[str], teacher: Teacher) -> Dataset:
    """Clauses that plainly judge an aspect, as read in their reviews, where that is easier."""
    found = {}
    for text, aspects in zip(reviews, teacher.aspects(reviews), strict=True):
        for (start, end), states in zip(clauses(text), aspects, strict=True):
            _, negative, neutral, positive = states[states[:, 0].argmin()]
            if end - start >= 4 and max(negative, positive) > 0.7:
                found[text[start:end]] = negative, positive, neutral
    shares = np.array(list(found.values()))
    return _from_shares(list(found), shares / shares.sum(1, keepdims=True))


def _prose(corpus: Corpus) -> list[Dataset]:
    """Everyday posts and patterns, and questions, news and law that have no word of opinion."""
    data, patterns = corpus.data, Patterns("zh")
    words = [word for word in patterns.options("good") + patterns.options("bad") if len(word) > 1]
    opinion = re.compile("|".join([*words, "[很真太挺不][好差棒烂]", "！"]))
    news = some(load(data, "corpus_sogou_news/all"), 15_000)
    texts = [
        *texts_of(corpus.training("hit_questions/train")),
        *texts_of(some(load(data, "questions_unlabelled/cmrc2018"), 4000)),
        *some(sentences(load(data, "corpus_kdconv/all"), 5, 60), 8000),
        *some(sentences(load(data, "corpus_wikipedia/all"), 6, 100), 6000),
        *some(sentences(load(data, "corpus_xinwen_lianbo/all"), 6, 100), 4000),
        *some(sentences(some(load(data, "corpus_laws/all"), 3000), 6, 100), 2000),
        *sentences(corpus.training("cscd_ns/dev"), 6, 140),
        *some(sentences(news, 6, 100), 8000),
    ]
    plain = [text for text in texts if not opinion.search(text)]
    paragraphs = texts_of(some(load(data, "corpus_wikipedia/all"), 600) + news[:600])
    posts = [row for row in corpus.training("ewect/train") if len(row["text"]) <= 60]
    written = patterns.sentences("statements", 600) + patterns.sentences("revision", 800)
    replies = [
        patterns.expand("(|||那|哦){reply}(|，|，| ){reply}(|||啊|哈|哦)") for _ in range(3000)
    ]
    return [
        Dataset(replies, applies=0),
        Dataset(plain + paragraphs, applies=0, repeats=0.3),
        labelled(
            [row for row in posts if row["label"] in CLASSES], CLASSES, applies=None, repeats=0.15
        ),
        labelled([row for row in written if row["label"] in CLASSES], CLASSES, repeats=0.25),
        Dataset([row["text"] for row in written if row["label"] not in CLASSES], None, 0, 0.2),
    ]


def _annotated(rows: Sequence[Annotated]) -> Dataset:
    shares = np.eye(len(OPINIONS))[[OPINIONS.index(row.sentiment) for row in rows]]
    return _from_shares([row.text for row in rows], shares)


def _from_shares(texts: Sequence[str], shares: Array) -> Dataset:
    return Dataset(texts, shares[:, :2].astype(np.float32), applies=1 - shares[:, 2])
