"""Guess the labels of unlabelled texts, for the served model to learn from.

A few labels say little, but texts that are alike mostly share a label. So in each round every text
is labelled again from all the others, never from its own last guess, which it would only repeat.
"""

import sys
from collections.abc import Sequence
from random import Random

import torch
from torch import Tensor
from torch.nn import functional

from wenliu.schemas.manifest import Segmenter
from wenliu.tensors.arrays import Array
from wenliu.training.classifiers.dataset import Dataset, texts_of
from wenliu.training.custom.encoder import Encoder
from wenliu.training.custom.examples import Examples
from wenliu.training.custom.features import similarities
from wenliu.training.custom.ridge import LeaveOneOut, ridge_scores
from wenliu.training.custom.vectors import PretrainedVectors

MOST_TEXTS = 10_000  # memory grows with its square
_ROUNDS = 12
_PENALTY = 0.5
_TEMPERATURE = 0.02
_TRUST_IN_LABELS = 0.35  # the weight of what the labelled rows alone say, in each round


def texts_to_guess(examples: Examples) -> list[str]:
    """As many of the unlabelled texts as the teacher has room for."""
    # Guesses at how many labels a text has drift towards the commonest label, or towards them all.
    if examples.multi_label and examples.unlabelled:
        count = len(examples.unlabelled)
        print(f"Unlabelled rows left out, as --multi-label uses none: {count:,}.", file=sys.stderr)
        return []
    texts, room = examples.unlabelled, max(MOST_TEXTS - len(examples.labelled), 0)
    if len(texts) <= room:
        return texts
    print(
        f"Unlabelled rows left out, as the teacher reads {MOST_TEXTS:,} rows in all: "
        f"{len(texts) - room:,}.",
        file=sys.stderr,
    )
    return Random(0).sample(texts, room)


class Teacher:
    """Compares texts by the served model's features and, if there is one, by the encoder's."""

    def __init__(
        self,
        examples: Examples,
        unlabelled: Sequence[str],
        segmenter: Segmenter,
        vectors: PretrainedVectors,
        encoder: Encoder | None,
    ) -> None:
        self._unlabelled = unlabelled
        texts = [*texts_of(examples.labelled), *unlabelled]
        self._similarities = similarities(texts, segmenter, vectors)
        if encoder:
            meanings = functional.normalize(encoder.sentence_vectors(texts))
            meanings = functional.normalize(meanings - meanings.mean(0))
            self._similarities.addmm_(meanings, meanings.T, beta=0.5, alpha=0.5)
        self._from_others = LeaveOneOut(self._similarities)

    def guess(self, targets: Array) -> Dataset:
        """The unlabelled texts, given the `targets` of the first of the labelled rows."""
        known = torch.from_numpy(targets)
        scores = from_labels = ridge_scores(self._similarities, known, _PENALTY)
        for _ in range(_ROUNDS):
            guesses = torch.cat([known, _sharpened(scores[len(known) :])])
            scores = self._from_others(guesses).lerp(from_labels, _TRUST_IN_LABELS)
        guesses = _sharpened(scores[-len(self._unlabelled) :])
        return Dataset(self._unlabelled, guesses.numpy(), applies=None)


def _sharpened(scores: Tensor) -> Tensor:
    return (scores / _TEMPERATURE).softmax(1)
