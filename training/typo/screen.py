"""The first steps, by counts alone: which places are doubtful, and which edits might mend them."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional

from wenliu.training.typo.alphabet import FIRST_HAN, Alphabet
from wenliu.training.typo.confusions import likely_intended
from wenliu.training.typo.hashing import HashTable, hashed
from wenliu.training.typo.lexicon import Lexicon
from wenliu.training.typo.ngrams import NgramCounts


class Action(IntEnum):
    """What an edit does. The first four mend the four kinds of error, in their order."""

    REPLACE = 0
    DELETE = 1
    INSERT = 2
    SWAP = 3
    REPLACE_WORD = 4  # two characters, by a word of the same sound


BEFORE, AFTER = 4, 5  # the neighbours of a place that are read
CONFUSED, WORDS, FILLINGS = 28, 3, 4
# The edits that are tried at a doubtful place. The first completes an idiom.
COLUMNS = (
    *[Action.REPLACE] * (1 + CONFUSED),
    *[Action.REPLACE_WORD] * WORDS,
    *[Action.INSERT] * FILLINGS,
    Action.DELETE,
    Action.SWAP,
)
# Where each action takes the three characters from the place on, relative to it.
_SOURCES = {Action.DELETE: (1, 2, 3), Action.INSERT: (0, 0, 1), Action.SWAP: (1, 0, 2)}
COMMONEST = 512  # the characters that get weights of their own
NEVER = -30.0
UNLISTED = -2.5  # the `slips` of an edit that is not one of the confusions


class Proposals(NamedTuple):
    """The edits of `COLUMNS` at N places."""

    first: Tensor  # [K, N] the ids that stand at the place and after it, once edited
    second: Tensor
    slips: Tensor  # [K, N] how often the typed character is such an error
    odds: Tensor  # [K, N] log odds against the text as it stands


def neighbours(ids: Tensor) -> Tensor:
    """From ids [rows, width], those from -4 to +5 around every place: [10, rows x width]."""
    return functional.pad(ids, (4, 5)).unfold(1, ids.size(1), 1).transpose(0, 1).flatten(1)


class Screen(nn.Module):
    frequency: Tensor
    sounds: Tensor
    confused: Tensor
    slips: Tensor
    homophones: Tensor
    sources: Tensor
    actions: Tensor

    def __init__(self, alphabet: Alphabet, ngram_bits: int, completion_bits: int) -> None:
        super().__init__()
        self.first_han, self.commonest, self.at = FIRST_HAN, COMMONEST, BEFORE
        self.never, self.unlisted, self.fillings = NEVER, UNLISTED, FILLINGS
        self.ngrams = NgramCounts(ngram_bits)
        self.completions = HashTable(completion_bits, value_bits=13, check_bits=7)
        frequency = np.log(alphabet.counts / alphabet.counts.mean()) / 3
        self.syllables = int(alphabet.sounds.max()) + 1
        sources = [(-2, -1, *_SOURCES.get(action, (0, 1, 2))) for action in COLUMNS]
        for name, table in {
            "frequency": torch.from_numpy(frequency).float(),
            "sounds": torch.from_numpy(alphabet.sounds),
            "confused": torch.zeros(len(alphabet), CONFUSED, dtype=torch.int32),
            "slips": torch.zeros(len(alphabet), CONFUSED),
            "homophones": torch.zeros(self.syllables**2, 2, WORDS, dtype=torch.int16),
            "sources": torch.tensor(sources).t() + BEFORE,
            "actions": torch.tensor(COLUMNS),
        }.items():
            self.register_buffer(name, table)

        self.of_character = nn.Embedding(COMMONEST, 24)
        nn.init.normal_(self.of_character.weight, std=0.05)
        self.of_counts = nn.Linear(14, 24)
        self.doubt = nn.Linear(24, 1)
        self.of_place = nn.Linear(24, 16)
        self.of_edit = nn.Parameter(torch.randn(16, 9) / 3)
        self.of_column = nn.Parameter(torch.zeros(16, len(COLUMNS), 1))
        self.gain = nn.Parameter(torch.randn(16) / 8)

    def forward(self, near: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For N places: log odds of an error [N], a state [N, 24] and the counts there [9, N]."""
        typed = near[self.at]
        counts = self.ngrams(near[self.at - 2 : self.at + 4]) * 0.25
        features = [
            counts,
            self.frequency[near[self.at - 1 : self.at + 2]],
            self.slips[:, 0][typed].unsqueeze(0),
            (typed == near[self.at + 1]).unsqueeze(0),
        ]
        states = self.of_counts(torch.cat(features).t())
        states = (states + self.of_character(typed.clamp(max=self.commonest - 1))).relu_()
        # Only the alphabet's Han characters are judged. Rarer ones are nearly always in names.
        odds = (4 * self.doubt(states)[:, 0] - 4).masked_fill(typed < self.first_han, self.never)
        return odds, states, counts

    def propose(self, near: Tensor, states: Tensor) -> Proposals:
        """Try every column's edit at these N places, and score it by the n-grams that it makes."""
        typed, following = near[self.at], near[self.at + 1]
        idioms, confused = self._idioms(near), self.confused[typed].t()
        words = self.homophones[self.sounds[typed] * self.syllables + self.sounds[following]]
        words = words.permute(1, 2, 0)
        words = words * ((words[0] != typed) & (words[1] != following))
        written = [idioms[None], confused * (confused != idioms), words[0], self._fillings(near)]

        edited = near[self.sources]  # [5, K, N]
        first, second = edited[2], edited[3]
        first[:-2] = torch.cat(written)
        second[1 + confused.size(0) :][: words.size(1)] = words[1]
        possible = (first >= self.first_han) & (first != typed)
        possible[-2] = typed != near[self.at - 1]  # of a run, only the first is deleted

        spare = [0, 0, 1, first.size(0) - 1 - confused.size(0)]
        slips = functional.pad(self.slips[typed].t(), spare, value=self.unlisted)
        features = torch.cat([self.ngrams(edited) * 0.25, self.frequency[first][None], slips[None]])
        hidden = (self.of_edit @ features.flatten(1)).view(-1, first.size(0), first.size(1))
        hidden = hidden.add_(self.of_place(states).t().contiguous().unsqueeze(1))
        odds = 4 * (self.gain @ hidden.add_(self.of_column).relu_().flatten(1)) - 7
        return Proposals(
            first, second, slips, odds.view_as(first).masked_fill(~possible, self.never)
        )

    def _idioms(self, near: Tensor) -> Tensor:
        """The character that makes a four-character word with three neighbours, or 0."""
        ids = near[self.at - 3 : self.at + 4].long()
        ids[3] = 0
        found = self.completions(hashed([ids[:4], ids[1:5], ids[2:6], ids[3:]]))
        return torch.amax(found * (found != near[self.at]), 0)

    def _fillings(self, near: Tensor) -> Tensor:
        """[FILLINGS, N] what most often stands between the last character and this one."""
        ranks = torch.arange(self.fillings, device=near.device)[:, None]
        found: Tensor = self.completions(
            hashed([near[self.at - 1].long(), near[self.at].long(), ranks])
        )
        return found

    def use_confusions(self, confusions: csr_array) -> None:
        confused, expected = likely_intended(confusions, CONFUSED)
        self.confused[:] = torch.from_numpy(confused)
        # Rounded, so that they compress.
        self.slips[:] = (torch.from_numpy(expected + 1e-6).log() * 4).round() / 16

    def use_lexicon(self, alphabet: Alphabet, lexicon: Lexicon, text: Tensor) -> None:
        """Fill in the words to propose, and from the plain ids of a text, the gaps' fillings."""
        sounds = dict(zip(alphabet.syllables, alphabet.sounds.tolist(), strict=True))
        for syllables, words in lexicon.homophones.items():
            ids = alphabet.ids("".join(word for word, _ in words[:WORDS])).reshape(-1, 2)
            if sounds.keys() >= set(syllables):
                row = sounds[syllables[0]] * self.syllables + sounds[syllables[1]]
                ids = ids[(ids >= FIRST_HAN).all(1)]
                self.homophones[row, :, : len(ids)] = torch.from_numpy(ids.T)

        long_words = "".join(word for word in lexicon.words if len(word) == 4)
        idioms = torch.from_numpy(alphabet.plain[alphabet.ids(long_words)]).view(-1, 4).t().long()
        idioms = idioms[:, (idioms >= FIRST_HAN).all(0)]
        holed = idioms[:, None] * (1 - torch.eye(4, dtype=torch.long))[:, :, None]
        keys, fillings, counts = _commonest_fillings(text)
        self.completions.store(
            torch.cat([hashed(list(holed)).flatten(), keys]),
            torch.cat([idioms.flatten(), fillings]),
            torch.cat([torch.full((idioms.numel(),), 100), counts]),
        )


def _commonest_fillings(text: Tensor, least: int = 8) -> tuple[Tensor, Tensor, Tensor]:
    """Keys as `_fillings` makes them, the characters between, and their counts."""
    left, middle, right = text[:-2].long(), text[1:-1].long(), text[2:].long()
    codes = (left << 32 | right << 16 | middle)[(middle >= FIRST_HAN) & (right >= FIRST_HAN)]
    codes, counts = codes.unique(return_counts=True)
    codes, counts = codes[counts >= least], counts[counts >= least]
    order = counts.argsort(descending=True, stable=True)
    order = order[(codes[order] >> 16).argsort(stable=True)]
    codes, counts = codes[order], counts[order]
    ranks = torch.arange(len(codes)) - torch.searchsorted(codes >> 16, codes >> 16)
    kept = ranks < FILLINGS
    keys = hashed([codes >> 32, codes >> 16 & 0xFFFF, ranks])
    return keys[kept], (codes & 0xFFFF)[kept], counts[kept]
