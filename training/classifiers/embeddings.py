"""The sentiment paper's three channels, Word2vec, GloVe and SSWE, and their fusion.

Each gives [entries, width]. A corpus holds table rows, so entry n is row n + 1.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gensim.models import Word2Vec
from scipy.sparse import coo_array, csr_array
from torch import Tensor, nn

from wenliu.tensors.arrays import Array, bounds
from wenliu.training.classifiers.encoding import Encoded, Lexicon
from wenliu.training.loop import DEVICE, Schedule, fit, save_whole

WINDOW = 5

Examples = Callable[[Array], list[Array]]
"""Gives a model's inputs for the examples with these numbers."""


@dataclass(frozen=True)
class Corpus:
    rows: Array  # [words] 0 for a word outside the lexicon
    lengths: Array  # [texts]
    entries: int

    @classmethod
    def of(cls, texts: Encoded, lexicon: Lexicon) -> "Corpus":
        return cls(lexicon.rows(texts), texts.lengths, len(lexicon.words))

    @property
    def owners(self) -> Array:
        return np.repeat(np.arange(len(self.lengths)), self.lengths)


@dataclass(frozen=True)
class Channels:
    lexicon: Lexicon
    vectors: Sequence[Tensor]

    @classmethod
    def trained(
        cls, lexicon: Lexicon, texts: Encoded, reviews: Encoded, positive: Array, width: int
    ) -> "Channels":
        """Word2vec and GloVe of all the texts, and SSWE of the reviews, whose polarity is known."""
        whole, judged = Corpus.of(texts, lexicon), Corpus.of(reviews, lexicon)
        vectors = word2vec(whole, width), glove(whole, width), sswe(judged, positive, width)
        return cls(lexicon, vectors)

    @classmethod
    def cached(cls, file: Path, train: Callable[[], "Channels"]) -> "Channels":
        if not file.exists():
            trained = train()
            words, *arrays = vars(trained.lexicon).values()
            save_whole((words, [*map(torch.from_numpy, arrays)], trained.vectors), file)
        words, arrays, vectors = torch.load(file)
        return cls(Lexicon(words, *(array.numpy() for array in arrays)), vectors)


def fuse(channels: Sequence[Tensor], weights: Sequence[float]) -> Tensor:
    """Equation 2, a weighted sum, once every channel has zero mean and unit variance."""
    centred = [channel - channel.mean(0) for channel in channels]
    return torch.stack([w * c / c.std() for w, c in zip(weights, centred, strict=True)]).sum(0)


def word2vec(corpus: Corpus, width: int, epochs: int = 3) -> Tensor:
    """Skip-gram with negative sampling (Mikolov et al. 2013)."""
    texts = [text[text > 0].tolist() for text in np.split(corpus.rows, bounds(corpus.lengths)[1])]
    settings: dict[str, Any] = {"sg": 1, "min_count": 1, "sample": 1e-4, "workers": 1, "seed": 0}
    trained = Word2Vec(texts, vector_size=width, window=WINDOW, epochs=epochs, **settings).wv
    vectors = torch.zeros(corpus.entries + 1, width)
    vectors[trained.index_to_key] = torch.from_numpy(trained.vectors)
    return vectors[1:]


class Glove(nn.Module):
    """Pennington et al. 2014, equation 8."""

    def __init__(self, entries: int, width: int) -> None:
        super().__init__()
        self.words, self.contexts = _table(entries, width + 1), _table(entries, width + 1)

    def forward(self, words: Tensor, contexts: Tensor, counts: Tensor) -> Tensor:
        errors = self.squared_errors(words, contexts, counts)
        loss: Tensor = ((counts / 100).clamp(max=1) ** 0.75 * errors).mean()
        return loss

    def squared_errors(self, words: Tensor, contexts: Tensor, counts: Tensor) -> Tensor:
        word, context = self.words(words), self.contexts(contexts)  # the last column is the bias
        fitted = (word[:, :-1] * context[:, :-1]).sum(1) + word[:, -1] + context[:, -1]
        errors: Tensor = (fitted - counts.log()) ** 2
        return errors

    def vectors(self) -> Tensor:
        return (self.words.weight + self.contexts.weight).detach()[1:, :-1]


