"""Fit the detector's screen and ranker to sentences whose errors are marked."""

from collections.abc import Iterable, Iterator, Sequence
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wenliu.tensors.arrays import Tensors, bounds
from wenliu.tensors.batching import cut_evenly, group_by_length, pad
from wenliu.text import normalise, segment
from wenliu.training.loop import to_tensors
from wenliu.training.typo.alphabet import code_points
from wenliu.training.typo.detector import COUNTED_FEATURES, Detector
from wenliu.training.typo.injection import Kind, Marked, Typist, restyle
from wenliu.training.typo.misspellings import SEGMENTER
from wenliu.training.typo.ranker import Described, Ranker, edit_probabilities, word_categories
from wenliu.training.typo.screen import BEFORE, Action, Screen, neighbours

WINDOW = 128
# The screen trains on every error, and on this share of the clean places.
CLEAN_SHARE = 0.06
# No text was proofread fully, so a few of the places that are marked clean are errors.
UNMARKED = 0.03


def mistype(texts: Iterable[str], typist: Typist, rate: float, seed: int) -> list[Marked]:
    """The texts in mixed styles, with about `rate` made-up errors a character."""
    dice, random = Random(seed), np.random.default_rng(seed)
    restyled = (restyle(text, dice) or text for text in texts)
    return [typist.mistype(t, random.poisson(rate * (len(t) + 6)), dice) for t in restyled]


def encode(sentences: Sequence[Marked]) -> Iterator[Tensors]:
    """Batches of like length: the detector's inputs, `kinds` and `intended` code points."""
    text = normalise([sentence.text for sentence in sentences])
    firsts, ends = bounds(np.array([len(original) + 1 for original in text.originals]))
    kinds, intended = np.zeros(ends[-1], np.int64), np.zeros(ends[-1], np.int32)
    for first, (typed, marks) in zip(firsts.tolist(), sentences, strict=True):
        for place, kind, meant in marks:
            while kind is Kind.REDUNDANT and place and typed[place - 1] == typed[place]:
                place -= 1
            kinds[first + place], intended[first + place] = kind, code_points(meant or "\0")[0]
    kept = np.repeat(firsts, text.ends - text.starts + 1) + text.offsets
    labels = {"kinds": kinds[kept], "intended": intended[kept]}
    columns = {**segment(text, SEGMENTER).character_columns, **labels}
    windows = cut_evenly(text.starts, text.ends, WINDOW)
    return (pad(columns, windows[rows]) for rows in group_by_length(windows.lengths))


def _truth(detector: Detector, batch: dict[str, Tensor]) -> Tensor:
    """[4, rows, width]: the kind and intended id at each place, and at the next."""
    here = torch.stack([batch["kinds"], detector.ids(batch["intended"])])
    return torch.cat([here, functional.pad(here[:, :, 1:], (0, 1))])


def _mends(actions: Tensor, first: Tensor, second: Tensor, truth: Tensor) -> Tensor:
    """Whether each edit corrects the error at its place."""
    kind, intended, next_kind, next_intended = truth
    word = actions == Action.REPLACE_WORD
    same_kind = kind == torch.where(word, Kind.WRONG, actions + 1)
    second_too = ~word | (next_kind == Kind.WRONG) & (second == next_intended)
    right: Tensor = same_kind & ((intended == 0) | (first == intended)) & second_too
    return right


def sample_places(detector: Detector, sentences: Sequence[Marked]) -> Tensor:
    """[14, N] for the screen: each place's neighbours, then its truth."""
    found = []
    for arrays in encode(sentences):
        batch = to_tensors(arrays, detector)
        near = neighbours(detector.plain[detector.ids(batch["characters"])])
        truth = _truth(detector, batch).flatten(1)
        chosen = (truth[0] > 0) | (torch.rand_like(truth[0], dtype=torch.float) < CLEAN_SHARE)
        found.append(
            torch.cat([near, truth.int()])[:, chosen & (near[BEFORE] >= detector.screen.first_han)]
        )
    return torch.cat(found, dim=1)


