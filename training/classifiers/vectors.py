"""Word vectors: learnt from wide pretrained features, and served as one narrow int8 table."""

import torch
from torch import Tensor, nn

from wenliu.training.classifiers.encoding import Lexicon
from wenliu.training.networks.layers import UNKNOWN, Vocabulary


class Table(nn.Module):
    """A learnt projection of fixed features, plus a free vector for each of the first rows.

    The projection carries what is learnt over to words that no labelled text holds.
    """

    features: Tensor

    def __init__(self, features: Tensor | None, free_rows: int, width: int) -> None:
        """`features` is [entries, any width], without the row for unknown entries."""
        super().__init__()
        self.free = nn.Embedding(free_rows + 1, width)
        self.projection: nn.Module | None = None
        if features is None:
            nn.init.normal_(self.free.weight, std=0.1)
        else:
            nn.init.zeros_(self.free.weight)
            padded = nn.functional.pad(features, [0, 0, 1, 0])
            self.register_buffer("features", padded, persistent=False)
            self.projection = nn.Linear(features.size(1), width, bias=False)

    @classmethod
    def fixed(cls, vectors: Tensor) -> "Table":
        """The vectors as they are, and zeros for an unknown entry, plus one learnt offset."""
        table = cls(vectors, 0, vectors.size(1))
        table.projection = nn.Identity()
        return table

    def forward(self, rows: Tensor) -> Tensor:
        distinct, places = rows.unique(return_inverse=True)
        vectors = self.free(distinct * (distinct < self.free.num_embeddings))
        if self.projection is not None:
            vectors = vectors + self.projection(self.features[distinct])
        return nn.functional.embedding(places, vectors)


class WordVectors(nn.Module):
    """A word's vector plus its pieces'. In training, some words are hidden so that pieces learn."""

    def __init__(self, lexicon: Lexicon, words: Table, pieces: Table | None, hidden: float) -> None:
        super().__init__()
        self.lexicon, self.hidden_share = lexicon, hidden
        self.word_rows = Vocabulary(torch.from_numpy(lexicon.hashes))
        self.piece_rows = Vocabulary(torch.from_numpy(lexicon.pieces))
        self.words, self.pieces = words, pieces

    def forward(self, words: Tensor, pieces: Tensor) -> Tensor:
        rows = self.word_rows(words)
        if self.training:
            rows = rows * (torch.rand(rows.shape, device=rows.device) >= self.hidden_share)
        vectors: Tensor = self.words(rows)
        return vectors + self._piece_vectors(self.piece_rows(pieces)).sum(-2)

    @torch.no_grad()
    def folded(self) -> "FoldedVectors":
        own_pieces = nn.functional.pad(torch.from_numpy(self.lexicon.word_pieces), [0, 0, 1, 0])
        pieces = self._piece_vectors(torch.arange(self.piece_rows.size))
        words = self.words(torch.arange(self.word_rows.size))
        words += pieces[self.piece_rows(own_pieces)].sum(1)
        return FoldedVectors(self.word_rows, words, self.piece_rows, pieces)

    def _piece_vectors(self, rows: Tensor) -> Tensor:
        weights = 0.5 * (rows != UNKNOWN)[..., None]
        if self.pieces is None:
            return weights.new_zeros(self.words.free.embedding_dim) * weights
        vectors: Tensor = self.pieces(rows) * weights
        return vectors


class FoldedVectors(nn.Module):
    """`WordVectors` as served. A known word's row already holds its pieces."""

    words: Tensor
    pieces: Tensor

    def __init__(
        self, word_rows: Vocabulary, words: Tensor, piece_rows: Vocabulary, pieces: Tensor
    ) -> None:
        super().__init__()
        self.word_rows, self.piece_rows = word_rows, piece_rows
        self.step = max(float(words.abs().max()), float(pieces.abs().max())) / 127
        self.register_buffer("words", (words / self.step).round().to(torch.int8))
        self.register_buffer("pieces", (pieces / self.step).round().to(torch.int8))

    def forward(self, words: Tensor, pieces: Tensor) -> Tensor:
        hashes = words.flatten()
        rows = self.word_rows(hashes)
        vectors = self.words.index_select(0, rows).float()
        unknown = ((rows == 0) & (hashes != 0)).nonzero()[:, 0]
        if unknown.numel() > 0:
            parts = self.piece_rows(pieces.flatten(0, 1).index_select(0, unknown))
            vectors.index_add_(
                0, unknown, nn.functional.embedding(parts, self.pieces).float().sum(1)
            )
        return vectors.mul_(self.step).view(words.size(0), words.size(1), -1)


def principal_components(vectors: Tensor, width: int) -> Tensor:
    """[entries, width] of unit mean variance, half whitened so that no direction dominates."""
    centred = vectors - vectors.mean(0)
    variances, directions = torch.linalg.eigh(centred.T @ centred)
    components: Tensor = centred @ directions[:, -width:] / variances[-width:] ** 0.25
    return components / components.std()
