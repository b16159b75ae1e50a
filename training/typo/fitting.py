"""Train a detector on a stream of sentences with fresh errors."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from torch import Tensor
from torch.nn import functional

from wenliu.schemas.manifest import Segmenter
from wenliu.tensors.arrays import Tensors, bounds
from wenliu.tensors.batching import cut_evenly, pad
from wenliu.text import normalise, segment
from wenliu.training.loop import to_tensors
from wenliu.training.typo.alphabet import code_points
from wenliu.training.typo.corpus import Source
from wenliu.training.typo.detector import INPUTS, UNCALIBRATED, Detector, Reading
from wenliu.training.typo.injection import Kind, Typist

SEGMENTER = Segmenter(name="rjieba")
WINDOW = 128
BATCH_CHARACTERS = 3072
# The corpora were never proofread, so about this share of the errors in a batch are marked clean.
UNMARKED = 0.04
_CLAUSE = re.compile(r"[^,。!?;:]+[,。!?;:]*")
_NO_PAUSES = str.maketrans("", "", ",。!?;:、")


@dataclass(frozen=True)
class Sampling:
    source: Source
    characters: float  # how many of them to draw
    error_rate: float  # made-up errors a character; 0 leaves the sentences as they are


def draw(mix: Sequence[Sampling], typist: Typist, random: np.random.Generator) -> Source:
    """Sample sentences, and mistype them."""
    dice = Random(int(random.integers(1 << 62)))
    drawn = Source([], [])
    for sampling in mix:
        left = sampling.characters
        while left > 0:
            at = dice.randrange(len(sampling.source.sentences))
            sentence = sampling.source.sentences[at]
            if sampling.error_rate:
                text = _restyle(sentence.text, dice)
                errors = random.poisson(sampling.error_rate * (len(text) + 6))
                sentence = typist.mistype(text, errors, dice)
            left -= len(sentence.text)
            drawn.sentences.append(sentence)
            drawn.folds.append(sampling.source.folds[at])
    return drawn


def _restyle(text: str, dice: Random) -> str:
    """Now and then, write a sentence as chat does, or as Taiwan does."""
    if dice.random() < 0.25 and (clauses := _CLAUSE.findall(text)):
        first = dice.randrange(len(clauses))
        text = "".join(clauses[first : first + dice.randint(1, 2)])
    style = dice.random()
    if style < 0.08:
        text = text.translate(_NO_PAUSES)
    elif style < 0.3:
        text = text.rstrip(",。!?;:")
    return text.replace("着", "著") if dice.random() < 0.2 else text


def encode(source: Source, segmenter: Segmenter = SEGMENTER) -> Iterator[Tensors]:
    """Batches of like length: the detector's inputs, `kinds` and `intended` code points.

    A sentence of fold f sees table f + 1, and so fold -1 the full table.
    """
    text = normalise([sentence.text for sentence in source.sentences])
    firsts, ends = bounds(np.array([len(original) + 1 for original in text.originals]))
    kinds, intended = np.zeros(ends[-1], np.int64), np.zeros(ends[-1], np.int32)
    for first, sentence in zip(firsts.tolist(), source.sentences, strict=True):
        for mark in sentence.marks:
            kinds[first + mark.place] = mark.kind
            intended[first + mark.place] = code_points(mark.intended or "\0")[0]
    kept = np.repeat(firsts, text.ends - text.starts + 1) + text.offsets
    labels = {"kinds": kinds[kept], "intended": intended[kept]}
    columns = {**segment(text, segmenter).character_columns, **labels}

    windows = cut_evenly(text.starts, text.ends, WINDOW)
    tables = np.array(source.folds) + 1
    # Shuffled first, so that rows of one length come from all sources.
    order = np.random.default_rng(0).permutation(len(windows))
    order = order[np.argsort(windows.lengths[order], kind="stable")]
    numbers = np.cumsum(windows.lengths[order]) // BATCH_CHARACTERS
    for rows in np.split(order, np.flatnonzero(np.diff(numbers)) + 1):
        yield {**pad(columns, windows[rows]), "tables": tables[windows.owners[rows]]}


def loss(detector: Detector, batch: Tensors) -> Tensor:
    """The sum of four cross-entropies: kind, candidate by counts, and both stages of suggestion."""
    reading, kinds, intended = _read(detector, batch)
    judged = reading.near[2] >= detector.first_han
    likelihood = reading.logits.log_softmax(1).gather(1, kinds.unsqueeze(1)).squeeze(1)
    forgiven = (likelihood.exp() * (1 - UNMARKED) + UNMARKED).log()
    detection = -torch.where(kinds == 0, forgiven, likelihood)

    # The counts are also trained alone, to choose among no change and the candidates.
    hits = (reading.candidates == intended.unsqueeze(1)) & (kinds == Kind.WRONG).unsqueeze(1)
    choice = functional.pad(hits, (1, 0)).byte().argmax(1)
    counting = functional.cross_entropy(
        functional.pad(reading.gains, (1, 0)), choice, reduction="none"
    )

    places = torch.nonzero(intended >= detector.first_han).squeeze(1)
    everything, listed, logits = detector.suggest(reading, places, kinds[places] == Kind.MISSING)
    guessing = functional.cross_entropy(everything, intended[places], reduction="sum")
    ranking = -logits.log_softmax(1)[listed == intended[places].unsqueeze(1)].sum()
    total = ((detection + 0.3 * counting) * judged).sum() + 0.3 * guessing + 0.2 * ranking
    return total * 10 / BATCH_CHARACTERS


def average_precision(detector: Detector, batches: Sequence[Tensors]) -> float:
    """How well the characters with errors are ranked above the rest."""
    labels, odds = [], []
    for batch in batches:
        reading, kinds, _ = _read(detector, batch)
        labels.append(kinds > 0)
        odds.append(reading.logits[:, 1:].logsumexp(1))
    return float(average_precision_score(torch.cat(labels).cpu(), torch.cat(odds).cpu()))


@torch.no_grad()
def calibrate(detector: Detector, batches: Sequence[Tensors]) -> list[float]:
    """Weights that turn the detector's opinions into the log odds of these batches' errors."""
    labels, opinions = [], []
    for batch in batches:
        reading, kinds, _ = _read(detector, batch)
        # The plainly clean characters are nearly all, and would decide the fit.
        doubted = reading.logits[:, 1] >= reading.logits[:, 1].quantile(0.8)
        labels.append(kinds[doubted] == Kind.WRONG)
        opinions.append(detector.opinions(reading)[doubted])
    return _regress(opinions, labels)


@torch.no_grad()
def calibrate_gaps(detector: Detector, batches: Iterable[Tensors]) -> list[float]:
    """Likewise for missing characters. With no gap to learn from, the network speaks alone."""
    labels, opinions = [], []
    for batch in batches:
        reading, kinds, _ = _read(detector, batch)
        if (reading.logits[:, Kind.MISSING] > detector.faint_gap).any():
            places, said = detector.gap_opinions(reading)
            labels.append(kinds[places] == Kind.MISSING)
            opinions.append(said)
    if not labels or len(torch.cat(labels).unique()) < 2:
        return list(UNCALIBRATED[1])
    return _regress(opinions, labels)


def _regress(opinions: list[Tensor], labels: list[Tensor]) -> list[float]:
    regression = LogisticRegression(fit_intercept=False, max_iter=1000)
    return list(regression.fit(torch.cat(opinions).cpu(), torch.cat(labels).cpu()).coef_[0])


def _read(detector: Detector, batch: Tensors) -> tuple[Reading, Tensor, Tensor]:
    tensors = to_tensors(batch, detector)
    reading = detector(*(tensors[name] for name in INPUTS), tensors["tables"])
    intended = tensors["intended"].flatten().clamp(max=len(detector.id_of_code_point) - 1)
    return reading, tensors["kinds"].flatten(), detector.id_of_code_point[intended]
