"""The fast stage: the paper's network on characters, fed with what n-gram counts say of them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from wenliu.schemas.manifest import TypoManifest
from wenliu.text import TAGS
from wenliu.training.export import Served
from wenliu.training.networks.typo import ConvolutionalRecurrent, TypoSettings
from wenliu.training.typo.alphabet import FIRST_HAN, Alphabet, code_points
from wenliu.training.typo.evidence import IMPOSSIBLE, REPAIRS, SURROUNDINGS, Evidence, neighbours
from wenliu.training.typo.injection import Kind

RIVALS = 3  # the best candidates by counts, which the network then weighs by meaning
GUESSES = 16  # suggestions from the whole alphabet, besides the candidates
FAINT_GAP = -3.5  # below these log odds, a gap is not worth trying every character in
SUGGESTIONS = 12
FLOOR = 0.05
UNCALIBRATED = ((1, 0, 0, 0), (1, 0, 0, 0, 0, 0, 0, 0, 0))
INPUTS = ("characters", "tags", "boundaries", "lengths")
OUTPUTS = ("peaks", "places", "probabilities", "suggestions", "confidences")


class Reading(NamedTuple):
    """A batch's N = rows x width places, flat."""

    logits: Tensor  # [N, 5] clean, then each `Kind`
    states: Tensor  # [N, state]
    near: list[Tensor]  # 6 x [N]
    tables: Tensor  # [N]
    candidates: Tensor  # [N, K]
    gains: Tensor  # [N, K]


