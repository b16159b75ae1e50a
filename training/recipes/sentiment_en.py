"""sentiment_en: film and product reviews, and film sentences labelled by DistilBERT."""

import re
from itertools import filterfalse
from pathlib import Path

import torch
from torch import Tensor

from wenliu.schemas.manifest import Probe, Segmenter
from wenliu.training.classifiers import teachers
from wenliu.training.classifiers.dataset import Dataset, labelled, texts_of
from wenliu.training.classifiers.encoding import Lexicon
from wenliu.training.classifiers.features import encoded_alone
from wenliu.training.classifiers.patterns import Patterns, everyday
from wenliu.training.classifiers.sentences import sentences, some
from wenliu.training.classifiers.sentiment import (
    CLASSES,
    SentimentRecipe,
    build_sentiment_model,
)
from wenliu.training.datasets import Row, hold_out, load, load_for_training
from wenliu.training.hub import ENGLISH_ENCODER

TEACHER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TAUGHT_SENTENCES = 50_000


def build(data: Path, repository: Path, work: Path) -> None:
    build_sentiment_model(recipe(data, work), repository, work)


def recipe(data: Path, work: Path) -> SentimentRecipe:
    valences = {row["word"]: row["score"] for row in load(data, "vader_lexicon/all")}
    charged = {word for word, valence in valences.items() if abs(valence) >= 1}
    lexicon = [{"text": w, "label": CLASSES[v > 0]} for w, v in valences.items() if abs(v) >= 1.5]

    def is_charged(text: str) -> bool:
        return not charged.isdisjoint(re.findall(r"[a-z]+", text.lower()))

    def features(known: Lexicon) -> tuple[Tensor, None]:
        widths = {ENGLISH_ENCODER: 96, TEACHER: 64}
        parts = [encoded_alone(name, known.words, n, work) for name, n in widths.items()]
        return torch.cat(parts, dim=1), None

    unlabelled = sentences(load_for_training(data, "imdb/unsup"), 25, 130)
    taught = some([text for text in unlabelled if is_charged(text)], TAUGHT_SENTENCES)
    teacher = teachers.remembered(lambda: teachers.classifier(TEACHER), work / "teacher_logits.pt")

    films, held_films = hold_out(load_for_training(data, "imdb/train"), 6)
    phrases = load_for_training(data, "sst2_phrases/train_all_trees")
    # Quiz questions and news report wars and prizes without an opinion. Mixed prose may not.
    plain = [
        *texts_of(load_for_training(data, "trec/train")),
        *sentences(load(data, "corpus_rte/all"), 15, 300),
        *filterfalse(is_charged, sentences(load(data, "corpus_masc/all"), 12, 200)),
    ]
    neutral, checks = list(dict.fromkeys(plain)), everyday("en")
    return SentimentRecipe(
        lang="en",
        segmenter=Segmenter(name="english"),
        probe=Probe(text="A wonderful film, and I loved every minute.", answer="positive"),
        features=features,
        words=32_000,
        reviews=[
            labelled(films, CLASSES, repeats=0.4),
            labelled(load_for_training(data, "sst2/train"), CLASSES, repeats=1.5),
            labelled(load(data, "product_reviews/train"), CLASSES),
        ],
        others=[
            Dataset(taught, (torch.cat(teacher(taught)) / 2).softmax(1).numpy(), applies=None),
            labelled([r for r in phrases if not _is_clause(r)], CLASSES, applies=None, repeats=0.5),
            labelled([r for r in phrases if _is_clause(r)], CLASSES, repeats=0.6),
            labelled(load(data, "pros_cons/all"), CLASSES, repeats=0.35),
            labelled(lexicon, CLASSES, applies=None),
            Dataset(neutral, applies=0, repeats=min(1, 30_000 / len(neutral))),
            *_written(Patterns("en")),
        ],
        validation={
            "sst2": labelled(load_for_training(data, "sst2/dev"), CLASSES),
            "imdb": labelled(held_films, CLASSES),
            "left-out products": labelled(load(data, "product_reviews/dev"), CLASSES),
            "neutral": Dataset(neutral[::20], applies=0),
            "everyday": Dataset([r["text"] for r in checks if r["sentiment"] == "-"], applies=0),
        },
        tests=checks + load(data, "sst2/test") + load(data, "imdb/test"),
    )


def _written(patterns: Patterns) -> list[Dataset]:
    """What reviews seldom have: service messages, negated bad words, and topics with no opinion."""
    statements = patterns.sentences("statements", 1200) + patterns.sentences("revision", 1000)
    opinions = [row for row in statements if row["label"] in CLASSES]
    questions = [
        row["text"] + patterns.expand("(|?)") for row in patterns.sentences("questions", 100)
    ]
    plain = [row["text"] for row in statements if row["label"] not in CLASSES][::3] + questions

    def beside_a_fact(text: str) -> str:
        return ". ".join(patterns.random.sample([text, patterns.random.choice(plain)], 2))

    mixed = [{**row, "text": beside_a_fact(row["text"])} for row in opinions]
    return [
        labelled(opinions, CLASSES, repeats=0.4),
        labelled(mixed, CLASSES, repeats=0.1),
        Dataset([*plain, *map(beside_a_fact, some(plain, 4000))], applies=0, repeats=0.7),
    ]


def _is_clause(phrase: Row) -> bool:
    """Long enough that its annotators judged an opinion, not the mood of a word."""
    return len(phrase["text"].split()) >= 7
