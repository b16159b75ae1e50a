"""sentiment_zh: shop, hotel and book reviews, and Weibo posts."""

import re
from functools import partial
from pathlib import Path

from wenliu.schemas.manifest import Probe, Segmenter
from wenliu.training.classifiers.features import chinese_features
from wenliu.training.classifiers.lessons import hold_out, labelled, opening, texts_of
from wenliu.training.classifiers.patterns import Patterns
from wenliu.training.classifiers.sentences import sentences, some
from wenliu.training.classifiers.sentiment_course import (
    CLASSES,
    SentimentCourse,
    build_sentiment_model,
)
from wenliu.training.datasets import load, load_for_training

# Never trained on, to see how the model does on a kind of goods that it has not met.
LEFT_OUT = ("蒙牛", "热水器")
# Reviews of these weigh good against bad, and take longer to learn than the rest.
MIXED = ("酒店", "书籍", "计算机", "手机")


def build(data: Path, repository: Path, work: Path) -> None:
    build_sentiment_model(course(data, work), repository, work)


def course(data: Path, work: Path) -> SentimentCourse:
    dev = load_for_training(data, "chnsenticorp/dev")
    chnsenticorp = {opening(r["text"]): r for r in load_for_training(data, "chnsenticorp/train")}
    shops = load_for_training(data, "online_shopping_10_cats/all")
    milk, heaters = ([row for row in shops if row["category"] == kind] for kind in LEFT_OUT)
    shops = [r for r in shops if r["category"] not in LEFT_OUT]
    shops, held_shops = hold_out([r for r in shops if opening(r["text"]) not in chnsenticorp], 3)
    posts, held_posts = hold_out(load_for_training(data, "weibo2018/train"), 8)
    return SentimentCourse(
        lang="zh",
        segmenter=Segmenter(name="rjieba"),
        probe=Probe(text="质量很好，物流也快，非常满意", answer="positive"),
        features=partial(chinese_features, work=work),
        words=40_000,
        ngram_slots=1 << 20,
        reviews=[
            labelled(list(chnsenticorp.values()), CLASSES, visits=1.6),
            labelled([r for r in shops if r["category"] in MIXED], CLASSES, visits=0.9),
            labelled([r for r in shops if r["category"] not in MIXED], CLASSES, visits=0.4),
            labelled(posts, CLASSES, visits=1.1),
        ],
        extra=[],
        neutral=_neutral(data),
        validation={
            "chnsenticorp": labelled(dev, CLASSES),
            "shops": labelled(held_shops, CLASSES),
            "weibo2018": labelled(held_posts, CLASSES),
            # The milk rows are posts that name a brand, and many of them are news.
            "left-out milk": labelled(milk, CLASSES, applies=None),
            "left-out heaters": labelled(heaters, CLASSES),
        },
        tests=load(data, "chnsenticorp/test") + load(data, "weibo2018/test"),
    )


def _neutral(data: Path) -> list[str]:
    """Questions, news, law and encyclopedia sentences, less those with a word of opinion."""
    patterns = Patterns("zh")
    words = [word for word in patterns.options("good") + patterns.options("bad") if len(word) > 1]
    opinion = re.compile("|".join([*words, "[很真太挺不][好差棒烂]", "！"]))
    news = some(load(data, "corpus_sogou_news/all"), 15_000)
    texts = [
        *texts_of(load_for_training(data, "hit_questions/train")),
        *texts_of(load(data, "questions_unlabelled/cmrc2018")),
        *some(sentences(load(data, "corpus_kdconv/all"), 5, 60), 12_000),
        *some(sentences(load(data, "corpus_wikipedia/all"), 6, 100), 8000),
        *some(sentences(load(data, "corpus_xinwen_lianbo/all"), 6, 100), 5000),
        *some(sentences(some(load(data, "corpus_laws/all"), 3000), 6, 100), 2000),
        *sentences(load_for_training(data, "cscd_ns/dev"), 6, 140),
        *some(sentences(news, 6, 100), 12_000),
        *some(sentences(load_for_training(data, "sighan15/train"), 5, 40), 2000),
    ]
    plain = [text for text in texts if not opinion.search(text)]
    clauses = [clause for text in plain for clause in text.split("，")[:-1] if len(clause) > 5]
    paragraphs = texts_of(some(load(data, "corpus_wikipedia/all"), 600) + news[:600])
    return [*plain, *some(clauses, 8000), *paragraphs]
