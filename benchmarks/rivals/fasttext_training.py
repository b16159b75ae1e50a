"""Train fastText on what `sentiment_zh` learns from, with no opinion as a third class."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from statistics import mean
from tempfile import NamedTemporaryFile
from typing import Any

import fasttext
import numpy as np

from benchmarks.peers.models import LABEL, OPINIONS, spaced
from benchmarks.workloads import KINDS, labelled_rows
from wenliu.training.annotations import Annotated, load_written
from wenliu.training.chinese.corpus import SHOPS, Corpus
from wenliu.training.chinese.teacher import Teacher
from wenliu.training.classifiers.dataset import Dataset, all_repeats, all_texts, labelled, texts_of
from wenliu.training.classifiers.sentiment import CLASSES
from wenliu.training.datasets import Row
from wenliu.training.recipes.sentiment_zh import recipe

LONGEST_NGRAM = {"words": 2, "characters": 3}
LEARNING_RATES = (0.1, 0.3)
EPOCHS, WIDTH = 5, 16
# Each thread gives a tenth of the weights their first values; too few leave some as stale memory.
_THREADS = 12


def on_our_recipe(folder: Path, data: Path, work: Path) -> dict[str, Any]:
    """All of it, so also the texts that the teacher labels and the augmented ones."""
    corpus, work = Corpus(data), work / "sentiment_zh"
    return _train(folder, recipe(corpus, Teacher(corpus, work), work).training(), _validation(data))


def on_labelled_sets(folder: Path, data: Path) -> dict[str, Any]:
    """The recipe's main sets that need no teacher."""
    corpus = Corpus(data)
    reviews = map(corpus.training, ("chnsenticorp/train", SHOPS, "weibo2018/train"))
    datasets = [
        _annotated(corpus.annotated, repeats=2),
        _annotated(corpus.written),
        labelled(list(chain(*reviews)), CLASSES),
        Dataset(texts_of(corpus.training("hit_questions/train")), applies=0),
    ]
    return _train(folder, datasets, _validation(data))


def on_written_messages(folder: Path) -> dict[str, Any]:
    """They ship with wenliu. That is enough to time fastText, but not to score it."""
    written = load_written()
    held_out = [{"text": row.text, "label": row.sentiment} for row in written[::10]]
    del written[::10]
    return _train(folder, [_annotated(written)], {"written": held_out})


def _train(
    folder: Path, datasets: Sequence[Dataset], validation: Mapping[str, Sequence[Row]]
) -> dict[str, Any]:
    """Saves the model that validates best, and returns its settings."""
    texts, repeats = all_texts(datasets), all_repeats(datasets)
    labels = np.concatenate([dataset.outputs(len(CLASSES)).argmax(1) for dataset in datasets])
    # fastText neither weighs nor shuffles its lines, so the file holds every epoch's draws.
    random = np.random.default_rng(0)
    draws = (EPOCHS * repeats + random.random(len(texts))).astype(int)
    order = random.permutation(np.repeat(np.arange(len(texts)), draws))
    best: dict[str, Any] = {"validation": -1}
    for tokens, longest in LONGEST_NGRAM.items():
        pairs = zip(labels, texts, strict=True)
        lines = [f"{LABEL}{OPINIONS[label]} {spaced(text, tokens)}\n" for label, text in pairs]
        with NamedTemporaryFile("w", encoding="utf-8") as file:
            file.writelines(lines[row] for row in order)
            file.flush()
            for rate in LEARNING_RATES:
                settings = {"lr": rate, "wordNgrams": longest, "dim": WIDTH}
                model = fasttext.train_supervised(
                    file.name, epoch=1, thread=_THREADS, verbose=0, **settings
                )
                scores = {k: _accuracy(model, tokens, rows) for k, rows in validation.items()}
                print(f"fastText on {tokens}, {settings}: {scores}")
                if (score := mean(scores.values())) > best["validation"]:
                    best = {"tokens": tokens, **settings, "texts": len(texts), "validation": score}
                    model.save_model(str(folder / "model.bin"))
    return best


def _validation(data: Path) -> dict[str, list[Row]]:
    return {kind: labelled_rows(data, kind, "dev") for kind in KINDS}


def _accuracy(model: Any, tokens: str, rows: Sequence[Row]) -> float:
    found, _ = model.predict([spaced(row["text"], tokens) for row in rows])
    right = (label == LABEL + row["label"] for (label,), row in zip(found, rows, strict=True))
    return round(mean(right), 4)


def _annotated(rows: Sequence[Annotated], repeats: float = 1) -> Dataset:
    shares = np.eye(len(OPINIONS))[[OPINIONS.index(row.sentiment) for row in rows]]
    return Dataset([row.text for row in rows], shares[:, :2], 1 - shares[:, 2], repeats)
