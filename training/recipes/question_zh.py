"""question_zh: the HIT answer types, distilled from bert-base-chinese."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import Tensor

from wenliu.schemas.manifest import Probe, Segmenter
from wenliu.tensors.arrays import Array
from wenliu.text import TAGS, normalise, segment
from wenliu.training.annotations import Annotated
from wenliu.training.chinese.augmentation import Augmenter
from wenliu.training.chinese.corpus import Corpus
from wenliu.training.chinese.teacher import Teacher
from wenliu.training.classifiers.dataset import Dataset
from wenliu.training.classifiers.encoding import Lexicon
from wenliu.training.classifiers.features import chinese_features
from wenliu.training.classifiers.patterns import Patterns
from wenliu.training.classifiers.question import TEMPERATURE, QuestionRecipe, build_question_model
from wenliu.training.classifiers.sentences import sentences, some
from wenliu.training.datasets import load, load_for_training

SEGMENTER = Segmenter(name="rjieba")

_INTERROGATIVE = re.compile("什么|哪|谁|多少|几|怎|如何|为何|何时|何处|啥|咋|多[久大长高远重]")
_YES_OR_NO = re.compile(r"[吗么]？$|是否|(.)[不没]\1")
_ASKS = re.compile("[?？吗]|请问|为什么|怎么办|[呢么][。！]?$")
_FUNCTION_WORDS = """什么 哪 哪个 哪些 哪里 哪儿 哪种 哪一 谁 多少 几 怎么 怎样 如何 为什么 何时
    多 多大 多久 多长 时候 是 的 在 有 了 吗 呢 叫 一 个"""


def build(data: Path, repository: Path, work: Path) -> None:
    corpus = Corpus(data)
    teacher = Teacher(corpus, work)
    chat = sentences(load(data, "corpus_kdconv/all"), 5, 40)
    news = sentences(some(load(data, "corpus_sogou_news/all"), 60_000), 5, 60)
    facts = sentences(load(data, "corpus_wikipedia/all"), 8, 60)
    reviews = some(load_for_training(data, "online_shopping_10_cats/all"), 20_000)
    posts = load_for_training(data, "weibo2018/train")
    essays = load_for_training(data, "sighan15/train")

    asked = [text for text in chat + news if text.endswith("？") and len(text) <= 30]
    unlabelled = [
        *(row["text"] for row in load(data, "questions_unlabelled/cmrc2018")),
        *(row["text"] for row in load(data, "questions_unlabelled/xquad")),
        *some([text for text in asked if _INTERROGATIVE.search(text)], 3500),
    ]
    yes_or_no = [t for t in asked if _YES_OR_NO.search(t) and not _INTERROGATIVE.search(t)]
    told = [
        *some(chat, 10_000),
        *some(news, 25_000),
        *some(facts, 10_000),
        *sentences(reviews, 2, 120),
        *some(sentences(posts, 4, 140), 6000),
        *sentences(essays, 4, 60),
    ]
    statements = [text for text in told if not _ASKS.search(text)]
    # Short clauses too, as a statement must not be known by its length.
    clauses = [c for text in statements for c in text.split("，") if not _INTERROGATIVE.search(c)]
    statements += some([clause for clause in clauses if 4 <= len(clause) <= 16], 25_000)

    def features(lexicon: Lexicon) -> tuple[Tensor, Tensor]:
        return chinese_features(lexicon, work)

    recipe = QuestionRecipe(
        lang="zh",
        segmenter=SEGMENTER,
        probe=Probe(text="中国的首都是哪个城市", answer="LOC"),
        benchmark="hit_questions",
        teacher=lambda _, texts: _given_a_question(teacher.questions(texts, TEMPERATURE)),
        features=features,
        function_words=frozenset(_FUNCTION_WORDS.split()),
        variants=22_000,
        unlabelled=unlabelled,
        yes_or_no=[{"text": text, "label": "DES_JUDGE"} for text in some(yes_or_no, 2500)],
        statements=list(dict.fromkeys(statements)),
        patterns=Patterns("zh", _fillers(facts)),
        frames=[
            "{hello}{question}{ah}",
            "(你知道|你们知道|能告诉我|有谁知道|大家知道|可以说一下){question}吗",
            "({statement}|{statement}|{mine}{fault})(，|，|。| ){hello}{question}",
            "{question}(？|？|，)({statement}|都{number}天了|{annoyed})",
            "{question}(？|，|? )(谢谢|谢谢啦|急用|麻烦回复一下|我想{act}|在线等|{smile})",
        ],
        question_marks="(|||？|？|？|?|。|？？)",
        full_stops="(|||||。|。|。|！|~)",
        messages=_messages(corpus, teacher),
        validation={"chat": _annotated(corpus.customers("dev"), teacher)},
        tests=[{"text": text} for text in corpus.reserved],
    )
    build_question_model(recipe, data, repository, work)


def _messages(corpus: Corpus, teacher: Teacher) -> list[Dataset]:
    """Chats and reviews, with labels of their own or the teacher's."""
    augmenter, rows = Augmenter(), corpus.annotated + corpus.written
    known = _annotated(rows, teacher)
    chat, reviews = (
        _from_shares(texts, teacher.questions(texts))
        for texts in (corpus.unlabelled_chat, some(corpus.unlabelled_reviews, 10_000))
    )
    asides = [row.text for row in rows if row.question == "not_a_question" and len(row.text) < 30]
    return [
        known,
        replace(known, texts=[*map(augmenter.retyped, known.texts)], repeats=0.5),
        replace(known, texts=augmenter.joined(known.texts, asides), repeats=0.4),
        replace(chat, texts=[*map(augmenter.retyped, chat.texts)], repeats=0.3),
        replace(chat, repeats=0.6),
        replace(reviews, repeats=0.3),
        Dataset([augmenter.code() for _ in range(1000)], applies=0),
    ]


def _annotated(rows: Sequence[Annotated], teacher: Teacher) -> Dataset:
    """Where a label allows several fine classes, the teacher chooses among them."""
    shares = np.array([teacher.question_flags(row.question) for row in rows], np.float32)
    open_rows = np.flatnonzero(shares.sum(1) > 1)
    shares[open_rows] *= teacher.questions([rows[n].text for n in open_rows]) + 1e-9
    return _from_shares([row.text for row in rows], shares / shares.sum(1, keepdims=True))


def _from_shares(texts: Sequence[str], shares: Array) -> Dataset:
    return Dataset(texts, shares[:, :-1], applies=1 - shares[:, -1])


def _given_a_question(shares: Array) -> Array:
    classes: Array = shares[:, :-1] / shares[:, :-1].sum(1, keepdims=True)
    return classes


def _fillers(facts: list[str]) -> dict[str, list[str]]:
    text = segment(normalise(some(facts, 8000)), SEGMENTER)
    words = [word for sentence in text.word_strings() for word in sentence]
    tagged = zip(words, text.word_columns["tags"], strict=True)
    clauses = (clause for fact in facts for clause in re.split("[，。；、：（）]", fact))
    return {
        "name": [word for word, tag in tagged if TAGS[tag] in {"nr", "ns", "nt", "nz", "nrt"}],
        "phrase": [c for c in clauses if 4 <= len(c) <= 11 and not _INTERROGATIVE.search(c)],
    }
