"""Guo et al.'s multi-channel CNN and BiGRU, for typo detection."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from wenliu.training.networks.layers import Bidirectional, Pooling, Unidirectional, real_steps

_CELLS: dict[str, type[nn.RNN | nn.LSTM | nn.GRU]] = {"rnn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}


@dataclass(frozen=True)
class TypoSettings:
    """The defaults are the paper's. With no widths, this is its plain recurrent baseline."""

    embedding: int = 300
    widths: tuple[int, ...] = (3, 4, 5)
    filters: int = 128
    pooling: int = 2
    cell: Literal["rnn", "lstm", "gru"] = "gru"
    bidirectional: bool = True
    hidden: int = 128
    layers: int = 3
    dropout: float = 0.2

    def network(self, outputs: int) -> "SentenceFlag":
        return SentenceFlag(self, outputs)


class SentenceFlag(nn.Module):
    """The paper's own model: word vectors in, and one verdict on the whole sentence out."""

    def __init__(self, settings: TypoSettings, outputs: int) -> None:
        super().__init__()
        self.encoder = ConvolutionalRecurrent(settings)
        self.pooling = Pooling("max", self.encoder.outputs)
        self.output = nn.Linear(self.encoder.outputs, outputs)

    def forward(self, vectors: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        """Word vectors [rows, width, embedding] to logits [rows, outputs]. Tags are not read."""
        states = self.encoder(vectors, lengths)
        pooled = self.pooling(states, real_steps(lengths, vectors.size(1)))
        logits: Tensor = self.output(pooled)  # equation 19
        return logits


class ConvolutionalRecurrent(nn.Module):
    """Embedded steps [rows, width, embedding] to states [rows, width, `self.outputs`].

    The paper pools each channel over the sentence, which would leave the BiGRU no order to read.
    Here convolutions keep the length, and pooling is over `pooling` neighbours.
    """

    def __init__(self, settings: TypoSettings) -> None:
        super().__init__()
        self.channels = nn.ModuleList(
            _Channel(settings.embedding, settings.filters, width) for width in settings.widths
        )
        self.pooling = settings.pooling
        self.dropout = nn.Dropout(float(settings.dropout))
        self.outputs = settings.hidden * (2 if settings.bidirectional else 1)
        first = settings.filters * len(settings.widths) or settings.embedding
        layer = Bidirectional if settings.bidirectional else Unidirectional
        self.layers = nn.ModuleList(
            layer(_CELLS[settings.cell], self.outputs if depth else first, settings.hidden)
            for depth in range(settings.layers)
        )

    def forward(self, steps: Tensor, lengths: Tensor) -> Tensor:
        if len(self.channels) > 0:
            real = real_steps(lengths, steps.size(1)).unsqueeze(2)
            steps = steps * real
            steps = torch.cat([channel(steps) for channel in self.channels], dim=2).relu_()
            for _ in range(self.pooling - 1):
                steps = torch.maximum(steps, functional.pad((steps * real)[:, 1:], (0, 0, 0, 1)))
        for layer in self.layers:
            steps = layer(self.dropout(steps), lengths)
        return steps


class _Channel(nn.Module):
    """A same-length convolution as one matrix product, which on a CPU beats `nn.Conv1d`."""

    def __init__(self, inputs: int, filters: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.filters = nn.Linear(width * inputs, filters)

    def forward(self, steps: Tensor) -> Tensor:
        padded = functional.pad(steps, (0, 0, (self.width - 1) // 2, self.width // 2))
        shifted = [padded[:, shift : shift + steps.size(1)] for shift in range(self.width)]
        filtered: Tensor = self.filters(torch.cat(shifted, dim=2))
        return filtered
