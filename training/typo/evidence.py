"""What n-gram counts say of a character, and of those that its writer may have meant."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional

from wenliu.training.typo.alphabet import EDGE, Alphabet
from wenliu.training.typo.confusions import likely_intended
from wenliu.training.typo.ngrams import NgramCounts

CANDIDATES = 24
IMPOSSIBLE = -30.0
SURROUNDINGS = 11  # 7 counts, and the frequencies of 3 characters and of the typed one's errors
REPAIRS = 15  # 5 counts without the character, and 10 with it and the next swapped


def neighbours(ids: Tensor) -> list[Tensor]:
    """From [rows, width] ids, the flat ids at -2, -1, 0, +1, +2 and +3 of every place."""
    padded = functional.pad(ids, (2, 3))
    return [padded[:, shift : shift + ids.size(1)].flatten() for shift in range(6)]


class Evidence(nn.Module):
    """Scores each character's likely alternatives, from counts alone."""

    candidates: Tensor
    slips: Tensor
    frequency: Tensor

    def __init__(self, alphabet: Alphabet, confusions: csr_array, ngrams: NgramCounts) -> None:
        super().__init__()
        self.ngrams = ngrams
        self.edge, self.impossible = EDGE, IMPOSSIBLE
        candidates, expected = likely_intended(confusions, CANDIDATES)
        self.register_buffer("candidates", torch.from_numpy(candidates).int())
        # Rounded, so that they compress.
        self.register_buffer("slips", (torch.from_numpy(expected + 1e-6).log() * 4).round() / 16)
        frequency = np.log(alphabet.counts / alphabet.counts.mean()) / 3
        self.register_buffer("frequency", torch.from_numpy(frequency).float())
        self.of_place = nn.Linear(SURROUNDINGS, 24)
        self.of_candidate = nn.Linear(7, 24, bias=False)
        self.gain = nn.Linear(24, 1)

    def forward(self, near: list[Tensor], table: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For N places: features [N, SURROUNDINGS + REPAIRS], candidates and gains [N, K].

        A gain is the log odds of the candidate against the character as it stands.
        """
        far_left, left, typed, right, far_right, beyond = near
        context = [far_left, left, right, far_right]
        candidates = self.candidates.index_select(0, typed)
        slips = self.slips.index_select(0, typed)
        without = self._counts([far_left, left, far_right, beyond], right, table)
        swapped = self._counts([far_left, left, typed, far_right], right, table)
        surroundings = [
            self._counts(context, typed, table),
            self._counts([left, left, far_right, beyond], right, table)[:1],
            self._counts([left, far_left, typed, typed], left, table)[1:2],
            self.frequency[torch.stack([left, typed, right])],
            slips[:, :1].t(),
        ]
        repairs = [without, swapped, self._counts([left, right, far_right, beyond], typed, table)]
        place = torch.cat(surroundings).t()

        hidden = self.of_candidate(self.describe(context, candidates, slips, table))
        hidden = hidden.add_(self.of_place(place).unsqueeze(1)).relu_()
        gains = 4 * self.gain(hidden).squeeze(2) - 6
        gains = gains.masked_fill(candidates == self.edge, self.impossible)
        return torch.cat([place, torch.cat(repairs).t()], dim=1), candidates, gains

    def describe(self, context: list[Tensor], ids: Tensor, slips: Tensor, table: Tensor) -> Tensor:
        """[N, K, 7]: the counts that each of `ids` would have here, its frequency and `slips`."""
        frequency = self.frequency.index_select(0, ids.flatten()).view_as(ids)
        counts = self.ngrams(context, ids, table) * 0.25
        described = torch.cat([counts, frequency.unsqueeze(0), slips.unsqueeze(0)])
        return described.permute(1, 2, 0)

    def _counts(self, context: list[Tensor], centre: Tensor, table: Tensor) -> Tensor:
        counts: Tensor = self.ngrams(context, centre.unsqueeze(1), table).squeeze(2) * 0.25
        return counts
