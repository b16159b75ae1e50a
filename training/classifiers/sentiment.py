"""What the Chinese and English sentiment recipes share: from their data sets to an export."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from wenliu.schemas.manifest import ClassifierManifest, Gate, Probe, Segmenter
from wenliu.schemas.messages import Language
from wenliu.training.classifiers.calibration import finish
from wenliu.training.classifiers.dataset import Dataset, all_repeats, all_texts, reserved
from wenliu.training.classifiers.embeddings import Channels, fuse
from wenliu.training.classifiers.encoding import Encoded, Lexicon, commonest, encode
from wenliu.training.classifiers.fitting import train
from wenliu.training.classifiers.ngrams import NgramFeatures, fit_polarity
from wenliu.training.classifiers.served import OUTPUTS, Scorer
from wenliu.training.classifiers.validation import Validation
from wenliu.training.classifiers.vectors import Table, WordVectors
from wenliu.training.datasets import Row
from wenliu.training.export import export
from wenliu.training.loop import Schedule
from wenliu.training.networks.sentiment import SentimentSettings

CLASSES = ("negative", "positive")
NETWORK = SentimentSettings(
    word_width=64,
    hidden=64,
    layers=1,
    loops=1,
    sparse=False,
    pooling="attention",
    input_dropout=0.2,
    dropout=0.3,
)
FUSION = (0.3, 0.3, 0.4)  # Word2vec, GloVe, SSWE
CHANNEL_WIDTH = 96
SCHEDULE, PERTURBATION = Schedule(epochs=12, learning_rate=4e-3, weight_decay=0.1), 2.5
WINDOW = 512
NGRAMS = 500_000


@dataclass(frozen=True)
class SentimentRecipe:
    lang: Language
    segmenter: Segmenter
    probe: Probe
    features: Callable[[Lexicon], tuple[Tensor, Tensor | None]]  # of its words and of its pieces
    words: int
    reviews: Sequence[Dataset]  # labelled by people: these also train SSWE
    others: Sequence[Dataset]
    validation: Mapping[str, Dataset]
    tests: Sequence[Row]
    network: SentimentSettings = NETWORK

    def training(self) -> list[Dataset]:
        held_out = reserved(self.validation.values(), self.tests)
        return [dataset.without(held_out) for dataset in (*self.reviews, *self.others)]

    def word_vectors(self, width: int, work: Path) -> WordVectors:
        """Untrained, on the paper's three embeddings and the recipe's own features."""
        channels = Channels.cached(work / "channels.pt", self._train_channels)
        word_features, piece_features = self.features(channels.lexicon)
        torch.manual_seed(0)
        features = torch.cat([2 * fuse(channels.vectors, FUSION), word_features], dim=1)
        pieces = Table(piece_features, len(channels.lexicon.pieces), width)
        return WordVectors(channels.lexicon, Table(features, 12_000, width), pieces, hidden=0.08)

    def _train_channels(self) -> Channels:
        training = self.training()
        everything, reviews = self.encode(training), training[: len(self.reviews)]
        positive = np.concatenate([dataset.labels for dataset in reviews]) == 1
        lexicon = commonest(everything, self.words, 6000)
        return Channels.trained(lexicon, everything, self.encode(reviews), positive, CHANNEL_WIDTH)

    def encode(self, datasets: Sequence[Dataset]) -> Encoded:
        return encode(all_texts(datasets), self.segmenter)


def build_sentiment_model(recipe: SentimentRecipe, repository: Path, work: Path) -> None:
    manifest = ClassifierManifest(
        task="sentiment",
        lang=recipe.lang,
        segmenter=recipe.segmenter,
        window=WINDOW,
        probe=recipe.probe,
        labels=CLASSES,
        gate=Gate(reason="no_opinion", threshold=0.5),
    )
    validation, training = Validation.of(manifest, recipe.validation), recipe.training()
    texts = recipe.encode(training)
    vectors = recipe.word_vectors(recipe.network.word_width, work)
    scorer = Scorer(vectors, recipe.network.network(len(CLASSES) + 1))
    train(
        scorer,
        training,
        validation,
        SCHEDULE,
        batch_words=3072,
        perturbation=PERTURBATION,
        checkpoint=work / "student.pt",
        encoded=texts,
    )
    ngrams = fit_polarity(
        NgramFeatures.of(texts, WINDOW, most=NGRAMS, with_pieces=recipe.lang == "zh"),
        np.concatenate([dataset.outputs(len(CLASSES)) for dataset in training]),
        all_repeats(training),
    )
    export(finish(scorer, validation, ngrams, training), validation.sample(), OUTPUTS, repository)
