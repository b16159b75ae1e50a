"""Guo et al.: a multi-channel CNN and BiGRU that flags a sentence, on SIGHAN 2014."""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import numpy as np

from wenliu.schemas.manifest import Segmenter
from wenliu.tensors.arrays import Array
from wenliu.training.classifiers.dataset import texts_of
from wenliu.training.classifiers.embeddings import Channels, Corpus, word2vec
from wenliu.training.classifiers.encoding import commonest, encode
from wenliu.training.classifiers.sentences import some
from wenliu.training.datasets import Row, load, load_for_training, percentile
from wenliu.training.loop import Schedule
from wenliu.training.networks.typo import TypoSettings
from wenliu.training.papers.study import Paper, Split, Study, Variant, scaled, segmenter
from wenliu.training.papers.vectors import PIECES, fused

WINDOW = 50
FEWEST_USES = 6
NEWS_PARAGRAPHS = 25_000

NETWORKS = {
    "rnn": TypoSettings(widths=(), cell="rnn", bidirectional=False),
    "lstm": TypoSettings(widths=(), cell="lstm", bidirectional=False),
    "gru": TypoSettings(widths=(), bidirectional=False),
    "bigru": TypoSettings(widths=()),
    "cnn-bigru": TypoSettings(),
    **{f"width-{width}": TypoSettings(widths=(width,)) for width in (3, 4, 5)},
    **{f"layers-{layers}": TypoSettings(layers=layers) for layers in (1, 2, 4)},
    **{f"dropout-{percent}": TypoSettings(dropout=percent / 100) for percent in (0, 50)},
}
COMPARISONS = {
    "widths": ["width-3", "width-4", "width-5", "cnn-bigru"],
    "layers": ["layers-1", "layers-2", "cnn-bigru", "layers-4"],
    "dropout": ["dropout-0", "cnn-bigru", "dropout-50"],
    "networks": ["rnn", "lstm", "gru", "bigru", "cnn-bigru"],
}
SCHEDULE = Schedule(4, learning_rate=1e-3, optimizer="adam", weight_decay=1e-5)


def paper(data: Path, work: Path, scale: float | None) -> Paper:
    return with_vectors(_pretrain, data, work, scale or 1)


def with_vectors(
    pretrain: Callable[[Path, Split, int], Channels], data: Path, work: Path, scale: float
) -> Paper:
    split = cache(lambda fold: _split(data))

    @cache
    def pretrained(width: int) -> Channels:
        file = work / f"vectors-{width}.pt"
        return Channels.cached(file, lambda: pretrain(data, split(0), width))

    def variant(full: TypoSettings) -> Variant:
        network = scaled(full, scale, "embedding", "filters", "hidden")
        return Variant(network, lambda _: fused(pretrained(network.embedding), [1]), SCHEDULE, 1536)

    variants = {name: variant(network) for name, network in NETWORKS.items()}
    measures = ("precision", "recall", "F1", "false-positive rate", "accuracy")
    study = Study(split, {"flag-everything": _flag_everything, **variants}, measures, reported={})
    return Paper(
        {"sighan14": study}, COMPARISONS, ("training loss", "validation F1"), seeds=3, scale=scale
    )


def _flag_everything(split: Split) -> Array:
    return np.ones(len(split.test), int)


def _split(data: Path) -> Split:
    """Nearly every training row has an error, so its correction joins it, on the same side."""
    rows = load_for_training(data, "sighan14/train") + load_for_training(data, "sighan15/train")
    rows += [{**row, "text": row["corrected"]} for row in rows if row["text"] != row["corrected"]]
    training = [row for row in rows if percentile(row["corrected"]) >= 10]
    validation = [row for row in rows if percentile(row["corrected"]) < 10]
    test = load(data, "sighan14/test")
    # In one batch, all that a pair has in common cancels out of the gradient.
    _, pairs = np.unique([row["corrected"] for row in training], return_inverse=True)
    return Split("zh", WINDOW, _flagged(training), _flagged(validation), _flagged(test), pairs)


def _flagged(rows: Iterable[Row]) -> list[Row]:
    return [{**r, "label": "clean" if r["text"] == r["corrected"] else "faulty"} for r in rows]


def _pretrain(data: Path, split: Split, width: int) -> Channels:
    """The paper read all of Wikipedia. The public set is a small part, so news and chat join it."""
    rows = load(data, "corpus_wikipedia/all") + load(data, "corpus_kdconv/all")
    rows += some(load(data, "corpus_sogou_news/all"), NEWS_PARAGRAPHS)
    return skip_gram(rows, split, segmenter("zh"), width)


def skip_gram(rows: list[Row], split: Split, cut_by: Segmenter, width: int) -> Channels:
    """Vectors from the rows and from the clean training sentences."""
    texts = encode(texts_of(rows + [r for r in split.training if r["label"] == "clean"]), cut_by)
    _, uses = np.unique(texts.columns["words"], return_counts=True)
    lexicon = commonest(texts, int(np.sum(uses >= FEWEST_USES)), PIECES)
    return Channels(lexicon, [word2vec(Corpus.of(texts, lexicon), width, epochs=5)])