class Detector(nn.Module):
    id_of_code_point: Tensor
    code_point_of_id: Tensor
    sound_of_id: Tensor

    def __init__(self, alphabet: Alphabet, evidence: Evidence, settings: TypoSettings) -> None:
        super().__init__()
        self.evidence = evidence
        self.first_han, self.impossible = FIRST_HAN, IMPOSSIBLE
        self.rivals, self.guesses = RIVALS, GUESSES
        self.missing, self.faint_gap = int(Kind.MISSING), FAINT_GAP
        self.register_buffer("id_of_code_point", torch.tensor(alphabet.id_of_code_point).long())
        self.register_buffer("code_point_of_id", torch.tensor(code_points(alphabet.characters)))
        self.register_buffer("sound_of_id", torch.tensor(alphabet.sounds))

        width = settings.embedding
        self.characters = nn.Embedding(len(alphabet), width)
        self.sounds = nn.Embedding(int(alphabet.sounds.max()) + 1, width)
        self.words = nn.Embedding(len(TAGS) * 5, width)  # a tag and a place in the word
        for table, scale in ((self.characters, 0.3), (self.sounds, 0.1), (self.words, 0.1)):
            nn.init.normal_(table.weight, std=scale)
        clues = SURROUNDINGS + REPAIRS + 2 * RIVALS
        self.read_clues = nn.Linear(clues + width, width)
        self.encoder = ConvolutionalRecurrent(settings)
        self.state = nn.Linear(self.encoder.outputs + width, width)
        self.kinds = nn.Linear(width, len(Kind))
        nn.init.constant_(self.kinds.bias, -6)
        self.trust = nn.Linear(width, 2)
        for parameter in self.trust.parameters():
            nn.init.zeros_(parameter)
        self.replacement = nn.Linear(width, width)
        self.insertion = nn.Linear(width, width)
        self.rank = nn.Sequential(nn.Linear(10, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(
        self, characters: Tensor, tags: Tensor, boundaries: Tensor, lengths: Tensor, tables: Tensor
    ) -> Reading:
        """`tables` [rows] says which n-gram table each row sees."""
        rows, width = characters.shape
        ids = self.id_of_code_point[characters.clamp(0, self.id_of_code_point.size(0) - 1)]
        near = neighbours(ids)
        typed = near[2]
        tables = tables.repeat_interleave(width)
        counts, candidates, gains = self.evidence(near, tables)
        best, chosen = gains.topk(self.rivals)
        rivals = self.characters(candidates.gather(1, chosen))
        own = self.characters(typed)

        doubt = torch.sigmoid(best / 2 + 1)
        clues = [counts, best.clamp(min=-12) / 4 + 1.5, doubt, rivals[:, 0] * doubt[:, :1]]
        steps = own + self.sounds(self.sound_of_id[typed]) + self.read_clues(torch.cat(clues, 1))
        steps = steps + self.words((tags.long() * 5 + boundaries).flatten())
        encoded = self.encoder(steps.view(rows, width, -1), lengths).flatten(0, 1)
        states = self.state(torch.cat([encoded, steps], dim=1)).relu_()

        # Wrong, if one of the rivals is better by counts and meaning, or for some other reason.
        meaning = ((rivals - own.unsqueeze(1)) * self.replacement(states).unsqueeze(1)).sum(2)
        # Counts mislead among names and rare terms, so the network says how far to trust them.
        kinds, trust = self.kinds(states), self.trust(states)
        best = best * (2 * torch.sigmoid(trust[:, :1] / 2)) + 2 * trust[:, 1:]
        wrong = torch.cat([kinds[:, :1], best + meaning / 2], dim=1).logsumexp(1, keepdim=True)
        errors = torch.cat([wrong, kinds[:, 1:]], dim=1)
        # Only the alphabet's Han characters are judged. Rarer ones are nearly always in names.
        errors = errors.masked_fill((typed < self.first_han).unsqueeze(1), self.impossible)
        return Reading(functional.pad(errors, (1, 0)), states, near, tables, candidates, gains)

    def opinions(self, reading: Reading) -> Tensor:
        """[N, 4] on a wrong character: the log odds of the network and of the counts alone, the
        frequency of the best rival, and 1. Real errors follow a blend better than either odds.
        """
        rival = reading.candidates.gather(1, reading.gains.argmax(1, keepdim=True)).squeeze(1)
        network, counts = reading.logits[:, 1], reading.gains.logsumexp(1).clamp(min=-10)
        frequency = self.evidence.frequency[rival]
        return torch.stack([network, counts, frequency, torch.ones_like(counts)], dim=1)

    def gap_opinions(self, reading: Reading) -> tuple[Tensor, Tensor]:
        """The M places that may follow a gap, and [M, 9] on each: the network's log odds, the
        counts of the best filling, those of the two characters as they stand, and 1.
        """
        places = torch.nonzero(reading.logits[:, self.missing] > self.faint_gap).squeeze(1)
        _, best = self._fillings(reading, places)
        far_left, left, typed, right, far_right, _ = [ids[places] for ids in reading.near]
        context = [far_left, left, right, far_right]
        own = self.evidence.ngrams(context, typed.unsqueeze(1), reading.tables[places]).squeeze(2)
        odds = reading.logits[places, self.missing].unsqueeze(0)
        opinions = [odds, best, own[1:2], torch.maximum(own[3:4], own[4:]), torch.ones_like(odds)]
        return places, torch.cat(opinions).t()

    def _fillings(self, reading: Reading, places: Tensor) -> tuple[Tensor, Tensor]:
        """How well each character fits before these places [M, V]; the best one's counts [5, M]."""
        alphabet = torch.arange(self.sound_of_id.size(0), device=places.device)
        fits: list[Tensor] = []
        best: list[Tensor] = []
        for some in places.split(16):  # to stay in the cache
            context = [ids[some] for ids in reading.near[:4]]
            ids = alphabet.expand(some.size(0), -1)
            counts = self.evidence.ngrams(context, ids, reading.tables[some])
            # The trigram that spans the gap matters most.
            fit = counts[0] + counts[1] + counts[2] + 3 * counts[3] + counts[4]
            fit = (fit - 4 * self.evidence.frequency).masked_fill(ids < self.first_han, 0)
            fits.append(fit)
            best.append(counts[:, alphabet[: some.size(0)], fit.argmax(1)])
        return torch.cat(fits), torch.cat(best, dim=1)

    def suggest(
        self, reading: Reading, places: Tensor, missing: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """What to write at these M places, or before them where `missing`.

        Returns logits over the alphabet [M, V], and a short list [M, S] with its better logits.
        """
        far_left, left, typed, right, far_right, _ = [ids[places] for ids in reading.near]
        gap = missing.unsqueeze(1)
        states = reading.states[places]
        query = torch.where(gap, self.insertion(states), self.replacement(states))
        everything = query @ self.characters.weight.t() + 2 * self.evidence.frequency

        candidates = reading.candidates[places].long().masked_fill(gap, 0)
        spent = torch.cat([candidates, typed.unsqueeze(1).masked_fill(gap, 0)], dim=1)
        after = [torch.where(missing, typed, right), torch.where(missing, right, far_right)]
        context, tables = [far_left, left, after[0], after[1]], reading.tables[places]
        fresh = everything.detach().scatter(1, spent, -1e4)
        if not self.training and bool(missing.any()):
            # A gap has no candidates, so the counts of every character help to fill it.
            fresh[missing] = fresh[missing] / 4 + self._fillings(reading, places[missing])[0]
        guesses = fresh[:, self.first_han :].topk(self.guesses)[1] + self.first_han
        listed = torch.cat([candidates, guesses], dim=1)

        slips = functional.pad(self.evidence.slips[typed], (0, self.guesses), value=-3.0)
        slips = slips.masked_fill(gap, -3.0)
        described = self.evidence.describe(context, listed, slips, tables)
        meaning = everything.log_softmax(1).gather(1, listed)
        gains = functional.pad(reading.gains[places].detach(), (0, self.guesses), value=-12.0)
        gains = gains.clamp(min=-12).masked_fill(gap, -12.0)
        extra = torch.stack([meaning / 4 + 2, gains / 4 + 2, gap.expand_as(gains).float()], dim=2)
        logits = meaning / 2 + 4 * self.rank(torch.cat([described, extra], dim=2)).squeeze(2)
        return everything, listed, logits.masked_fill(listed == 0, -1e4)


class ServedDetector(Served):
    """Returns each row's highest probability below `FLOOR`, and the M places that reach it.

    A place is its row, column and kind. It has a probability, and code points to write there, best
    first, with their log probabilities. `calibration` weighs `opinions` and `gap_opinions`.
    """

    def __init__(
        self,
        manifest: TypoManifest,
        detector: Detector,
        calibration: Sequence[Sequence[float]] = UNCALIBRATED,
    ) -> None:
        super().__init__(manifest)
        self.detector = detector
        self.calibration, self.floor = [list(map(float, row)) for row in calibration], FLOOR
        self.suggestions = SUGGESTIONS
        self.missing = int(Kind.MISSING) - 1

    def forward(
        self, characters: Tensor, tags: Tensor, boundaries: Tensor, lengths: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
        width = characters.size(1)
        reading = self.detector(characters, tags, boundaries, lengths, torch.zeros_like(lengths))
        of_wrong, of_gaps = [torch.tensor(row, device=lengths.device) for row in self.calibration]
        # Training ended with errors about twice as dense as natives make them.
        errors = reading.logits[:, 1:] - math.log(2)
        errors[:, 0] = (self.detector.opinions(reading) * of_wrong).sum(1)
        if bool((reading.logits[:, self.detector.missing] > self.detector.faint_gap).any()):
            gaps, opinions = self.detector.gap_opinions(reading)
            errors[gaps, self.missing] = (opinions * of_gaps).sum(1)
        probabilities = errors.logsumexp(1).sigmoid() * (reading.near[2] >= self.detector.first_han)
        suspect = probabilities >= self.floor
        places = torch.nonzero(suspect).squeeze(1)
        kinds = errors[places].argmax(1)
        _, listed, logits = self.detector.suggest(reading, places, kinds == self.missing)
        confidences, best = logits.log_softmax(1).topk(self.suggestions)
        return (
            self.manifest,
            probabilities.masked_fill(suspect, 0).view(-1, width).amax(1),
            torch.stack([places // width, places % width, kinds], dim=1),
            probabilities[places],
            self.detector.code_point_of_id[listed.gather(1, best)],
            confidences,
        )
