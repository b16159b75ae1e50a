"""Requests to results. The stream, the command line, the Python API and evaluation all use this."""

import asyncio
import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, NamedTuple, cast

import msgspec
import numpy as np
from more_itertools import map_reduce

from wenliu.engines import Engine, Model
from wenliu.runtime.concurrency import all_or_first_error
from wenliu.schemas.errors import BadMessage, InferenceFailed, Unavailable, WenliuError
from wenliu.schemas.manifest import Segmenter, TaskManifest
from wenliu.schemas.messages import AnyRequest, Result
from wenliu.settings import ModelSettings
from wenliu.tasks import KINDS, Finding, Task
from wenliu.tensors.arrays import Array
from wenliu.text import Normalised, Segmented, detect_languages, normalise, segment

Outcome = list[Result] | BadMessage
Stopwatch = Callable[[str], AbstractContextManager[object]]
_FIRST_TASKS = ("question", "sentiment", "typo")
_BRIEF_CHARACTERS = 2000  # segmented in less time than handing them to a thread is worth


class _Route(NamedTuple):
    """What a group of requests has in common. The language may be `empty` or `other`."""

    language: str
    tasks: tuple[str, ...]


_Routes = Mapping[_Route, list[int]]  # to indices into the batch


class _Job(NamedTuple):
    """One model's part of a batch."""

    task: Task[Any]
    share: list[int]  # into the batch's distinct texts
    text: Segmented
    rows: Array  # into `text`


class _Findings:
    """One model's, by the index of the text."""

    def __init__(self, rows: Sequence[int], found: Sequence[Finding]) -> None:
        self._found = dict(zip(rows, found, strict=True))
        self._untaken = dict(self._found)

    def take(self, rows: Sequence[int]) -> list[Finding]:
        """A repeat gets a deep copy, so that changing one result changes no other."""
        untaken, clone = self._untaken, msgspec.to_builtins
        return [untaken.pop(row) if row in untaken else clone(self._found[row]) for row in rows]


