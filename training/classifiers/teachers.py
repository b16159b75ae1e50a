"""Pretrained transformers that label text for the small networks to learn from.

Everything is arranged for one CPU core: frozen layers run once, in int8, and whatever has been
computed is kept in the work folder.
"""

import json
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from wenliu.tensors.arrays import Array
from wenliu.tensors.batching import group_by_length
from wenliu.training.loop import (
    DEVICE,
    Schedule,
    fit,
    mixed_precision,
    save_whole,
    shuffled_batches,
)
from wenliu.training.networks.layers import real_steps

Labeller = Callable[[Sequence[str]], list[Tensor]]
"""For each text, [1 + spans, outputs]: a row for the whole text, then one for each of its spans."""
Spans = Callable[[str], Sequence[tuple[int, int]]]
Example = tuple[str, Tensor]
"""A text, and [1 + spans, outputs] flags on the answers that may be right."""

MAX_TOKENS = 128
_BATCH_TOKENS = 512
_STDERR = Console(stderr=True)


@dataclass(frozen=True)
class FineTuning:
    """Of a BERT's first `layers` layers, train those above the `frozen` lowest."""

    encoder: str
    layers: int
    frozen: int
    epochs: int = 3
    learning_rate: float = 1.5e-4
    spans: Spans = lambda _: ()


class _Top(nn.Module):
    """The trained part of a teacher: its upper layers and a linear head on each token."""

    def __init__(self, layers: Sequence[nn.Module], width: int, outputs: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)
        self.head = nn.Linear(width, outputs)

    def forward(self, states: Tensor, real: Tensor | None = None) -> Tensor:
        for layer in self.layers:
            states = layer(states, None if real is None else real[:, None, None])
        logits: Tensor = self.head(states)
        return logits


def fine_tuned(
    plan: FineTuning,
    training: Sequence[Example],
    validation: Sequence[Example],
    heads: Sequence[int],
    checkpoint: Path,
) -> Labeller:
    """Fine-tune a BERT, unless `checkpoint` already holds the result, and give its logits.

    The outputs are softmaxes of the sizes in `heads`. The loss is on the sum of the answers that
    may be right, so a label can be partial, and one that allows every answer teaches nothing.
    """
    torch.manual_seed(0)
    bert = AutoModel.from_pretrained(plan.encoder)
    layers = list(bert.encoder.layer)
    bottom = _int8(nn.Sequential(bert.embeddings, *layers[: plan.frozen]))
    top = _Top(layers[plan.frozen : plan.layers], bert.config.hidden_size, sum(heads))
    examples = [*training, *validation]

    @cache
    def inputs() -> tuple[list[Tensor], list[Tensor]]:
        texts = [text for text, _ in examples]
        states = _per_text(plan.encoder, lambda ids: bottom(ids).bfloat16(), texts)
        return states, _pooling(plan, texts)

    def log_likelihoods(rows: Array) -> Tensor:
        """[texts and spans, heads]"""
        states, pooling = ([part[row] for row in rows] for part in inputs())
        padded = pad_sequence(states, batch_first=True).to(DEVICE)
        real = real_steps(torch.tensor([len(text) for text in states]), padded.size(1))
        with mixed_precision():
            tokens = top(padded.float(), real.to(DEVICE)).float().cpu()
        logits = torch.cat([p @ t[: p.size(1)] for p, t in zip(pooling, tokens, strict=True)])
        allowed = logits.masked_fill(~torch.cat([examples[row][1] for row in rows]), -1e4)
        parts = zip(allowed.split(list(heads), 1), logits.split(list(heads), 1), strict=True)
        return torch.stack([some.logsumexp(1) - every.logsumexp(1) for some, every in parts], 1)

    def lengths() -> Array:
        return np.array([len(states) for states in inputs()[0]])

    def validate() -> float:
        groups = group_by_length(lengths()[len(training) :], _BATCH_TOKENS)
        found = torch.cat([log_likelihoods(rows + len(training)) for rows in groups])
        return float((found.exp() > 0.5).all(1).float().mean())

    fit(
        top,
        lambda _, random: shuffled_batches(lengths()[: len(training)], _BATCH_TOKENS, random),
        lambda rows: -log_likelihoods(rows).sum() / 32,
        validate,
        Schedule(plan.epochs, plan.learning_rate, weight_decay=0.01, clip=5),
        name="teacher",
        checkpoint=checkpoint,
    )
    whole = nn.Sequential(bottom, _int8(top))

    def read(texts: Sequence[str]) -> list[Tensor]:
        tokens = _per_text(plan.encoder, whole, texts)
        return [p @ logits for p, logits in zip(_pooling(plan, texts), tokens, strict=True)]

    return read


