"""The accurate stage: BERT reads each sentence, and its view is blended with the detector's."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import as_file, files
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from pypinyin import lazy_pinyin
from torch import Tensor, nn
from torch.nn import functional

from wenliu.schemas.manifest import CorrectorManifest
from wenliu.tensors.arrays import Tensors
from wenliu.training.export import Served, export
from wenliu.training.typo.bert import Bert
from wenliu.training.typo.confusions import LEARNER, rewrite
from wenliu.training.typo.detector import EDITS_A_PLACE, rank_in_row
from wenliu.training.typo.served import FLOOR, OUTPUTS, nothing_found
from wenliu.training.typo.tuning import LowRank

WINDOW = 96
LEAST_ODDS = -3.5  # below these log odds from both stages, a place is not weighed
# A row's most doubtful places are also read blind, each with so many characters on either side.
CONTEXT, CHARACTERS_A_BLIND_READ = 10, 24
FEATURES = 18
# Where writers and corpora disagree most, so the blend treats them apart.
_GROUPS = ("的地得", "他她它")


class Suspects(NamedTuple):
    """P places, and C characters that might belong at each."""

    rows: Tensor
    columns: Tensor
    choices: Tensor  # [P, C] BERT's outputs, or -1
    features: Tensor  # [P, C, FEATURES]


class Features(nn.Module):
    sounds: Tensor
    groups: Tensor

    def __init__(self, bert: Bert) -> None:
        super().__init__()
        self.bert, self.least, self.context = bert, LEAST_ODDS, CONTEXT
        self.characters_a_blind_read = CHARACTERS_A_BLIND_READ
        han = list(map(chr, bert.han.tolist()))
        syllables = [lazy_pinyin(character)[0] for character in han]
        both = syllables, [rewrite(syllable, LEARNER) for syllable in syllables]
        sounds = [np.unique(each, return_inverse=True)[1] for each in both]
        self.register_buffer("sounds", torch.from_numpy(np.stack(sounds, axis=1)))
        self.register_buffer("groups", torch.tensor([[c in g for g in _GROUPS] for c in han]))

    def forward(
        self, characters: Tensor, lengths: Tensor, suggestions: Tensor, chances: Tensor
    ) -> Suspects | None:
        """`suggestions` and `chances` [rows, width, choices] are the detector's."""
        asked = self.bert.outputs(characters) >= 0
        if not bool(asked.any()):
            return None
        seen = self.bert(characters, lengths, torch.zeros_like(asked), asked)
        typed = self.bert.outputs(characters[asked])[:, None]
        choices, chances = self._choices(seen, typed, suggestions[asked], chances[asked])
        own, offered = seen.gather(1, typed), seen.gather(1, choices.clamp(min=0))
        gains, detected = (offered - own).masked_fill(choices < 0, -20), chances.logit(0.004)
        doubts = torch.maximum(gains, detected).amax(1)
        suspect = doubts > self.least
        if not bool(suspect.any()):
            return None

        rows, columns = torch.nonzero(asked)[suspect].t().contiguous().unbind()
        spread = torch.full_like(asked, -8, dtype=torch.float).masked_scatter(asked, gains.amax(1))
        beside = functional.pad(spread, (1, 1), value=-8.0).unfold(1, 3, 1)[rows, columns, ::2]
        typed, choices, own, offered, gains, detected = [
            each[suspect] for each in (typed, choices, own, offered, gains, detected)
        ]
        blind = rank_in_row(doubts[suspect], rows) <= lengths[rows] // self.characters_a_blind_read
        both = torch.cat([typed, choices.clamp(min=0)], dim=1)
        unseen = torch.zeros_like(both, dtype=torch.float)
        read = self._read_blind(characters, lengths, rows[blind], columns[blind])
        unseen[blind] = read.gather(1, both[blind]).clamp(min=-16)

        alike = self.sounds[both[:, 1:]] == self.sounds[typed]
        grouped = self.groups[both[:, 1:]] & self.groups[typed]
        numbers = [
            gains.clamp(-12, 8),
            gains.clamp(-3, 3),
            own.clamp(min=-8),
            offered.clamp(min=-12),
            detected,
            detected.amax(1, keepdim=True),
            unseen[:, :1],
            unseen[:, 1:],
            (unseen[:, 1:] - unseen[:, :1]).clamp(-6, 6),
            4.0 * blind[:, None],
            4.0 * (detected > -5),
            beside.amax(1, keepdim=True).clamp(-8, 4),
            2 * lengths[rows, None].log() - 6,
            4.0 * (choices == choices.gather(1, gains.argmax(1, keepdim=True))),
        ]
        features = torch.stack([each.expand_as(gains) for each in numbers], dim=2) / 4
        return Suspects(rows, columns, choices, torch.cat([features, alike, grouped], dim=2))

    def _choices(
        self, seen: Tensor, typed: Tensor, suggestions: Tensor, chances: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The detector's suggestions and as many of BERT's, with the detector's probabilities."""
        proposed = self.bert.outputs(suggestions)
        proposed = proposed.masked_fill((chances < 1e-6) | (proposed == typed), -1)
        taken = torch.where(proposed < 0, typed, proposed)
        others = seen.scatter(1, torch.cat([typed, taken], dim=1), -99.0).topk(proposed.size(1))[1]
        return torch.cat([proposed, others], 1), functional.pad(chances, (0, proposed.size(1)))

    def _read_blind(
        self, characters: Tensor, lengths: Tensor, rows: Tensor, columns: Tensor
    ) -> Tensor:
        """Log probabilities [P, outputs] at these places, each masked in a window of its own."""
        starts = (columns - self.context).clamp(min=0)
        sizes = torch.minimum(columns + self.context + 1, lengths[rows]) - starts
        steps = starts[:, None] + torch.arange(int(sizes.max()), device=rows.device)
        windows = characters[rows[:, None], steps.clamp(max=characters.size(1) - 1)]
        masked = steps == columns[:, None]
        likelihoods: Tensor = self.bert(windows, sizes, masked, masked)
        return likelihoods


class Blend(nn.Module):
    """From each choice's features, log probabilities [P, 1 + C]: of no change, then of each."""

    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(FEATURES, 1)
        self.curve = nn.Sequential(nn.Linear(FEATURES, 16), nn.Tanh(), nn.Linear(16, 1))

    def forward(self, features: Tensor, choices: Tensor) -> Tensor:
        odds = (self.linear(features) + self.curve(features)).squeeze(2)
        return functional.pad(odds.masked_fill(choices < 0, -30), (1, 0)).log_softmax(1)


@dataclass(frozen=True)
class Adapter:
    """All that is fitted, and the checksum of the BERT that `changes` are for."""

    base: float
    changes: dict[str, Tensor]
    blend: dict[str, Tensor]
    threshold: float

    @classmethod
    def shipped(cls) -> "Adapter":
        with as_file(files(__package__) / "adapter.pt") as file:
            return cls(**torch.load(file))

    def merge(self, bert: Bert) -> None:
        """Any other BERT is left as it is, so it may be a corrector that someone else has tuned."""
        if abs(checksum(bert) - self.base) < 1e-3:
            changes = LowRank(bert)
            changes.load_state_dict(self.changes)
            changes.merge(bert)


def checksum(bert: Bert) -> float:
    """Equal for copies of a model, wherever they came from, and not for one tuned from it."""
    return sum(float(weights.double().sum()) for weights in bert.layers.parameters())


class ServedVerifier(Served):
    """Its outputs are those of `ServedDetector`, for wrong characters only."""

    def __init__(self, bert: Bert, adapter: Adapter) -> None:
        super().__init__(
            CorrectorManifest(window=WINDOW, choices=EDITS_A_PLACE, threshold=adapter.threshold)
        )
        self.features, self.blend = Features(bert), Blend()
        self.blend.load_state_dict(adapter.blend)
        self.floor, self.choices = FLOOR, EDITS_A_PLACE

    def forward(
        self, characters: Tensor, suggestions: Tensor, chances: Tensor, lengths: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
        peaks = chances.new_zeros(len(lengths))
        suspects = self.features(characters, lengths, suggestions, chances)
        if suspects is None:
            return nothing_found(self.manifest, peaks, self.choices)
        likelihoods = self.blend(suspects.features, suspects.choices)
        probabilities = 1 - likelihoods[:, 0].exp()
        kept = probabilities >= self.floor
        peaks.scatter_reduce_(0, suspects.rows, probabilities * ~kept, "amax")
        confidences, best = likelihoods[kept, 1:].log_softmax(1).topk(self.choices)
        places = torch.stack([suspects.rows, suspects.columns, 0 * suspects.rows], dim=1)
        written = self.features.bert.han[suspects.choices[kept].gather(1, best)].int()
        return self.manifest, peaks, places[kept], probabilities[kept], written, confidences


def export_verifier(bert: Bert, adapter: Adapter, repository: Path) -> Path:
    adapter.merge(bert)
    return export(ServedVerifier(bert, adapter), sample_inputs(["好"]), OUTPUTS, repository)


def sample_inputs(texts: Sequence[str]) -> Tensors:
    """Texts in which the detector found nothing."""
    width = max(map(len, texts))
    characters = [[*map(ord, text.ljust(width, "\0"))] for text in texts]
    return {
        "characters": np.array(characters, np.int32),
        "suggestions": np.zeros((len(texts), width, EDITS_A_PLACE), np.int32),
        "chances": np.zeros((len(texts), width, EDITS_A_PLACE), np.float32),
        "lengths": np.array(list(map(len, texts))),
    }
