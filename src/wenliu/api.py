"""Analyse texts from Python, with no Kafka."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Self, TypeVar

from more_itertools import constrained_batches

from wenliu.analyzer import Analyzer, Outcome, Stopwatch
from wenliu.engines import SHIPPED_MODELS, Engine
from wenliu.formats.codec import make_request
from wenliu.schemas.errors import BadMessage, needs_extra
from wenliu.schemas.messages import AnyRequest, Language, Request, Result
from wenliu.settings import ModelSettings, TritonSettings

T = TypeVar("T")
Item = TypeVar("Item")

# One batch: large enough to sort by length well, small enough to bound memory.
BATCH_TEXTS = 4096
BATCH_CHARACTERS = 200_000
_LEAST_COST = BATCH_CHARACTERS // BATCH_TEXTS + 1


def cost(request: Request | BadMessage) -> int:
    """In characters. No text is so cheap that a batch could hold over `BATCH_TEXTS`."""
    return max(len(request.text) if isinstance(request, Request) else 0, _LEAST_COST)


def costs(requests: Iterable[AnyRequest]) -> list[int]:
    """The `cost` of each, without a call for each."""
    return [n if (n := len(each.text)) > _LEAST_COST else _LEAST_COST for each in requests]


def batches(
    items: Iterable[Item], cost_of: Callable[[Item], int], limit: int = BATCH_CHARACTERS
) -> Iterator[tuple[Item, ...]]:
    """In order. An item that costs more than the limit is a batch of its own."""
    return constrained_batches(items, limit, get_len=cost_of, strict=False)


def open_engine(
    models: ModelSettings, triton: TritonSettings, address: str | None = None
) -> Engine:
    """Call this on the event loop that will use the engine."""
    if triton.triton:
        from wenliu.engines.triton import TritonEngine

        return TritonEngine(triton, address)
    with needs_extra("local", "Running the models without --triton"):
        from wenliu.engines.in_process import InProcessEngine
    return InProcessEngine(models.model_repo or SHIPPED_MODELS)


async def open_analyzer(
    engine: Engine, models: ModelSettings, stopwatch: Stopwatch = nullcontext
) -> Analyzer:
    return Analyzer(engine, await engine.models(), models, stopwatch)


class Wenliu:
    """The models, in this process or on Triton. Safe to share between threads.

    Options that are left out come from the `WENLIU_*` environment, as on the command line.
    """

    def __init__(
        self,
        *,
        triton: str | TritonSettings | None = None,
        model_repo: str | Path | None = None,
        models: ModelSettings | None = None,
    ) -> None:
        models = models or ModelSettings()
        if model_repo:
            models = models.model_copy(update={"model_repo": Path(model_repo)})
        if not isinstance(triton, TritonSettings):
            triton = TritonSettings(triton=triton) if triton else TritonSettings()
        # A loop of its own lets this work inside a notebook or another program's loop.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._engine: Engine | None = None
        try:
            self._analyzer = self._submit(self._open(models, triton)).result()
        except BaseException:
            self.close()
            raise
        self.tasks, self.every_task = self._analyzer.tasks, self._analyzer.every_task
        self.models = self._analyzer.models

    def analyze(
        self,
        texts: str | Iterable[str],
        tasks: str | Sequence[str] | None = None,
        lang: Language | None = None,
    ) -> list[dict[str, Result]]:
        """For each text, its results by task. Raises `BadMessage` on a text past the limits."""
        chosen = [tasks] if isinstance(tasks, str) else tasks and list(tasks)
        requests = (
            make_request({"text": text, "tasks": chosen, "lang": lang}, index)
            for index, text in enumerate([texts] if isinstance(texts, str) else texts)
        )
        answers = []
        for _, outcome in self.stream((None, request) for request in requests):
            if isinstance(outcome, BadMessage):
                raise outcome
            answers.append({result["task"]: result for result in outcome})
        return answers

    def stream(
        self, requests: Iterable[tuple[Item, Request | BadMessage]]
    ) -> Iterable[tuple[Item, Outcome]]:
        """Answer requests in order and in constant memory. Each keeps the item paired with it."""
        previous: Iterable[tuple[Item, Outcome]] = ()
        for batch in batches(requests, lambda pair: cost(pair[1])):
            good = [request for _, request in batch if isinstance(request, Request)]
            # The next batch is already running while this one is read and the last one is used.
            current = _merge(batch, self._submit(self._analyzer.analyze(good)))
            yield from previous
            previous = current
        yield from previous

    def close(self) -> None:
        if not self._loop.is_closed():
            self._submit(self._shut_down()).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _open(self, models: ModelSettings, triton: TritonSettings) -> Analyzer:
        self._engine = open_engine(models, triton)
        return await open_analyzer(self._engine, models)

    async def _shut_down(self) -> None:
        unfinished = asyncio.all_tasks() - {asyncio.current_task()}
        for task in unfinished:
            task.cancel()
        await asyncio.gather(*unfinished, return_exceptions=True)
        if self._engine:
            await self._engine.close()

    def _submit(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)


def _merge(
    batch: Sequence[tuple[Item, Request | BadMessage]], answered: Future[list[Outcome]]
) -> Iterable[tuple[Item, Outcome]]:
    outcomes = iter(answered.result())
    for item, request in batch:
        yield item, request if isinstance(request, BadMessage) else next(outcomes)