def cooccurrences(corpus: Corpus, window: int = WINDOW) -> coo_array:
    """How often two words meet within the window in one text, weighted by 1 / distance."""
    rows, owners, shape = corpus.rows, corpus.owners, (corpus.entries + 1,) * 2
    counts = csr_array(shape, dtype=np.float32)
    for distance in range(1, window + 1):
        left, right = rows[:-distance], rows[distance:]
        met = (owners[:-distance] == owners[distance:]) & (left > 0) & (right > 0)
        weights = np.full(met.sum(), 1 / distance, np.float32)
        counts += csr_array((weights, (left[met], right[met])), shape)
    return (counts + counts.T).tocoo()


def glove(corpus: Corpus, width: int, epochs: int = 5) -> Tensor:
    counts = cooccurrences(corpus)
    kept = counts.data >= 1  # for speed: the rest are most of the pairs, and the lightest
    torch.manual_seed(0)
    model = Glove(corpus.entries, width)
    columns = counts.row[kept], counts.col[kept], counts.data[kept]
    _fit(model, lambda pairs: [column[pairs] for column in columns], kept.sum(), epochs, "GloVe")
    return model.vectors()


class Sswe(nn.Module):
    """The unified model of Tang et al. 2014: a trigram must outscore a corrupted copy of itself,
    both as language and in the direction of its text's polarity."""

    def __init__(self, entries: int, width: int, alpha: float = 0.5) -> None:
        super().__init__()
        self.alpha = alpha
        self.words = _table(entries, width)
        self.scores = nn.Sequential(nn.Linear(3 * width, 20), nn.Hardtanh(), nn.Linear(20, 2))

    def forward(self, trigrams: Tensor, corrupted: Tensor, polarities: Tensor) -> Tensor:
        real, fake = self.scores(self.words(torch.stack([trigrams, corrupted])).flatten(2))
        syntactic = (1 - real[:, 0] + fake[:, 0]).relu()
        sentiment = (1 - polarities * (real[:, 1] - fake[:, 1])).relu()
        loss: Tensor = (self.alpha * syntactic + (1 - self.alpha) * sentiment).mean()
        return loss


def sswe(corpus: Corpus, positive: Array, width: int, epochs: int = 1) -> Tensor:
    """`positive` says which texts are, so the corpus must hold training rows only."""
    examples, count = trigram_examples(corpus, np.where(positive, 1, -1))
    torch.manual_seed(0)
    model = Sswe(corpus.entries, width)
    _fit(model, examples, count, epochs, "SSWE")
    return model.words.weight.detach()[1:]


def trigram_examples(corpus: Corpus, polarities: Array) -> tuple[Examples, int]:
    """SSWE's examples, and their number. A text of polarity 0 teaches only language."""
    owners, random = corpus.owners, np.random.default_rng(0)
    starts = np.flatnonzero(owners[:-2] == owners[2:])

    def examples(chosen: Array) -> list[Array]:
        trigrams = corpus.rows[starts[chosen, None] + np.arange(3)]
        corrupted = trigrams.copy()
        corrupted[:, 1] = random.choice(corpus.rows, len(chosen))
        return [trigrams, corrupted, polarities[owners[starts[chosen]]]]

    return examples, len(starts)


def in_batches(examples: Array) -> list[Array]:
    return np.array_split(examples, max(len(examples) // 8192, min(len(examples), 16)))


def _table(entries: int, width: int) -> nn.Embedding:
    table = nn.Embedding(entries + 1, width)
    nn.init.normal_(table.weight, std=0.02)
    return table


def _fit(model: nn.Module, examples: Examples, count: int, epochs: int, name: str) -> None:
    def batches(epoch: int, random: np.random.Generator) -> list[Array]:
        return in_batches(random.permutation(count))

    def loss(chosen: Array) -> Tensor:
        value: Tensor = model(*(torch.from_numpy(part).to(DEVICE) for part in examples(chosen)))
        return value

    sample = np.arange(0, count, count // 8192 + 1)
    fit(model, batches, loss, lambda: -float(loss(sample)), Schedule(epochs, 0.01), name=name)
