"""Guo et al., trained until validation stops improving, on vectors from far more text."""

from dataclasses import replace
from pathlib import Path

from wenliu.schemas.manifest import Segmenter
from wenliu.training.classifiers.embeddings import Channels
from wenliu.training.datasets import load_for_training
from wenliu.training.papers import typo
from wenliu.training.papers.study import Paper, Split, Variant

SCHEDULE = replace(typo.SCHEDULE, epochs=60, anneal=False, patience=6)
TEXTS = (
    "corpus_gov_reports/all",
    "corpus_jddc/all",
    "corpus_kdconv/all",
    "corpus_laws/all",
    "corpus_peoples_daily_1998/all",
    "corpus_sogou_news/all",
    "corpus_wikipedia/all",
    "corpus_xinwen_lianbo/all",
    "chnsenticorp/train",
    "eprstmt/unlabelled",
    "ewect/train",
    "online_shopping_10_cats/all",
    "weibo2018/train",
)


def paper(data: Path, work: Path, scale: float | None) -> Paper:
    short = typo.with_vectors(_pretrain, data, work, scale or 1)
    study = short.studies["sighan14"]
    methods = {
        name: replace(m, schedule=SCHEDULE, bfloat16=True) if isinstance(m, Variant) else m
        for name, m in study.methods.items()
    }
    study = replace(study, methods=methods, measures=("validation accuracy", *study.measures))
    curves = ("training loss", "validation accuracy")
    return replace(short, studies={"sighan14": study}, curves=curves)


def _pretrain(data: Path, split: Split, width: int) -> Channels:
    """`rjieba` cuts by jieba's dictionary too, and is many times faster."""
    rows = [row for name in TEXTS for row in load_for_training(data, name, split.validation)]
    return typo.skip_gram(rows, split, Segmenter(name="rjieba"), width)