def screen_loss(screen: Screen, places: Tensor) -> Tensor:
    """Two cross-entropies: whether a place is faulty, and which edit mends it."""
    places = places.to(screen.frequency.device)
    near, truth = places[:-4].contiguous(), places[-4:]
    doubts, states, _ = screen(near)
    tried = screen.propose(near, states)
    right = _mends(screen.actions[:, None], tried.first, tried.second, truth)
    right &= tried.odds > screen.never
    faulty, shift = truth[0] > 0, -np.log(CLEAN_SHARE)
    doubting = functional.binary_cross_entropy_with_logits(doubts + shift, faulty.float())
    choices = functional.pad(tried.odds + shift, (0, 0, 1, 0)).log_softmax(0)
    wanted = torch.cat([~right.any(0, keepdim=True), right])
    return doubting - choices.masked_fill(~wanted, -1e4).logsumexp(0).mean()


class Examples(NamedTuple):
    edits: Described
    right: Tensor  # [M] whether the edit mends its place
    faulty: Tensor  # [M] whether its place has an error
    weights: Tensor
    surpluses: Tensor  # [M] the log of how much denser the source's errors are than real ones

    def weighted(self, weight: float, surplus: float) -> "Examples":
        # The sets of real errors leave the other kinds out, so made-up ones must stand in for them.
        actions = self.edits.categories[:, 0]
        replacing = (actions == Action.REPLACE) | (actions == Action.REPLACE_WORD)
        surpluses = torch.where(replacing, surplus, max(surplus - 1.2, 0)).float()
        return self._replace(weights=self.weights * weight, surpluses=surpluses)

    def to(self, device: torch.device) -> "Examples":
        moved = Described(*(column.to(device) for column in self.edits))
        return Examples(moved, *(column.to(device) for column in self[1:]))

    @staticmethod
    def join(parts: Sequence["Examples"]) -> "Examples":
        edits, *columns = zip(*parts, strict=True)
        features, categories, places = zip(*edits, strict=True)
        starts = np.cumsum([0, *(int(each[-1]) + 3 for each in places[:-1])])
        shifted = [each + start for each, start in zip(places, starts, strict=True)]
        joined = Described(torch.cat(features), torch.cat(categories), torch.cat(shifted))
        return Examples(joined, *map(torch.cat, columns))


@torch.no_grad()
def extract(detector: Detector, sentences: Sequence[Marked]) -> Iterator[Examples]:
    """The edits that pass the screen, a few sentences at a time."""
    for arrays in encode(sentences):
        batch = to_tensors(arrays, detector)
        ids = detector.ids(batch["characters"])
        if (edits := detector.propose(ids, batch["lengths"])) is None:
            continue
        words = word_categories(batch["tags"], batch["boundaries"])
        described = detector.describe(edits, detector.count(edits), ids, words, batch["lengths"])
        truth = _truth(detector, batch)[:, edits.rows, edits.columns]
        right = _mends(edits.actions, edits.first, edits.second, truth)
        # Whole rows stay together, as their edits are rivals.
        parts = (torch.arange(len(right)) // 128)[torch.searchsorted(edits.rows, edits.rows).cpu()]
        for some in torch.arange(len(right)).split(parts.unique(return_counts=True)[1].tolist()):
            features, categories, places = (column[some] for column in described)
            yield Examples(
                Described(features, categories, places - places[0]),
                right[some],
                truth[0, some] > 0,
                features.new_ones(len(some)),
                features.new_zeros(len(some)),
            )


def ranker_loss(ranker: Ranker, examples: Examples) -> Tensor:
    """The cross-entropy at each place, of each of the ranker's three verdicts."""
    examples = examples.to(ranker.mean.device)
    _, places, sizes = examples.edits.places.unique_consecutive(
        return_inverse=True, return_counts=True
    )
    firsts = sizes.cumsum(0) - sizes

    def by_place(values: Tensor) -> Tensor:
        return values.new_zeros(len(sizes)).index_add(0, places, values)

    faulty, mendable = examples.faulty[firsts], by_place(examples.right.float()) > 0
    weights = examples.weights[firsts] * (mendable | ~faulty)
    total = torch.zeros((), device=places.device)
    shortlisted = ranker.shortlist(examples.edits.features[:, :COUNTED_FEATURES])
    for odds, share in zip((shortlisted, *ranker(examples.edits)), (0.3, 0.3, 1.0), strict=True):
        chances = edit_probabilities(odds + examples.surpluses, places)
        clean = 1 - (1 - UNMARKED) * by_place(chances)
        likelihood = torch.where(faulty, by_place(chances * examples.right), clean)
        total = total - share * (weights * (likelihood + 1e-6).log()).mean()
    return total