class Analyzer:
    """Answers with the models that an engine served when it was opened."""

    def __init__(
        self,
        engine: Engine,
        models: Sequence[Model[Any]],
        settings: ModelSettings | None = None,
        stopwatch: Stopwatch = nullcontext,
    ) -> None:
        settings = settings or ModelSettings.model_construct()
        self.models, self._stopwatch = _without_backups(models), stopwatch
        chosen = {
            (model.manifest.task, str(model.manifest.lang)): model
            for model in self.models
            if isinstance(model.manifest, TaskManifest)
        }
        self._kinds = {name: KINDS[model.manifest.kind] for (name, _), model in chosen.items()}
        if missing := set(settings.task) - set(self._kinds):
            served = ", ".join(sorted(self._kinds))
            raise WenliuError(f"No model serves {min(missing)}. There are {served}.")
        in_order = [name for name in (*_FIRST_TASKS, *sorted(self._kinds)) if name in self._kinds]
        self.every_task = tuple(dict.fromkeys(settings.task or in_order))
        """What a request may name."""
        self.tasks = tuple(n for n in self.every_task if settings.task or self._kinds[n].by_default)
        """What a request gets unless it names its own."""
        self._tasks = {
            (name, language): KINDS[model.manifest.kind](engine, model, self.models, settings)
            for (name, language), model in chosen.items()
            if name in self.every_task
        }

    @property
    def models_in_use(self) -> set[str]:
        return {task.model.name for task in self._in_use()}

    def narrowed(self, tasks: Sequence[str], named: Sequence[str] = ()) -> "Analyzer":
        """The same analyzer, which runs `named` on request, and knows no task beyond the two."""
        narrowed = copy.copy(self)
        narrowed.tasks = tuple(task for task in self.tasks if task in tasks)
        narrowed.every_task = tuple(t for t in self.every_task if t in narrowed.tasks or t in named)
        return narrowed

    async def analyze(self, requests: Sequence[AnyRequest]) -> list[Outcome]:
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
        try:
            await all_or_first_error(task.probe() for task in self._in_use())
        except InferenceFailed as error:
            raise Unavailable(f"A model fails even on its probe. {error}") from None

    def _in_use(self) -> list[Task[Any]]:
        return [task for (name, _), task in self._tasks.items() if name in self.tasks]

    async def _analyze_together(self, requests: Sequence[AnyRequest]) -> list[Outcome]:
        if not requests:
            return []
        # A text that is repeated, as short replies are in chat, is read once.
        texts: dict[str, int] = {}
        rows = [texts.setdefault(request.text, len(texts)) for request in requests]
        plan = partial(self._plan, requests, list(texts), rows)
        with self._stopwatch("segment"):
            brief = sum(map(len, texts)) <= _BRIEF_CHARACTERS
            routes, jobs = plan() if brief else await asyncio.to_thread(plan)
        with self._stopwatch("infer"):
            found = await all_or_first_error(job.task.run(job.text, job.rows) for job in jobs)
        findings = {
            job.task: _Findings(job.share, each) for job, each in zip(jobs, found, strict=True)
        }
        outcomes: dict[int, Outcome] = {}
        for route, indices in routes.items():
            own = [requests[index] for index in indices], [rows[index] for index in indices]
            outcomes.update(zip(indices, self._answer(route, *own, findings), strict=True))
        return [outcomes[index] for index in range(len(requests))]

    def _plan(
        self, requests: Sequence[AnyRequest], texts: Sequence[str], rows: Sequence[int]
    ) -> tuple[_Routes, list[_Job]]:
        """`rows` has the index of each request's text."""
        text = normalise(texts)
        routes = self._route(requests, map(detect_languages(text).__getitem__, rows))
        return routes, _segment(text, self._share_out(routes, rows))

    def _route(self, requests: Sequence[AnyRequest], languages: Iterable[str]) -> _Routes:
        routes = defaultdict(list)
        for index, (request, detected) in enumerate(zip(requests, languages, strict=True)):
            language = detected if detected == "empty" else request.lang or detected
            routes[language, request.tasks and tuple(request.tasks)].append(index)
        merged: defaultdict[_Route, list[int]] = defaultdict(list)
        for (language, tasks), indices in routes.items():
            merged[_Route(language, tuple(dict.fromkeys(tasks or self.tasks)))] += indices
        return merged

    def _share_out(self, routes: _Routes, rows: Sequence[int]) -> Mapping[Task[Any], list[int]]:
        """The texts that each model has to read, in order."""
        shares: defaultdict[Task[Any], set[int]] = defaultdict(set)
        for route, indices in routes.items():
            wanted = {rows[index] for index in indices}
            for name in () if self._refusal(route) else route.tasks:
                if task := self._tasks.get((name, route.language)):
                    shares[task] |= wanted
        return {task: sorted(share) for task, share in shares.items()}

    def _refusal(self, route: _Route) -> BadMessage | None:
        for name in route.tasks:
            if name not in self.every_task:
                detail = f"Unknown task {name[:80]!r}. The tasks are {', '.join(self.every_task)}."
                return BadMessage("unknown_task", detail)
        return None

    def _answer(
        self,
        route: _Route,
        requests: Sequence[AnyRequest],
        rows: Sequence[int],
        findings: Mapping[Task[Any], _Findings],
    ) -> Sequence[Outcome]:
        if refusal := self._refusal(route):
            return [refusal] * len(requests)
        outcomes: list[list[Result]] = [[] for _ in requests]
        for name in route.tasks:
            task = self._tasks.get((name, route.language))
            envelope = _envelope(name, route.language, task.model if task else None)
            found = findings[task].take(rows) if task else self._skips(name, route)
            for request, results, finding in zip(requests, outcomes, found, strict=False):
                result = {"id": request.id, **envelope, **finding}
                if request.meta is not None:
                    result["meta"] = request.meta
                results.append(cast(Result, result))
        return outcomes

    def _skips(self, name: str, route: _Route) -> Iterator[Finding]:
        reason = "empty" if route.language == "empty" else "unsupported_language"
        while True:
            yield {**self._kinds[name].blank(), "skipped": reason}


def _without_backups(models: Sequence[Model[Any]]) -> tuple[Model[Any], ...]:
    """Of several models for one job, the one that is named for it."""
    chosen = []
    for name, rivals in map_reduce(models, lambda model: model.manifest.model_name).items():
        named = [model for model in rivals if model.name == name] or rivals
        if len(named) > 1:
            folders = " and ".join(model.name for model in named)
            raise WenliuError(f"{folders} serve the same task. Rename the one to use to {name}.")
        chosen += named
    return tuple(chosen)


def _segment(text: Normalised, shares: Mapping[Task[Any], list[int]]) -> list[_Job]:
    """Each text is segmented once for all the models that cut it alike."""
    alike: defaultdict[Segmenter, list[Task[Any]]] = defaultdict(list)
    for task in shares:
        alike[task.model.manifest.segmenter].append(task)
    jobs = []
    for segmenter, tasks in alike.items():
        wanted = np.array(sorted(set().union(*(shares[task] for task in tasks))))
        tagged = any(task.model.manifest.reads_tags for task in tasks)
        segmented = segment(text.select(wanted), segmenter, tagged=tagged)
        jobs += [_Job(t, shares[t], segmented, wanted.searchsorted(shares[t])) for t in tasks]
    return jobs


def _envelope(task: str, language: str, model: Model[Any] | None) -> dict[str, Any]:
    return {
        "task": task,
        "lang": language if language in ("zh", "en") else None,
        "model": model.name if model else None,
        "model_version": model.version if model else None,
    }
