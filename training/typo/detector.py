"""The fast stage. Counts propose a few edits, and only those meet the costlier models."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from wenliu.training.networks.typo import TypoSettings
from wenliu.training.typo.alphabet import Alphabet, code_points
from wenliu.training.typo.context import MARGIN, SETTINGS, ContextModel
from wenliu.training.typo.errors import ErrorCounts
from wenliu.training.typo.ngrams import NgramCounts
from wenliu.training.typo.ranker import Described, Ranker
from wenliu.training.typo.screen import AFTER, BEFORE, COMMONEST, Action, Screen, neighbours
from wenliu.training.typo.words import WordModel

FEATURES, COUNTED_FEATURES = 93, 73
# The log odds below which the screen drops a place and an edit, and the shortlist an edit.
LEAST_DOUBT, LEAST_GAIN, LEAST_HOPE = -5.3, -5.7, -3.9
EDITS_A_PLACE = 3
# Prose seldom meets this limit. It keeps nonsense, where all is doubtful, from costing far more.
EDITS_A_ROW, CHARACTERS_AN_EDIT = 4, 4
CHUNK = 1024  # places that are tried at once, to stay in the cache

_EDGE, _FIRST, _SECOND = range(BEFORE + 1 + AFTER, BEFORE + AFTER + 4)
_LEFT, _RIGHT = range(BEFORE), range(BEFORE + 1, BEFORE + 1 + AFTER)
# The text after each action, as rows of: the neighbours, an edge, and the edit's two characters.
_EDITED = {
    Action.REPLACE: (*_LEFT, _FIRST, *_RIGHT, _EDGE),
    Action.DELETE: (*_LEFT, *_RIGHT, _EDGE, _EDGE),
    Action.INSERT: (*_LEFT, _FIRST, BEFORE, *_RIGHT),
    Action.SWAP: (*_LEFT, _FIRST, _SECOND, *_RIGHT[1:], _EDGE),
    Action.REPLACE_WORD: (*_LEFT, _FIRST, _SECOND, *_RIGHT[1:], _EDGE),
}


@dataclass(frozen=True)
class Sizes:
    """Of the hash tables, in bits, and of the network."""

    ngrams: int = 24
    informal_ngrams: int = 22
    completions: int = 21
    words: int = 21
    word_pairs: int = 23
    errors: int = 20
    network: TypoSettings = SETTINGS


class Edits(NamedTuple):
    """M edits of a batch, by ascending place."""

    rows: Tensor
    columns: Tensor
    actions: Tensor
    first: Tensor  # the ids at the place and after it, once edited
    second: Tensor
    near: Tensor  # [10, M] the ids around the place, as typed
    screened: Tensor  # [6, M] what the screen found


def select(edits: Edits, kept: Tensor) -> Edits:
    rows, columns, actions, first, second, near, screened = edits
    ids = first[kept], second[kept], near[:, kept]
    return Edits(
        rows[kept], columns[kept], actions[kept], ids[0], ids[1], ids[2], screened[:, kept]
    )


class Detector(nn.Module):
    id_of_code_point: Tensor
    code_point_of_id: Tensor
    plain: Tensor
    edited: Tensor

    def __init__(self, alphabet: Alphabet, sizes: Sizes) -> None:
        super().__init__()
        self.register_buffer("id_of_code_point", torch.tensor(alphabet.id_of_code_point).int())
        self.register_buffer("code_point_of_id", torch.tensor(code_points(alphabet.characters)))
        self.register_buffer("plain", torch.from_numpy(alphabet.plain))
        self.register_buffer("edited", torch.tensor([_EDITED[action] for action in Action]))
        self.screen = Screen(alphabet, sizes.ngrams, sizes.completions)
        self.informal_ngrams = NgramCounts(sizes.informal_ngrams)
        self.words = WordModel(sizes.words, sizes.word_pairs)
        self.errors = ErrorCounts(sizes.errors)
        self.context = ContextModel(len(alphabet), sizes.network)
        self.ranker = Ranker(FEATURES, COUNTED_FEATURES)

        self.least_doubt, self.least_gain, self.least_hope = LEAST_DOUBT, LEAST_GAIN, LEAST_HOPE
        self.edits_a_place, self.edits_a_row = EDITS_A_PLACE, EDITS_A_ROW
        self.characters_an_edit, self.chunk = CHARACTERS_AN_EDIT, CHUNK
        self.at, self.margin, self.commonest = BEFORE, MARGIN, COMMONEST
        self.delete, self.insert = int(Action.DELETE), int(Action.INSERT)

    def ids(self, characters: Tensor) -> Tensor:
        return self.id_of_code_point[characters.clamp(0, self.id_of_code_point.size(0) - 1)]

    def propose(self, ids: Tensor, lengths: Tensor) -> Edits | None:
        """The edits that pass the screen, for ids [rows, width]."""
        near = neighbours(self.plain[ids])
        doubts, states, counts = self.screen(near)
        doubtful = torch.nonzero(doubts > self.least_doubt)[:, 0]
        if len(doubtful) == 0:
            return None
        found = [self._best_edits(near, states, some) for some in doubtful.split(self.chunk)]
        places, choices, first, second = torch.cat([ints for ints, _ in found], dim=1).unbind()
        if len(places) == 0:
            return None
        gains, slips = torch.cat([floats for _, floats in found], dim=1).unbind()

        rows, columns = places // ids.size(1), places % ids.size(1)
        # A row of unfamiliar n-grams is of another field, or full of names: no sign of an error.
        judged = (doubts > self.screen.never).view_as(ids)
        familiar = _row_mean(counts[2], judged)[rows], _row_mean(counts[6].sign(), judged)[rows]
        screened = [gains, slips, doubts[places], (choices == 0).float(), familiar[0], familiar[1]]
        actions = self.screen.actions[choices]
        edits = Edits(rows, columns, actions, first, second, near[:, places], torch.stack(screened))
        most = self.edits_a_row + lengths // self.characters_an_edit
        return select(edits, torch.nonzero(rank_in_row(gains, rows) < most[rows])[:, 0])

    def count(self, edits: Edits) -> Tensor:
        """[M, COUNTED_FEATURES] what the tables say of the edits."""
        left, typed, right = edits.near[self.at - 1 : self.at + 2].long().unbind()
        features = [
            edits.screened,
            self._language_features(edits),
            self.errors(left, typed, right, self._meant(edits)) * (edits.actions != self.insert),
            self.screen.frequency[torch.stack([left, typed, right, edits.first])],
            (self.screen.sounds[typed] == self.screen.sounds[edits.first]).unsqueeze(0),
            (typed == right).unsqueeze(0),
            functional.one_hot(edits.actions, len(self.edited)).t(),
        ]
        return torch.cat(features).t()

    def describe(
        self, edits: Edits, counted: Tensor, ids: Tensor, words: Tensor, lengths: Tensor
    ) -> Described:
        """Add what the network and the whole sentence say. `words` is from `word_categories`."""
        read = self._context_features(edits, ids, lengths), self._row_features(edits, ids, lengths)
        characters = torch.stack([edits.near[self.at], self._meant(edits)], dim=1)
        categories = [
            edits.actions[:, None],
            characters.clamp(max=self.commonest - 1),
            functional.pad(words, (1, 1)).unfold(1, 3, 1)[edits.rows, edits.columns],
        ]
        return Described(
            torch.cat([counted, read[0].t(), read[1].t()], dim=1),
            torch.cat(categories, dim=1),
            edits.rows * (ids.size(1) + 2) + edits.columns,
        )

    def _meant(self, edits: Edits) -> Tensor:
        return edits.first.masked_fill(edits.actions == self.delete, 0)

    def _best_edits(self, near: Tensor, states: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        """The place, column and two ids of each edit that passes, and its odds and slips."""
        tried = self.screen.propose(near[:, places], states[places])
        hopeful = torch.nonzero(tried.odds.amax(0) > self.least_gain)[:, 0]
        gains, choices = tried.odds.t()[hopeful].topk(self.edits_a_place)
        passing = torch.nonzero(gains > self.least_gain)
        at, choice = hopeful[passing[:, 0]], choices[passing[:, 0], passing[:, 1]]
        return (
            torch.stack([places[at], choice, tried.first[choice, at], tried.second[choice, at]]),
            torch.stack([tried.odds[choice, at], tried.slips[choice, at]]),
        )

    def _language_features(self, edits: Edits) -> Tensor:
        """Counts and the word model, on the text around each edit, before it and after it."""
        typed = functional.pad(edits.near, (0, 0, 0, 1))
        parts = torch.cat([typed, torch.stack([edits.first, edits.second]).int()])
        both = torch.cat([typed, parts.gather(0, self.edited[edits.actions].t())], dim=1)
        close = both[self.at - 2 : self.at + 4]
        likelihood, words = self.words(both)
        # The likeliest word of two, three and four characters that covers the place.
        covering = [words[self.at : self.at + n + 1, n].amax(0) for n in range(1, 4)]
        before, after = torch.cat(
            [
                likelihood.unsqueeze(0),
                torch.stack(covering).clamp(min=-10),
                self.screen.ngrams(close)[1:],
                self.informal_ngrams(close)[1:],
            ]
        ).chunk(2, dim=1)
        gain = after[:1] - before[:1]
        return torch.cat([before, after - before, gain.clamp(-2, 2)])

    def _context_features(self, edits: Edits, ids: Tensor, lengths: Tensor) -> Tensor:
        """How well the network finds the typed and the meant characters to fit."""
        rows, row_of_edit = torch.unique_consecutive(edits.rows, return_inverse=True)
        width = int(lengths[rows].max())
        encoded = self.context(ids[rows, :width], lengths[rows])
        places = row_of_edit * (width + 2 * self.margin) + edits.columns + self.margin

        # Each edit asks about its place, or the gap before it; and about the next character.
        gap = edits.actions == self.insert
        following = (edits.columns + 1 < lengths[edits.rows]) & ~gap
        asked = torch.cat([2 * places + ~gap, 2 * (places + following) + 1])
        distinct, answers = torch.unique(asked, return_inverse=True)
        queries = self.context.query(encoded, distinct // 2 - 1, distinct // 2 + distinct % 2)
        common = (queries @ self.context.outputs.weight[: self.commonest].t()).logsumexp(1)

        own = ids[edits.rows, edits.columns]
        typed = torch.cat([own * ~gap, ids[edits.rows, edits.columns + following]])
        meant = torch.cat([self._meant(edits), edits.second])
        logits = (self.context.outputs(torch.stack([typed, meant])) * queries[answers]).sum(2)
        gains = (logits[1] - logits[0]).view(2, -1)
        fits = (logits - torch.logaddexp(common[answers], logits.amax(0))).view(4, -1)
        return torch.cat([gains, gains.clamp(-4, 4), fits, fits[:2].exp(), fits[2:3].exp()])

    def _row_features(self, edits: Edits, ids: Tensor, lengths: Tensor) -> Tensor:
        """How long and how informal the sentence is, and whether it repeats what is edited."""
        row = self.plain[ids[edits.rows]]
        length = lengths[edits.rows]
        near = edits.near.unsqueeze(2)
        typed, meant = row == near[self.at], row == edits.first[:, None]
        beside = functional.pad(row, (1, 1))
        alike = (beside[:, :-2] == near[self.at - 1]) | (beside[:, 2:] == near[self.at + 1])
        repeats = torch.stack([typed, typed & alike, meant, meant & alike]).sum(2).clamp(max=3)

        padded = functional.pad(self.plain[ids], (1, 1)).t()
        informal = self.informal_ngrams(padded)[ids.size(1) + 1 :].t().float()
        judged = ids >= self.screen.first_han
        style = torch.stack([_row_mean(informal, judged), _row_mean(informal.sign(), judged)])
        sizes = torch.stack([length, edits.columns + 1, length - edits.columns]).log()
        return torch.cat([repeats, style[:, edits.rows], sizes])


def _row_mean(values: Tensor, chosen: Tensor) -> Tensor:
    return (values.view_as(chosen) * chosen).sum(1) / (chosen.sum(1) + 1)


def rank_in_row(scores: Tensor, rows: Tensor) -> Tensor:
    """0 for each row's highest score, 1 for its next. `rows` ascend."""
    # Rounded, or else a batch's rounding errors would choose between equal edits.
    order = (rows * 4096 - (scores.clamp(-30, 30) * 32).long()).argsort(stable=True)
    ranks = torch.arange(len(rows), device=rows.device) - torch.searchsorted(rows, rows)
    return torch.empty_like(ranks).scatter_(0, order, ranks)
