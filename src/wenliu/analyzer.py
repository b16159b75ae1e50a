"""Requests to results. The stream, the command line, the Python API and evaluation all use this."""

import asyncio
import copy
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from wenliu.arrays import Array
from wenliu.concurrency import all_or_first_error
from wenliu.engines import Engine, Model
from wenliu.schemas.errors import BadMessage, InferenceFailed, Unavailable, WenliuError
from wenliu.schemas.manifest import Segmenter, TaskManifest, TypoManifest
from wenliu.schemas.messages import Classification, Proofreading, Request, Result, Skip
from wenliu.tasks.classify import classify
from wenliu.tasks.typo import TypoOptions, find_typos, find_verifier
from wenliu.text import Segmented, detect_languages, normalise, segment

Outcome = list[Result] | BadMessage
Stopwatch = Callable[[str], AbstractContextManager[object]]
_FIRST_TASKS = ("question", "sentiment", "typo")


@dataclass(frozen=True)
class _Job:
    """One model's share of a batch."""

    model: Model[Any]
    text: Segmented
    rows: Array  # into `text`
    requests: list[int]  # into the batch


class Analyzer:
    """Answers with the models that an engine served when it was opened."""

    def __init__(
        self,
        engine: Engine,
        models: Sequence[Model[Any]],
        tasks: Sequence[str] = (),
        typos: TypoOptions | None = None,
        stopwatch: Stopwatch = nullcontext,
    ) -> None:
        self._engine = engine
        self.models = tuple(models)
        self._typos = typos or TypoOptions()
        self._verifier = find_verifier(models) if self._typos.verify else None
        self._stopwatch = stopwatch
        models = [model for model in models if isinstance(model.manifest, TaskManifest)]
        served = {model.manifest.task for model in models}
        if missing := set(tasks) - served:
            raise WenliuError(
                f"No model serves {min(missing)}. There are {_names(sorted(served))}."
            )
        in_order = [task for task in (*_FIRST_TASKS, *sorted(served)) if task in served]
        self.tasks = tuple(dict.fromkeys(tasks or in_order))
        self._models = {(m.manifest.task, m.manifest.lang): m for m in models}
        self._typo_tasks = {m.manifest.task for m in models if isinstance(m.manifest, TypoManifest)}

    @property
    def models_in_use(self) -> set[str]:
        return {model.name for (task, _), model in self._models.items() if task in self.tasks}

    def narrowed(self, tasks: Sequence[str]) -> "Analyzer":
        narrowed = copy.copy(self)
        narrowed.tasks = tuple(task for task in self.tasks if task in tasks)
        return narrowed

    async def analyze(self, requests: Sequence[Request]) -> list[Outcome]:
        """For each request, a result for each of its tasks, or why it cannot have them.

        A request on which a model raises is found by halving the batch. A model that fails its
        known answer too is no request's fault, and raises `Unavailable`.
        """
        try:
            return await self._analyze_together(requests)
        except InferenceFailed:
            await self.probe()
        if len(requests) > 1:
            half = len(requests) // 2
            return await self.analyze(requests[:half]) + await self.analyze(requests[half:])
        try:  # once more, as the failure may have been a passing one
            return await self._analyze_together(requests)
        except InferenceFailed as error:
            await self.probe()
            return [BadMessage("inference_failed", f"Inference fails on this text. {error}")]

    async def probe(self) -> None:
        """Raise `Unavailable` unless every model gives its known answer."""
        models = [model for (task, _), model in self._models.items() if task in self.tasks]
        requests = [
            Request(text=m.manifest.probe.text, tasks=[m.manifest.task], lang=m.manifest.lang)
            for m in models
        ]
        # The known answers hold at the models' own thresholds, with no allow-list.
        # A verifier need only answer, as the user chose its language model.
        typos = TypoOptions(threshold=0, verify=True) if self._verifier else None
        plain = Analyzer(self._engine, self.models, self.tasks, typos)
        try:
            outcomes = await plain._analyze_together(requests)
        except InferenceFailed as error:
            raise Unavailable(f"A model fails even on its probe. {error}") from None
        for model, (result,) in zip(models, cast(list[list[Result]], outcomes), strict=True):
            if result.get("label", result.get("has_error")) != model.manifest.probe.answer:
                raise Unavailable(f"Model {model.name} gives the wrong answer to its probe.")

    async def _analyze_together(self, requests: Sequence[Request]) -> list[Outcome]:
        if not requests:
            return []
        with self._stopwatch("segment"):
            outcomes, jobs = await asyncio.to_thread(self._plan, requests)
        with self._stopwatch("infer"):
            answers = await all_or_first_error(self._run(job) for job in jobs)
        for job, findings in zip(jobs, answers, strict=True):
            task = job.model.manifest.task
            envelope = _envelope(task, job.model.manifest.lang, job.model)
            for index, finding in zip(job.requests, findings, strict=True):
                outcomes[index][task] = {**envelope, **finding}  # type: ignore[index]
        return [_address(*pair) for pair in zip(requests, outcomes, strict=True)]

    def _plan(
        self, requests: Sequence[Request]
    ) -> tuple[list[dict[str, Any] | BadMessage], list[_Job]]:
        """Route each request, and segment each text once for all the models that cut it alike."""
        text = normalise([request.text for request in requests])
        alike: defaultdict[tuple[str, tuple[str, ...]], list[int]] = defaultdict(list)
        for index, (request, lang) in enumerate(zip(requests, detect_languages(text), strict=True)):
            tasks = tuple(request.tasks) if request.tasks else self.tasks
            alike[lang if lang == "empty" else request.lang or lang, tasks].append(index)

        outcomes: list[Any] = [None] * len(requests)
        shares: defaultdict[Segmenter, defaultdict[tuple[str, str], list[int]]]
        shares = defaultdict(lambda: defaultdict(list))
        for (language, tasks), indices in alike.items():
            slots: dict[str, Any] = dict.fromkeys(tasks)
            if unknown := [task for task in slots if task not in self.tasks]:
                detail = f"Unknown task {unknown[0][:80]!r}. The tasks are {_names(self.tasks)}."
                for index in indices:
                    outcomes[index] = BadMessage("unknown_task", detail)
                continue
            for task in slots:
                if model := self._models.get((task, language)):
                    shares[model.manifest.segmenter][task, language] += indices
            for index in indices:
                outcomes[index] = slots.copy()
            for task in slots:
                if (task, language) not in self._models:
                    for index in indices:
                        outcomes[index][task] = self._skipped(task, language)

        jobs = []
        for segmenter, share in shares.items():
            wanted = np.unique(np.concatenate(list(share.values())))
            segmented = segment(text.select(wanted), segmenter)
            jobs += [
                _Job(self._models[key], segmented, np.searchsorted(wanted, indices), indices)
                for key, indices in share.items()
            ]
        return outcomes, jobs

    async def _run(self, job: _Job) -> Sequence[Classification | Proofreading]:
        if isinstance(job.model.manifest, TypoManifest):
            return await find_typos(
                self._engine, job.model, self._verifier, job.text, job.rows, self._typos
            )
        return await classify(self._engine, job.model, job.text, job.rows)

    def _skipped(self, task: str, language: str) -> dict[str, Any]:
        reason: Skip = "empty" if language == "empty" else "unsupported_language"
        blank: dict[str, Any]
        blank = {"has_error": None, "errors": []} if task in self._typo_tasks else {"label": None}
        envelope = _envelope(task, language if language in ("zh", "en") else None, None)
        return {**envelope, **blank, "probability": None, "skipped": reason}


def _envelope(task: str, lang: str | None, model: Model[Any] | None) -> dict[str, Any]:
    name, version = (model.name, model.version) if model else (None, None)
    return {"id": None, "task": task, "lang": lang, "model": name, "model_version": version}


def _address(request: Request, outcome: dict[str, Any] | BadMessage) -> Outcome:
    if isinstance(outcome, BadMessage):
        return outcome
    results = list(outcome.values())
    for result in results:
        result["id"] = request.id
        if request.meta is not None:
            result["meta"] = request.meta
    return results


def _names(tasks: Sequence[str]) -> str:
    return ", ".join(tasks)
