"""Sun et al. at the paper's widths, trained until validation stops improving."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import combinations
from pathlib import Path

import numpy as np
import torch

from wenliu.tensors.arrays import Array
from wenliu.training.classifiers.dataset import texts_of
from wenliu.training.classifiers.embeddings import Channels, Corpus, word2vec
from wenliu.training.classifiers.encoding import Lexicon, commonest, encode
from wenliu.training.classifiers.vectors import WordVectors
from wenliu.training.datasets import Row, fingerprint, load, load_for_training
from wenliu.training.loop import Schedule
from wenliu.training.networks.sentiment import SentimentSettings
from wenliu.training.papers import baselines, embeddings, sentiment
from wenliu.training.papers.sentiment import FUSED, GLOVE, SSWE, WORD2VEC
from wenliu.training.papers.study import Baseline, Paper, Split, Study, Variant, scaled, segmenter
from wenliu.training.papers.vectors import PIECES, fused, tuned

WORDS = 50_000
SPREAD = 0.4  # of the vectors. At 1, a step of tuning would hardly move them.
SHORTEST_QUOTE = 3  # words. Shorter phrases, such as "not bad", belong to no one sentence.
SCHEDULE = Schedule(40, 1e-3, "rmsprop", weight_decay=1e-5, anneal=False, patience=5)
PHRASES_SCHEDULE = replace(SCHEDULE, epochs=15, patience=3)

_FULL, _PLAIN = (sentiment.NETWORKS[name][0] for name in ("full-4x2", "bilstm-4x0"))
NETWORKS = {
    "bilstm-4x0": (_PLAIN, WORD2VEC),
    "bilstm-4x0-tuned": (_PLAIN, WORD2VEC),
    "full-4x2": (_FULL, FUSED),
    "full-4x2-tuned": (_FULL, FUSED),
    "word2vec-4x2": (_FULL, WORD2VEC),
    "input-dropout-4x2": (replace(_FULL, input_dropout=0.4), FUSED),
    "no-sparse-4x2": (replace(_FULL, sparse=False), FUSED),
}
PROBES = {"word2vec": WORD2VEC, "glove": GLOVE, "sswe": SSWE, "fused": FUSED}


def paper(data: Path, work: Path, scale: float | None) -> Paper:
    scale = scale or 1
    width = scaled(_FULL, scale, "word_width").word_width
    split = cache(partial(_split, data))
    # MR holds SST-2's sentences, so its vectors must have read none of them.
    with_sst2 = Embeddings(partial(running_text, data, True), width, work / "vectors")
    for_mr = Embeddings(partial(running_text, data, False), width, work / "vectors-mr")

    def study(
        dataset: str, source: Embeddings, schedule: Schedule, batch_words: int, folds: int = 1
    ) -> Study:
        variants = {name: _variant(name, source, scale, schedule, batch_words) for name in NETWORKS}
        reported = {"accuracy": sentiment.ACCURACIES[dataset.removesuffix("-phrases")]}
        methods: dict[str, Variant | Baseline] = {"nbsvm": baselines.nbsvm, **variants}
        measures = ("validation accuracy", "F1", "accuracy")
        return Study(partial(split, dataset), methods, measures, reported, folds)

    def check(dataset: str) -> Study:
        """Its scores are of the validation rows, so they may guide a choice of vectors."""

        def validation(fold: int) -> Split:
            return replace(split(dataset, fold), test=split(dataset, fold).validation)

        # The width is in the name, as the name is all that tells one kept result from another.
        probes: dict[str, Baseline] = {
            f"probe-{name}-{width}": partial(_probe, with_sst2, weights)
            for name, weights in PROBES.items()
        }
        return Study(cache(validation), {"nbsvm": baselines.nbsvm, **probes}, ("accuracy",), {})

    studies = {
        "sst2-validation": check("sst2"),
        "trec-validation": check("trec"),
        "sst2": study("sst2", with_sst2, SCHEDULE, 1024),
        "trec": study("trec", with_sst2, SCHEDULE, 512),
        "sst2-phrases": study("sst2-phrases", with_sst2, PHRASES_SCHEDULE, 1024),
        "mr": study("mr", for_mr, SCHEDULE, 1024, sentiment.FOLDS),
    }
    curves = ("training loss", "validation accuracy")
    return Paper(studies, {"networks": list(NETWORKS)}, curves, seeds=1, scale=scale)


@dataclass(frozen=True)
class Embeddings:
    """The three channels of some rows. Each is trained when first needed, and then kept."""

    rows: Callable[[], list[Row]]
    width: int
    folder: Path

    def fused(self, weights: Sequence[float]) -> WordVectors:
        names = ("word2vec", "glove", "sswe")
        used = {name: weight for name, weight in zip(names, weights, strict=True) if weight}
        kept = [self._channel(name) for name in used]
        channels = Channels(kept[0].lexicon, [channel.vectors[0] for channel in kept])
        return fused(channels, list(used.values()), SPREAD)

    def _channel(self, name: str) -> Channels:
        file = self.folder / f"{name}-{self.width}.pt"
        checkpoint = file.with_suffix(".checkpoint")

        def train() -> Channels:
            lexicon, corpus, polarities = self._read
            trainers: dict[str, Callable[[], torch.Tensor]] = {
                "word2vec": lambda: word2vec(corpus, self.width, epochs=5),
                "glove": lambda: embeddings.glove(corpus, self.width, checkpoint),
                "sswe": lambda: embeddings.sswe(corpus, polarities, self.width, checkpoint),
            }
            return Channels(lexicon, [trainers[name]()])

        channel = Channels.cached(file, train)
        checkpoint.unlink(missing_ok=True)
        return channel

    @cached_property
    def _read(self) -> tuple[Lexicon, Corpus, Array]:
        rows = self.rows()
        texts = encode(texts_of(rows), segmenter("en"))
        lexicon = commonest(texts, WORDS, PIECES)
        polarities = [{"positive": 1, "negative": -1}.get(row.get("label", ""), 0) for row in rows]
        return lexicon, Corpus.of(texts, lexicon), np.array(polarities)


def running_text(data: Path, with_sst2: bool) -> list[Row]:
    """What the vectors read: no validation or test text of a data set that they serve."""
    held_out = load(data, "sst2/dev") + ([] if with_sst2 else load(data, "mr/all"))
    rows = load_for_training(data, "imdb/train", held_out)
    rows += [{"text": row["text"]} for row in load_for_training(data, "imdb/unsup", held_out)]
    if with_sst2:
        rows += [*_split(data, "trec", 0).training, *_split(data, "sst2", 0).training]
    return rows


def _variant(
    name: str, source: Embeddings, scale: float, schedule: Schedule, batch_words: int
) -> Variant:
    full, weights = NETWORKS[name]
    network: SentimentSettings = scaled(full, scale, "word_width", "hidden")
    fixed = Variant(network, lambda _: source.fused(weights), schedule, batch_words, bfloat16=True)
    if not name.endswith("-tuned"):
        return fixed
    # RMSprop scales the L2 penalty up to whole steps, which would undo each word's tuning.
    return replace(
        fixed,
        vectors=lambda split: tuned(source.fused(weights), split),
        schedule=replace(schedule, weight_decay=0),
    )


def _probe(source: Embeddings, weights: Sequence[float], split: Split) -> Array:
    return baselines.probe(source.fused(weights), split)


def _split(data: Path, dataset: str, fold: int) -> Split:
    if dataset != "sst2-phrases":
        return sentiment.split_of(data, dataset, fold)
    sentences = sentiment.split_of(data, "sst2", fold)
    phrases = load_for_training(data, "sst2_phrases/train", sentences.validation)
    quotes = _runs_of_words([*sentences.validation, *sentences.test])
    return replace(sentences, training=[row for row in phrases if _words(row) not in quotes])


def _runs_of_words(rows: Sequence[Row]) -> set[tuple[str, ...]]:
    return {
        words[start:end]
        for words in map(_words, rows)
        for start, end in combinations(range(len(words) + 1), 2)
        if end - start >= SHORTEST_QUOTE
    }


def _words(row: Row) -> tuple[str, ...]:
    return tuple(filter(None, map(fingerprint, row["text"].split())))
