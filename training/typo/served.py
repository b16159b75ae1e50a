"""The detector as it is exported: from a batch of sentences to its suspect places."""

import torch
from torch import Tensor

from wenliu.schemas.manifest import TypoManifest
from wenliu.training.export import Served
from wenliu.training.typo.detector import EDITS_A_PLACE, Detector, Edits, select
from wenliu.training.typo.ranker import edit_probabilities, word_categories
from wenliu.training.typo.screen import Action

FLOOR = 0.02
# Added to an insertion's log odds. The sets of real errors hardly mark missing characters, and so
# teach the ranker to doubt them all.
INSERTION_BONUS = 1.2
INPUTS = ("characters", "tags", "boundaries", "lengths")
OUTPUTS = ("peaks", "places", "probabilities", "suggestions", "confidences")


def nothing_found(
    manifest: Tensor, peaks: Tensor, choices: int
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
    empty = peaks.new_zeros(0, choices)
    return manifest, peaks, peaks.new_zeros(0, 3).long(), peaks.new_zeros(0), empty.int(), empty


class ServedDetector(Served):
    """Returns each row's highest probability below `FLOOR`, and the M places that reach it.

    A place is its row, column and kind. It has a probability, and code points to write there, best
    first, with their log probabilities.
    """

    def __init__(self, manifest: TypoManifest, detector: Detector) -> None:
        super().__init__(manifest)
        self.detector = detector
        self.floor, self.choices, self.word = FLOOR, EDITS_A_PLACE, int(Action.REPLACE_WORD)
        self.bonus = INSERTION_BONUS

    def forward(
        self, characters: Tensor, tags: Tensor, boundaries: Tensor, lengths: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
        ids = self.detector.ids(characters)
        peaks = torch.zeros(len(ids), device=ids.device)
        edits = self.detector.propose(ids, lengths)
        if edits is None:
            return nothing_found(self.manifest, peaks, self.choices)
        counted = self.detector.count(edits)
        hopeful = torch.nonzero(self.detector.ranker.shortlist(counted) > self.detector.least_hope)
        if len(hopeful) == 0:
            return nothing_found(self.manifest, peaks, self.choices)

        edits, words = select(edits, hopeful[:, 0]), word_categories(tags, boundaries)
        described = self.detector.describe(edits, counted[hopeful[:, 0]], ids, words, lengths)
        bonuses = self.bonus * (edits.actions == self.detector.insert)
        chances = edit_probabilities(self.detector.ranker(described)[1] + bonuses, described.places)
        width = ids.size(1)
        places, kinds, meant, shares = self._by_place(edits, chances, width)
        probabilities = shares.sum(1).clamp(max=1)
        suspect = probabilities >= self.floor
        peaks.scatter_reduce_(0, places // width, probabilities * ~suspect, "amax")

        # The likeliest edit names the kind, and only those of that kind are suggested.
        places, kinds, meant, shares = [each[suspect] for each in (places, kinds, meant, shares)]
        shares, order = (shares * (kinds == kinds[:, :1])).sort(dim=1, descending=True)
        meant = torch.where(shares > 0, meant.gather(1, order), meant[:, :1])
        return (
            self.manifest,
            peaks,
            torch.stack([places // width, places % width, kinds[:, 0]], dim=1),
            probabilities[suspect],
            self.detector.code_point_of_id[meant],
            (shares / shares.sum(1, keepdim=True)).clamp(min=1e-9).log(),
        )

    def _by_place(
        self, edits: Edits, chances: Tensor, width: int
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The P places that have edits, and [P, choices] kinds, ids and probabilities, best first.

        A word's edit becomes two wrong characters.
        """
        places, word = edits.rows * width + edits.columns, edits.actions == self.word
        kinds = edits.actions.masked_fill(word, 0)
        size = len(self.detector.plain)
        keys = (places * 4 + kinds) * size + edits.first
        keys = torch.cat([keys, ((places + 1) * 4 * size + edits.second)[word]])
        keys, merged = torch.unique(keys, return_inverse=True)
        chances = torch.cat([chances, chances[word]])
        chances = chances.new_zeros(len(keys)).index_add_(0, merged, chances)

        places, rows = torch.unique_consecutive(keys // (4 * size), return_inverse=True)
        columns = torch.arange(len(rows), device=rows.device) - torch.searchsorted(rows, rows)
        shares = chances.new_zeros(len(places), 2 * self.choices)
        table = keys.new_zeros(len(places), 2 * self.choices)
        shares[rows, columns], table[rows, columns] = chances, keys
        shares, best = shares.topk(self.choices)
        table = table.gather(1, best)
        return places, table // size % 4, table % size, shares
