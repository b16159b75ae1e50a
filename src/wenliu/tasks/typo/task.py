"""Find typos: where, of what kind, and what to write instead."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wenliu.engines import Engine, Model
from wenliu.files import read_terms
from wenliu.schemas.errors import WenliuError
from wenliu.schemas.manifest import TypoManifest, VerifierManifest
from wenliu.schemas.messages import Proofreading
from wenliu.settings import ModelSettings
from wenliu.tasks.kind import DECIMALS, Finding, Mention, Task
from wenliu.tasks.typo.edits import edits
from wenliu.tasks.typo.stages import KINDS, Candidates, detect, verify
from wenliu.tensors.arrays import Array, positions
from wenliu.text import Normalised, Segmented, normalise

_CONTEXT = 8  # characters shown on each side of a typo
# Han characters belong to a URL where they follow one of its separators.
_URL = re.compile(r"(?:https?://|www\.)(?:[!-~]|(?<=[/=#&._-])[\u3400-\u9fff]+)+", re.IGNORECASE)


@dataclass(frozen=True)
class TypoOptions:
    threshold: float | None = None
    allow_list: Sequence[str] = ()

    @cached_property
    def allowed(self) -> dict[int, frozenset[str]]:
        """The normalised terms, by length. So each matches in either script, spaced or not."""
        terms = set(normalise(self.allow_list).strings()) if self.allow_list else set()
        lengths = set(map(len, terms))
        return {n: frozenset(term for term in terms if len(term) == n) for n in lengths}


def find_verifier(models: Sequence[Model[Any]]) -> Model[VerifierManifest]:
    for model in models:
        if isinstance(model.manifest, VerifierManifest):
            return model
    raise WenliuError(
        "--verify-typos needs the second stage, which is not among the models. "
        "Run `wenliu export-verifier --model-repo DIR`, and serve that folder."
    )


class TypoTask(Task[TypoManifest]):
    answer_field = "has_error"
    evaluator = "wenliu.training.evaluation.typos:evaluate"
    trainer = "wenliu.training.custom.own_file:train_typo_detector"

    def __init__(
        self,
        engine: Engine,
        model: Model[TypoManifest],
        served: Sequence[Model[Any]],
        settings: ModelSettings,
    ) -> None:
        super().__init__(engine, model, served, settings)
        self._verifier = find_verifier(served) if settings.verify_typos else None
        allowed = read_terms(settings.allow_list) if settings.allow_list else ()
        self._options = TypoOptions(settings.typo_threshold, allowed)

    async def run(self, text: Segmented, rows: Array) -> list[Proofreading]:
        return await _find_typos(self.engine, self.model, self._verifier, text, rows, self._options)

    @staticmethod
    def blank() -> Proofreading:
        return {"has_error": None, "errors": [], "probability": None}

    @staticmethod
    def labels(finding: Finding) -> Sequence[str]:
        return ("error" if finding["has_error"] else "clean",)

    @staticmethod
    def mentions(finding: Finding, text: str) -> Sequence[Mention]:
        return [
            Mention(
                f"{typo['text'] or '∅'}→{next(iter(typo['suggestions']), '?') or '∅'}",
                text[max(typo["start"] - _CONTEXT, 0) : typo["end"] + _CONTEXT],
            )
            for typo in finding["errors"]
        ]

    @staticmethod
    def columns(name: str, finding: Finding, text: str) -> dict[str, object]:
        characters = list(text)
        for typo in reversed(finding["errors"]):
            characters[typo["start"] : typo["end"]] = typo["suggestions"][:1] or typo["text"]
        changes = " ".join(mention.subject for mention in TypoTask.mentions(finding, text))
        return {f"{name}_changes": changes, "corrected": "".join(characters)}

    async def passes_probe(self, text: Segmented, rows: Array) -> bool:
        # A verifier need only answer, as the user chose its language model.
        options = TypoOptions(threshold=0 if self._verifier else None)
        (finding,) = await _find_typos(self.engine, self.model, self._verifier, text, rows, options)
        return finding["has_error"] == self.model.manifest.probe.answer


async def _find_typos(
    engine: Engine,
    model: Model[TypoManifest],
    verifier: Model[VerifierManifest] | None,
    text: Segmented,
    rows: Array,
    options: TypoOptions,
) -> list[Proofreading]:
    candidates, peaks = await detect(engine, model, text, rows)
    candidates = candidates[~_in_url(text.text, candidates)]
    if options.allow_list:
        candidates = candidates[~await asyncio.to_thread(_allowed, text.text, candidates, options)]
    if verifier:
        candidates = await verify(engine, verifier, text.text, candidates)

    # The likeliest place speaks for a text, so its probability does not grow with its length.
    np.maximum.at(peaks, candidates.owners, candidates.probabilities)
    findings: dict[int, Proofreading] = {
        row: {"has_error": False, "probability": peak, "errors": []}
        for row, peak in zip(rows.tolist(), peaks[rows].round(DECIMALS).tolist(), strict=True)
    }
    threshold = options.threshold
    if threshold is None:
        threshold = (verifier or model).manifest.threshold
    for row, typo in edits(text.text, candidates[candidates.probabilities >= threshold]):
        findings[row]["has_error"] = True
        findings[row]["errors"].append(typo)
    return list(findings.values())


def _in_url(text: Normalised, candidates: Candidates) -> Array:
    spans = [
        text.starts[owner] + np.searchsorted(offsets, url.span())
        for owner in set(candidates.owners.tolist())
        for url in _URL.finditer(text.originals[owner])
        for offsets in [text.offsets[text.starts[owner] : text.ends[owner]]]
    ]
    starts, ends = np.array(spans, np.int64).reshape(-1, 2).T
    return np.isin(candidates.places, np.repeat(starts, ends - starts) + positions(ends - starts))


def _allowed(text: Normalised, candidates: Candidates, options: TypoOptions) -> Array:
    """Whether each candidate's edit would change an allowed term."""
    joined = text.joined()
    # The term may start as late as: the second of a swap, and the character before a gap.
    latest = candidates.places + (candidates.kinds == KINDS.index("swapped"))
    latest -= candidates.kinds == KINDS.index("missing")
    return np.array(
        [
            any(
                joined[start : start + length] in terms
                for length, terms in options.allowed.items()
                for start in range(max(place - length + 1, 0), last + 1)
            )
            for place, last in zip(candidates.places.tolist(), latest.tolist(), strict=True)
        ],
        bool,
    )
