"""The two stages: a detector proposes places, and on request BERT has its say."""

from dataclasses import dataclass, fields, replace
from typing import get_args

import numpy as np

from wenliu.engines import Engine, Model, infer_windows
from wenliu.schemas.manifest import CorrectorManifest, TypoManifest, VerifierManifest
from wenliu.schemas.messages import TypoKind
from wenliu.tasks.typo.windows import passages, sentences
from wenliu.tensors.arrays import Array, Tensors, among
from wenliu.tensors.batching import TOKEN_BUDGET, Windows, group_by_length, pad
from wenliu.text import Normalised, Script, Segmented

KINDS: tuple[TypoKind, ...] = get_args(TypoKind)
# BERT is a hundred times dearer a token, so its calls are kept short enough not to time out.
VERIFIER_BUDGET = 1024


@dataclass(frozen=True)
class Candidates:
    """Suspect places in a normalised batch, a column for each of their properties."""

    owners: Array  # the text
    places: Array
    starts: Array  # the window that the detector read
    ends: Array
    kinds: Array  # into `KINDS`
    probabilities: Array
    suggestions: Array  # [candidates, choices] code points, best first
    confidences: Array  # [candidates, choices] their log probabilities

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: Array) -> "Candidates":
        return Candidates(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __add__(self, other: "Candidates") -> "Candidates":
        if not (self and other):
            return self or other
        *flat, suggestions, confidences = zip(
            vars(self).values(), vars(other).values(), strict=True
        )
        choices = min(each.shape[1] for each in suggestions)
        wide = ([each[:, :choices] for each in pair] for pair in (suggestions, confidences))
        return Candidates(*map(np.concatenate, (*flat, *wide)))


NO_CANDIDATES = Candidates(*np.zeros((len(fields(Candidates)), 0), np.int64))


async def detect(
    engine: Engine, model: Model[TypoManifest], text: Segmented, rows: Array
) -> tuple[Candidates, Array]:
    """The candidates in these rows; and for every text, its highest probability elsewhere."""
    return await _read(engine, model, text.text, rows, text.character_columns, TOKEN_BUDGET)


async def correct(
    engine: Engine,
    model: Model[CorrectorManifest],
    text: Normalised,
    rows: Array,
    detected: Candidates,
) -> tuple[Candidates, Array]:
    """As `detect`. The corrector judges wrong characters, and the other kinds stay as they are."""
    columns = corrector_columns(text, detected, model.manifest.choices)
    corrected, peaks = await _read(engine, model, text, rows, columns, VERIFIER_BUDGET)
    return corrected + detected[detected.kinds != KINDS.index("wrong")], peaks


def corrector_columns(text: Normalised, detected: Candidates, choices: int) -> Tensors:
    """Each character, with what the detector would write there and how probably."""
    suggestions = np.zeros((len(text.characters), choices), np.int32)
    chances = np.zeros(suggestions.shape, np.float32)
    if wrong := detected[detected.kinds == KINDS.index("wrong")]:
        suggestions[wrong.places] = wrong.suggestions[:, :choices]
        shares = np.exp(wrong.confidences[:, :choices])
        chances[wrong.places] = shares * wrong.probabilities[:, None]
    return {"characters": text.characters, "suggestions": suggestions, "chances": chances}


async def _read(
    engine: Engine,
    model: Model[TypoManifest | CorrectorManifest],
    text: Normalised,
    rows: Array,
    inputs: Tensors,
    budget: int,
) -> tuple[Candidates, Array]:
    spans = sentences(text)
    windows, judged = passages(spans[among(spans.owners, rows)], model.manifest.window)
    peaks = np.zeros(len(text.starts))
    found = []
    for group, outputs in await infer_windows(engine, model, inputs, windows, budget):
        row_peaks, places, *scores = outputs
        np.maximum.at(peaks, windows.owners[group], row_peaks)
        if len(places):
            found.append((group[places[:, 0]], places[:, 1], places[:, 2], *scores))
    if not found:
        return NO_CANDIDATES, peaks

    sources, columns, kinds, *scores = map(np.concatenate, zip(*found, strict=True))
    windows, judged = windows[sources], judged[sources]
    places = windows.starts + columns
    ends = windows.starts + windows.lengths
    candidates = Candidates(windows.owners, places, windows.starts, ends, kinds, *scores)
    answerable = (places >= judged.starts) & (places < judged.starts + judged.lengths)
    movable = (text.scripts[places + 1] == Script.HAN) & (places + 1 < ends)
    return candidates[answerable & (movable | (kinds != KINDS.index("swapped")))], peaks


async def verify(
    engine: Engine, model: Model[VerifierManifest], text: Normalised, candidates: Candidates
) -> Candidates:
    """The same candidates, with the verifier's probabilities and order of suggestions."""
    scores = {
        name: getattr(candidates, name).copy()
        for name in ("probabilities", "suggestions", "confidences")
    }
    # One call at a time, so that a long document leaves Triton free between its calls.
    for group, inputs in verifier_batches(model.manifest, text, candidates):
        for column, output in zip(scores.values(), await engine.infer(model, inputs), strict=True):
            column[group] = output
    return replace(candidates, **scores)


def verifier_batches(
    manifest: VerifierManifest, text: Normalised, candidates: Candidates
) -> list[tuple[Array, Tensors]]:
    """Indices into `candidates` and the inputs for them: a row each, if likely enough."""
    starts = np.maximum(candidates.places - manifest.context, candidates.starts)
    ends = np.minimum(candidates.places + manifest.context + 1, candidates.ends)
    windows = Windows(candidates.owners, starts, ends - starts)
    columns = {
        "columns": candidates.places - starts,
        "kinds": candidates.kinds,
        "probabilities": candidates.probabilities,
        "suggestions": candidates.suggestions,
        "confidences": candidates.confidences,
    }
    likely = np.flatnonzero(candidates.probabilities >= manifest.floor)
    groups = (likely[rows] for rows in group_by_length(windows.lengths[likely], VERIFIER_BUDGET))
    return [
        (
            group,
            pad({"characters": text.characters}, windows[group])
            | {name: column[group] for name, column in columns.items()},
        )
        for group in groups
    ]
