"""Sun et al.: the closed loop, residuals and the sparse step, and fused embeddings."""

from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from wenliu.training.classifiers.dataset import texts_of
from wenliu.training.classifiers.embeddings import Channels
from wenliu.training.classifiers.encoding import commonest, encode
from wenliu.training.datasets import hold_out, load, load_for_training, percentile
from wenliu.training.loop import DEVICE, Schedule
from wenliu.training.networks.sentiment import SentimentSettings
from wenliu.training.papers import baselines
from wenliu.training.papers.study import Baseline, Paper, Split, Study, Variant, scaled, segmenter
from wenliu.training.papers.vectors import PIECES, fused

CPU_SCALE = 0.1
WINDOW = 512
WORDS = 40_000
FOLDS = 5

WORD2VEC, GLOVE, SSWE = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
FUSED, EVENLY_FUSED = (0.2, 0.2, 0.6), (0.3, 0.3, 0.4)
_BARE = partial(SentimentSettings, residual=False, sparse=False)
# A name ends in layers x loops.
NETWORKS = {
    "bilstm-4x0": (_BARE(layers=4, loops=0), WORD2VEC),
    "bilstm-8x0": (_BARE(layers=8, loops=0), WORD2VEC),
    "c-bilstm-4x2": (_BARE(layers=4, loops=2), WORD2VEC),
    "mc-bilstm-4x2": (_BARE(layers=4, loops=2), FUSED),
    "mc-bilstm-8x2": (_BARE(layers=8, loops=2), FUSED),
    **{
        f"full-{layers}x{loops}": (SentimentSettings(layers=layers, loops=loops), FUSED)
        for layers in (4, 8)
        for loops in (0, 1, 2)
    },
    "word2vec-4x2": (SentimentSettings(layers=4, loops=2), WORD2VEC),
    "glove-4x2": (SentimentSettings(layers=4, loops=2), GLOVE),
    "sswe-4x2": (SentimentSettings(layers=4, loops=2), SSWE),
    "even-fusion-4x2": (SentimentSettings(layers=4, loops=2), EVENLY_FUSED),
}
COMPARISONS = {
    "layers and loops": [name for name in NETWORKS if name.startswith("full")],
    "residuals and sparsity": [
        *(name for name in NETWORKS if "bilstm" in name),
        *("full-4x2", "full-8x2"),
    ],
    "embeddings": ["word2vec-4x2", "glove-4x2", "sswe-4x2", "full-4x2", "even-fusion-4x2"],
}
BASELINES: dict[str, Baseline] = {
    "svm": baselines.svm,
    "mnb": baselines.mnb,
    "nbsvm": baselines.nbsvm,
}
SCHEDULE = Schedule(6, learning_rate=3e-3, optimizer="rmsprop", weight_decay=1e-5)
TREC_SCHEDULE = replace(SCHEDULE, epochs=10)
IMDB_SCHEDULE = replace(SCHEDULE, epochs=2)

# The paper's tables 3 and 2.
ACCURACIES = {
    "mr": {"mnb": 79.0, "nbsvm": 79.4, "full-4x2": 84.0},
    "sst2": {"svm": 79.4, "full-4x1": 88.7, "full-4x2": 89.4, "full-8x1": 88.9, "full-8x2": 90.1},
    "trec": {"svm": 95.0, "full-4x1": 94.7, "full-4x2": 96.4, "full-8x1": 95.3, "full-8x2": 96.6},
    "imdb": {"svm": 89.2, "mnb": 86.6, "nbsvm": 91.2, "full-4x2": 92.7},
}
F1_SCORES = {
    "mr": {"full-4x2": 83.7},
    "sst2": dict(zip(COMPARISONS["embeddings"], (82.8, 81.4, 84.3, 90.6, 87.5), strict=True)),
    "imdb": {"full-4x2": 92.0},
}


def paper(data: Path, work: Path, scale: float | None) -> Paper:
    scale = scale or (1 if DEVICE.type == "cuda" else CPU_SCALE)
    split = cache(partial(split_of, data))

    @cache
    def pretrained(width: int) -> Channels:
        file = work / f"vectors-{width}.pt"
        return Channels.cached(file, lambda: _pretrain(data, split("imdb", 0), width))

    def variant(name: str, schedule: Schedule, batch_words: int) -> Variant:
        full, weights = NETWORKS[name]
        network = scaled(full, scale, "word_width", "hidden")
        return Variant(
            network, lambda _: fused(pretrained(network.word_width), weights), schedule, batch_words
        )

    def study(dataset: str, variants: dict[str, Variant], folds: int = 1) -> Study:
        reported = {"accuracy": ACCURACIES[dataset], "F1": F1_SCORES.get(dataset, {})}
        measures = ("precision", "recall", "F1", "accuracy")
        return Study(partial(split, dataset), {**BASELINES, **variants}, measures, reported, folds)

    studies = {
        "sst2": study("sst2", {name: variant(name, SCHEDULE, 1024) for name in NETWORKS}),
        "trec": study("trec", {name: variant(name, TREC_SCHEDULE, 512) for name in NETWORKS}),
        "mr": study("mr", {"full-4x2": variant("full-4x2", SCHEDULE, 1024)}, FOLDS),
        "imdb": study("imdb", {"full-4x2": variant("full-4x2", IMDB_SCHEDULE, 8192)}),
    }
    return Paper(
        studies, COMPARISONS, ("training loss", "validation accuracy"), seeds=1, scale=scale
    )


def split_of(data: Path, dataset: str, fold: int) -> Split:
    if dataset == "mr":  # It has no test split, and nothing here is trained on both it and SST-2.
        rows = load(data, "mr/all")
        test = [row for row in rows if percentile(row["text"]) % FOLDS == fold]
        rest = [row for row in rows if percentile(row["text"]) % FOLDS != fold]
        return Split("en", WINDOW, *hold_out(rest, 10), test)
    if dataset == "sst2":
        validation = load_for_training(data, "sst2/dev")
        training = load_for_training(data, "sst2/train", validation)
    else:
        training, validation = hold_out(load_for_training(data, f"{dataset}/train"), 10)
    return Split("en", WINDOW, training, validation, load(data, f"{dataset}/test"))


def _pretrain(data: Path, reviews: Split, width: int) -> Channels:
    """One set of vectors serves all four data sets, and has read no test text of any."""
    unlabelled = load_for_training(data, "imdb/unsup") + load_for_training(data, "trec/train")
    whole = encode(texts_of([*reviews.training, *unlabelled]), segmenter("en"))
    lexicon, judged = commonest(whole, WORDS, PIECES), reviews.parts.texts["training"]
    positive = reviews.parts.datasets["training"].labels == 1
    return Channels.trained(lexicon, whole, judged, positive, width)