def classifier(name: str) -> Labeller:
    """The logits of a published, already fine-tuned classifier."""
    model = _int8(AutoModelForSequenceClassification.from_pretrained(name))
    return lambda texts: _per_text(name, lambda ids: model(ids).logits[:, None], texts)


def sentence_vectors(name: str, layers: int | None = None) -> Labeller:
    """The mean-pooled states of a published encoder, or of its first `layers` layers."""
    depth = {"num_hidden_layers": layers} if layers else {}
    model = _int8(AutoModel.from_pretrained(name, **depth))
    return lambda texts: _per_text(name, lambda ids: model(ids)[0].mean(1, keepdim=True), texts)


def remembered(load: Callable[[], Labeller], file: Path) -> Labeller:
    """A labeller that keeps its answers in `file`, and loads the model only for new texts."""
    load = cache(load)

    @cache
    def kept() -> dict[str, Tensor]:
        if not file.exists():
            return {}
        index, rows = torch.load(file)
        sizes = json.loads(index)
        return dict(zip(sizes, rows.split(list(sizes.values())), strict=True))

    def read(texts: Sequence[str]) -> list[Tensor]:
        known = kept()
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            known.update(zip(new, (rows.half() for rows in load()(new)), strict=True))
            index = json.dumps({text: len(rows) for text, rows in known.items()})
            save_whole((index, torch.cat(list(known.values()))), file)
        return [known[text].float() for text in texts]

    return read


def _tokenise(name: str, texts: Sequence[str], field: str) -> list[Array]:
    lowered = [text.lower() for text in texts]
    tokens = AutoTokenizer.from_pretrained(name)(
        lowered, truncation=True, max_length=MAX_TOKENS, return_offsets_mapping=True
    )
    return [np.array(text) for text in tokens[field]]


def _pooling(plan: FineTuning, texts: Sequence[str]) -> list[Tensor]:
    """For each text, [1 + spans, tokens] weights that take the mean of the text and each span."""
    matrices = []
    for text, offsets in zip(texts, _tokenise(plan.encoder, texts, "offset_mapping"), strict=True):
        starts, ends = offsets.T
        within = [(starts < end) & (ends > start) for start, end in plan.spans(text)]
        chosen = np.array([np.ones(len(starts)), *within], np.float32)
        matrices.append(torch.from_numpy(chosen / chosen.sum(1, keepdims=True).clip(min=1)))
    return matrices


def _per_text(name: str, model: Callable[[Tensor], Tensor], texts: Sequence[str]) -> list[Tensor]:
    """Batches hold texts of one length, so the model needs no mask."""
    tokens = _tokenise(name, texts, "input_ids")
    outputs: dict[int, Tensor] = {}
    lengths = np.array([len(text) for text in tokens])
    batches = list(group_by_length(lengths, _BATCH_TOKENS, most_padding=0))
    with torch.no_grad():
        for rows in track(batches, name, console=_STDERR, transient=True):
            batch = torch.from_numpy(np.stack([tokens[row] for row in rows]))
            outputs.update(zip(rows.tolist(), model(batch), strict=True))
    return [outputs[row] for row in range(len(texts))]


def _int8(model: nn.Module) -> nn.Module:
    # The first is a third faster than the default, and the second is for Arm.
    engines = torch.backends.quantized.supported_engines
    torch.backends.quantized.engine = "onednn" if "x86" in engines else "qnnpack"
    with warnings.catch_warnings(action="ignore"):  # Deprecated, and twice as fast as float32.
        scheme = {nn.Linear: torch.ao.quantization.per_channel_dynamic_qconfig}
        quantised: nn.Module = torch.ao.quantization.quantize_dynamic(model.eval(), scheme)
    return quantised
