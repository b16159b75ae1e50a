"""Question type: a BiLSTM on word and POS embeddings (Zeng et al.)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from wenliu.text import TAGS
from wenliu.training.networks.layers import (
    Bidirectional,
    Pooling,
    PoolingKind,
    Unidirectional,
    real_steps,
)


@dataclass(frozen=True)
class QuestionSettings:
    """The defaults are the paper's proposed model; its baselines are other values."""

    word_width: int = 64
    tag_width: int = 32  # 0 leaves the POS embedding out
    hidden: int = 96  # a direction
    bidirectional: bool = True
    context: int = 1  # words read at each step, an odd number
    pooling: PoolingKind = "mean"
    dropout: float = 0.0

    def network(self, outputs: int) -> "QuestionNetwork":
        return QuestionNetwork(self, outputs)


class QuestionNetwork(nn.Module):
    def __init__(self, settings: QuestionSettings, outputs: int) -> None:
        super().__init__()
        inputs = settings.word_width * settings.context + settings.tag_width
        features = settings.hidden * (2 if settings.bidirectional else 1)
        self.context = settings.context
        self.tags = nn.Embedding(len(TAGS), settings.tag_width) if settings.tag_width else None
        layer = Bidirectional if settings.bidirectional else Unidirectional
        self.lstm = layer(nn.LSTM, inputs, settings.hidden)
        self.pooling = Pooling(settings.pooling, features)
        self.dropout = nn.Dropout(settings.dropout)
        self.output = nn.Linear(features, outputs)

    def forward(self, vectors: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        """Word vectors [rows, width, word_width] to logits [rows, outputs]."""
        real = real_steps(lengths, vectors.size(1))
        if self.context > 1:
            vectors = context_window(vectors * real[:, :, None], self.context)
        if self.tags is not None:
            vectors = torch.cat([vectors, self.tags(tags.long())], dim=2)  # equation 9
        states = self.lstm(self.dropout(vectors), lengths)  # equations 2 to 8
        logits: Tensor = self.output(self.dropout(self.pooling(states, real)))  # equation 10
        return logits


def context_window(vectors: Tensor, size: int) -> Tensor:
    """Each word's vector between its neighbours', with zeros beyond the ends."""
    padded = nn.functional.pad(vectors, [0, 0, size // 2, size // 2])
    return padded.unfold(1, size, 1).transpose(2, 3).flatten(2)
