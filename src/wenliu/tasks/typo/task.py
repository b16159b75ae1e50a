"""Find typos: where, of what kind, and what to write instead."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wenliu.engines import Engine, Model
from wenliu.files import read_terms
from wenliu.schemas.errors import WenliuError
from wenliu.schemas.manifest import CorrectorManifest, SecondStageManifest, TypoManifest
from wenliu.schemas.messages import Proofreading
from wenliu.settings import ModelSettings
from wenliu.tasks.kind import DECIMALS, Finding, Mention, Task
from wenliu.tasks.typo import exemptions
from wenliu.tasks.typo.corrections import Corrections, read_corrections
from wenliu.tasks.typo.edits import edits
from wenliu.tasks.typo.stages import Candidates, correct, detect, verify
from wenliu.tasks.typo.terms import Terms
from wenliu.tasks.typo.traditional import wrong_forms
from wenliu.tensors.arrays import Array
from wenliu.text import Segmented, normalise, segment

_CONTEXT = 8  # characters shown on each side of a typo


def find_verifier(models: Sequence[Model[Any]]) -> Model[Any]:
    for model in models:
        if isinstance(model.manifest, SecondStageManifest):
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
        own = (self._verifier or model).manifest.threshold
        self._least: float = own if self.threshold is None else self.threshold
        allowed = read_terms(settings.allow_list) if settings.allow_list else ()
        listed = read_corrections(settings.corrections) if settings.corrections else {}
        # What the user lists today overrules what the model was taught.
        overruled = {*allowed, *listed.values()}
        learnt = dict(pair for pair in model.manifest.corrections if pair[0] not in overruled)
        self._corrections = Corrections(learnt | listed)
        self._allowed = Terms([*allowed, *(right for right in listed.values() if len(right) > 1)])

    async def run(self, text: Segmented, rows: Array) -> list[Proofreading]:
        candidates, peaks = await self._find(text, rows)
        reach = self._allowed.reach(text.text)
        listed, corrected = self._corrections.find(text.text, rows, reach)
        if candidates := candidates + wrong_forms(text, rows):
            candidates = await self._mind_line_breaks(text, candidates)
            exempt = exemptions.inside(np.maximum(reach, corrected), candidates)
            candidates = candidates[~(exempt | exemptions.in_url(text.text, candidates))]

        # The likeliest place speaks for a text, so its probability does not grow with its length.
        np.maximum.at(peaks, candidates.owners, candidates.probabilities)
        peaks[[row for row, _ in listed]] = 1
        findings: dict[int, Proofreading] = {
            row: {"has_error": False, "probability": peak, "errors": []}
            for row, peak in zip(rows.tolist(), peaks[rows].round(DECIMALS).tolist(), strict=True)
        }
        found = [*listed, *edits(text.text, candidates[candidates.probabilities >= self._least])]
        for row, typo in sorted(found, key=lambda pair: (pair[1]["start"], pair[1]["end"])):
            findings[row]["has_error"] = True
            findings[row]["errors"].append(typo)
        return list(findings.values())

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
        manifest = self.model.manifest
        candidates, _ = await detect(self.engine, self.model, text, rows)
        if self._verifier:
            # It need only answer, as the user chose its language model.
            await self._find(text, rows)
        return bool((candidates.probabilities >= manifest.threshold).any()) == manifest.probe.answer

    async def _find(self, text: Segmented, rows: Array) -> tuple[Candidates, Array]:
        candidates, peaks = await detect(self.engine, self.model, text, rows)
        if not self._verifier:
            return candidates, peaks
        if isinstance(self._verifier.manifest, CorrectorManifest):
            return await correct(self.engine, self._verifier, text.text, rows, candidates)
        return await verify(self.engine, self._verifier, text.text, candidates), peaks

    async def _mind_line_breaks(self, text: Segmented, candidates: Candidates) -> Candidates:
        """A break may fall inside a word, so a place beside one must look wrong without it too."""
        beside = exemptions.beside_line_break(text.text, candidates)
        beside &= candidates.probabilities >= self._least
        if not beside.any():
            return candidates
        owners = np.unique(candidates.owners[beside])
        joined = normalise(exemptions.without_line_breaks(text.text, owners))
        again, _ = await self._find(segment(joined, text.segmenter), np.arange(len(owners)))
        confirmed = np.isin(
            candidates.owners << 32 | text.text.offsets[candidates.places],
            (owners[again.owners] << 32 | joined.offsets[again.places])[again.probabilities > 0.1],
        )
        return candidates[~beside | confirmed]
