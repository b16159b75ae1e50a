"""The two stages: a detector proposes places, and on request a verifier rescores them."""

from dataclasses import dataclass, fields, replace
from typing import get_args

import numpy as np

from wenliu.engines import Engine, Model, infer_windows
from wenliu.schemas.manifest import TypoManifest, VerifierManifest
from wenliu.schemas.messages import TypoKind
from wenliu.tasks.typo.windows import passages, sentences
from wenliu.tensors.arrays import Array, Tensors
from wenliu.tensors.batching import Windows, group_by_length, pad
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


async def detect(
    engine: Engine, model: Model[TypoManifest], text: Segmented, rows: Array
) -> tuple[Candidates, Array]:
    """The candidates in these rows; and for every text, its highest probability elsewhere."""
    spans = sentences(text.text)
    windows, judged = passages(spans[np.isin(spans.owners, rows)], model.manifest.window)
    peaks = np.zeros(len(text.text.starts))
    found = []
    for group, outputs in await infer_windows(engine, model, text.character_columns, windows):
        row_peaks, places, *scores = outputs
        np.maximum.at(peaks, windows.owners[group], row_peaks)
        found.append((group[places[:, 0]], places[:, 1], places[:, 2], *scores))
    if not found:
        return Candidates(*np.zeros((len(fields(Candidates)), 0), np.int64)), peaks

    sources, columns, kinds, *scores = map(np.concatenate, zip(*found, strict=True))
    windows, judged = windows[sources], judged[sources]
    places = windows.starts + columns
    ends = windows.starts + windows.lengths
    candidates = Candidates(windows.owners, places, windows.starts, ends, kinds, *scores)
    answerable = (places >= judged.starts) & (places < judged.starts + judged.lengths)
    movable = (text.text.scripts[places + 1] == Script.HAN) & (places + 1 < ends)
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
