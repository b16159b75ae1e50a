"""Tune BERT as a corrector, by low-rank changes to its weights (LoRA)."""

from collections.abc import Iterator, Sequence
from functools import partial
from random import Random

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from wenliu.tensors.arrays import Tensors, bounds
from wenliu.tensors.batching import Windows, group_by_length, pad
from wenliu.training.typo.alphabet import code_points
from wenliu.training.typo.bert import Bert
from wenliu.training.typo.injection import Kind, Marked

RANK = 16
TUNED = ("query", "value", "feed.0", "feed.2")
WINDOW = 32
BATCH_TOKENS = 704
# So that the tuned model can still read a place blind, and leans on the context.
MASKED_SHARE = 0.12


class LowRank(nn.Module):
    """A change to each tuned layer's weights, as the product of two thin matrices."""

    def __init__(self, bert: Bert) -> None:
        super().__init__()
        self.downs, self.ups = nn.ParameterList(), nn.ParameterList()
        for layer in _tuned_layers(bert):
            self.downs.append(torch.randn(RANK, layer.in_features) / (3 * layer.in_features) ** 0.5)
            self.ups.append(torch.zeros(layer.out_features, RANK))

    def attach(self, bert: Bert) -> None:
        """Add the changes to the layers' outputs, so that they can be trained."""

        def add(index: int, _: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
            down, up = self.downs[index].to(output.dtype), self.ups[index].to(output.dtype)
            change = functional.linear(inputs[0], down).flatten(0, 1)
            return torch.addmm(output.flatten(0, 1), change, up.t()).view_as(output)

        for index, layer in enumerate(_tuned_layers(bert)):
            layer.register_forward_hook(partial(add, index))

    @torch.no_grad()
    def merge(self, bert: Bert) -> None:
        for layer, down, up in zip(_tuned_layers(bert), self.downs, self.ups, strict=True):
            layer.weight += up @ down


def _tuned_layers(bert: Bert) -> list[nn.Linear]:
    layers = (layer.get_submodule(name) for layer in bert.layers for name in TUNED)
    return [layer for layer in layers if isinstance(layer, nn.Linear)]


def batches(sentences: Sequence[Marked], random: np.random.Generator) -> Iterator[Tensors]:
    """A window of each sentence, around one of its errors, with the `intended` code points.

    A sentence with a redundant, missing or swapped character is passed over.
    """
    dice, typed, meant = Random(int(random.integers(1 << 62))), [], []
    for sentence in sentences:
        if all(mark.kind is Kind.WRONG for mark in sentence.marks):
            text, marks = sentence
            centre = dice.choice(marks).place if marks else dice.randrange(len(text))
            start = max(min(centre - dice.randint(6, WINDOW - 6), len(text) - WINDOW), 0)
            typed.append(text[start : start + WINDOW])
            meant.append(sentence.corrected()[start : start + WINDOW])
    lengths = np.array(list(map(len, typed)))
    windows = Windows(np.arange(len(typed)), bounds(lengths)[0], lengths)
    windows = windows[random.permutation(len(windows))]
    columns = {"characters": code_points("".join(typed)), "intended": code_points("".join(meant))}
    groups = list(group_by_length(windows.lengths + 2, BATCH_TOKENS))
    return (pad(columns, windows[groups[index]]) for index in random.permutation(len(groups)))


def loss(bert: Bert, batch: dict[str, Tensor]) -> Tensor:
    """The cross-entropy of the intended character at every Han place."""
    characters, intended = batch["characters"], bert.outputs(batch["intended"])
    asked, right = intended >= 0, characters == batch["intended"]
    masked = asked & right & (torch.rand(characters.shape, device=asked.device) < MASKED_SHARE)
    with sdpa_kernel(SDPBackend.MATH):  # the fused kernel's gradient is slow in bfloat16
        likelihoods = bert(characters, batch["lengths"], masked, asked)
    losses = functional.nll_loss(likelihoods, intended[asked], reduction="none")
    return (losses * torch.where(masked, 0.3, 1.0)[asked]).sum() / BATCH_TOKENS


@torch.no_grad()
def error_odds(bert: Bert, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Whether each Han place is wrong, and how sure BERT is of it."""
    characters = batch["characters"]
    typed = bert.outputs(characters)
    asked = typed >= 0
    likelihoods = bert(characters, batch["lengths"], torch.zeros_like(asked), asked)
    return (characters != batch["intended"])[asked], -likelihoods.gather(1, typed[asked, None])[
        :, 0
    ]
