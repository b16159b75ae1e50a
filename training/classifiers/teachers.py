"""Pretrained transformers that label text for the small networks to learn from.

Everything is arranged for one CPU core: batches hold texts of one length, so nothing is padded;
frozen layers run once, in int8; and whatever has been computed is kept in the work folder.
"""

import json
import random
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor, nn
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from wenliu.training.loop import save_whole

Reader = Callable[[Sequence[str]], Tensor]
"""Texts to one row of numbers each."""

MAX_TOKENS = 64
_STDERR = Console(stderr=True)


@dataclass(frozen=True)
class FineTuning:
    """Of a BERT's first `layers` layers, train those above the `frozen` lowest."""

    encoder: str
    layers: int
    frozen: int
    epochs: int = 3
    learning_rate: float = 1.5e-4


class _Top(nn.Module):
    """The trained part of a teacher: its upper layers, mean pooling and a linear head."""

    def __init__(self, layers: Sequence[nn.Module], width: int, classes: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)
        self.head = nn.Linear(width, classes)

    def forward(self, states: Tensor) -> Tensor:
        logits: Tensor = self.head(self.layers(states).mean(1))
        return logits


def fine_tuned(
    plan: FineTuning, texts: Sequence[str], labels: Sequence[int], classes: int, weights: Path
) -> Reader:
    """Fine-tune a BERT, unless `weights` already holds the result, and give its logits."""
    torch.manual_seed(0)
    bert = AutoModel.from_pretrained(plan.encoder)
    layers = list(bert.encoder.layer)
    bottom = _int8(nn.Sequential(bert.embeddings, *layers[: plan.frozen]))
    top = _Top(layers[plan.frozen : plan.layers], bert.config.hidden_size, classes)
    if not weights.exists():
        _fit(top, _per_text(plan.encoder, bottom, texts), torch.tensor(labels), plan)
        save_whole(top.state_dict(), weights)
    top.load_state_dict(torch.load(weights))
    whole = nn.Sequential(bottom, _int8(top))
    return lambda texts: torch.stack(_per_text(plan.encoder, whole, texts))


def classifier(name: str) -> Reader:
    """The logits of a published, already fine-tuned classifier."""
    model = _int8(AutoModelForSequenceClassification.from_pretrained(name))
    return lambda texts: torch.stack(_per_text(name, lambda ids: model(ids).logits, texts))


def sentence_vectors(name: str) -> Reader:
    """The mean-pooled states of a published sentence encoder."""
    model = _int8(AutoModel.from_pretrained(name))
    return lambda texts: torch.stack(_per_text(name, lambda ids: model(ids)[0].mean(1), texts))


def remembered(load: Callable[[], Reader], file: Path) -> Reader:
    """A reader that keeps its answers in `file`, and loads the model only for new texts."""

    def score(texts: Sequence[str]) -> Tensor:
        known: dict[str, Tensor] = {}
        if file.exists():
            names, rows = torch.load(file)
            known = dict(zip(json.loads(names), rows, strict=True))
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            known.update(zip(new, load()(new).half(), strict=True))
            save_whole((json.dumps(list(known)), torch.stack(list(known.values()))), file)
        return torch.stack([known[text] for text in texts]).float()

    return score


def _fit(top: _Top, states: Sequence[Tensor], labels: Tensor, plan: FineTuning) -> None:
    shuffler = random.Random(0)
    lengths = [len(text) for text in states]
    steps = [rows for _ in range(plan.epochs) for rows in _equal_lengths(lengths, 16, shuffler)]
    rates = [plan.learning_rate, 10 * plan.learning_rate]
    groups = [{"params": part.parameters()} for part in (top.layers, top.head)]
    optimiser = torch.optim.AdamW(groups, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, rates, len(steps), pct_start=0.1, anneal_strategy="linear", cycle_momentum=False
    )
    top.train()
    for rows in track(steps, "fine-tuning", console=_STDERR, transient=True):
        logits = top(torch.stack([states[row] for row in rows]))
        loss = nn.functional.cross_entropy(logits, labels[rows], reduction="sum") / 16
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        schedule.step()


def _per_text(name: str, model: Callable[[Tensor], Tensor], texts: Sequence[str]) -> list[Tensor]:
    tokenizer = AutoTokenizer.from_pretrained(name)
    ids = tokenizer([text.lower() for text in texts], truncation=True, max_length=MAX_TOKENS)
    tokens = ids["input_ids"]
    outputs: dict[int, Tensor] = {}
    batches = _equal_lengths([len(text) for text in tokens], 32, random.Random(0))
    with torch.no_grad():
        for rows in track(batches, name, console=_STDERR, transient=True):
            batch = torch.tensor([tokens[row] for row in rows])
            outputs.update(zip(rows, model(batch), strict=True))
    return [outputs[row] for row in range(len(texts))]


def _equal_lengths(lengths: Sequence[int], size: int, shuffler: random.Random) -> list[list[int]]:
    by_length = defaultdict(list)
    for row in shuffler.sample(range(len(lengths)), len(lengths)):
        by_length[lengths[row]].append(row)
    batches = [rows[i : i + size] for rows in by_length.values() for i in range(0, len(rows), size)]
    return shuffler.sample(batches, len(batches))


def _int8(model: nn.Module) -> nn.Module:
    with warnings.catch_warnings(action="ignore"):  # Deprecated, and twice as fast as float32.
        scheme = {nn.Linear: torch.ao.quantization.per_channel_dynamic_qconfig}
        quantised: nn.Module = torch.ao.quantization.quantize_dynamic(model.eval(), scheme)
    return quantised
