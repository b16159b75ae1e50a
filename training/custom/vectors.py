"""What a user's classifier knows of words before it has read their file."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from wenliu.training.networks.layers import Vocabulary


class CharacterVectors(nn.Module):
    """A Chinese word's vector is the sum of its characters'. Their scale is not kept."""

    table: Tensor

    def __init__(self, code_points: Tensor, vectors: Tensor) -> None:
        super().__init__()
        self.rows = Vocabulary(code_points.int())
        steps = functional.pad(vectors * 127 / vectors.abs().max(), [0, 0, 1, 0])
        self.register_buffer("table", steps.round().to(torch.int8))

    def forward(self, words: Tensor, pieces: Tensor) -> Tensor:
        return functional.embedding(self.rows(pieces), self.table).float().sum(2)


class PretrainedVectors(nn.Module):
    """Several tables of word vectors side by side. They know words that the file lacks."""

    def __init__(self, tables: Sequence[Any]) -> None:
        super().__init__()
        self.tables = nn.ModuleList(tables)
        nothing = torch.zeros(1, 1, dtype=torch.int64), torch.zeros(1, 1, 4, dtype=torch.int32)
        self.width = sum(table(*nothing).size(2) for table in tables)

    def forward(self, words: Tensor, pieces: Tensor) -> Tensor:
        vectors = []
        for table in self.tables:
            vector = table(words, pieces)
            vectors.append(functional.layer_norm(vector, [vector.size(2)]))
        return torch.cat(vectors, dim=2)


class MeanVector(nn.Module):
    """A text's mean word vector, as it differs from that of the file."""

    centre: Tensor

    def __init__(self, vectors: PretrainedVectors) -> None:
        super().__init__()
        self.vectors = vectors
        self.register_buffer("centre", torch.zeros(vectors.width))

    def forward(self, words: Tensor, pieces: Tensor) -> Tensor:
        sums = (self.vectors(words, pieces) * (words != 0)[:, :, None]).sum(1)
        return functional.normalize(functional.normalize(sums) - self.centre)
