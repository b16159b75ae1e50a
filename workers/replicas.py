"""Spread batches over the Triton replicas behind one name.

A batch stays on one replica, whose models it was encoded for. So replicas may run different
versions side by side, as they do during a rolling upgrade. Without Triton, the one replica is
this process, and is replaced when its repository changes.
"""

import asyncio
import logging
import socket
import time
from collections.abc import Sequence
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial

from wenliu.analyzer import Analyzer, Outcome
from wenliu.api import open_analyzer, open_engine
from wenliu.engines import SHIPPED_MODELS, Engine, Model
from wenliu.engines.watch import RepositoryWatch
from wenliu.runtime.concurrency import all_or_first_error
from wenliu.schemas.errors import Unavailable, WenliuError
from wenliu.schemas.manifest import Manifest
from wenliu.schemas.messages import AnyRequest
from wenliu.settings import ModelSettings, TritonSettings
from wenliu.tensors.arrays import Array, Tensors
from wenliu.workers import metrics
from wenliu.workers.batcher import is_long
from wenliu.workers.drift import DRIFT

log = logging.getLogger(__name__)

# Reconnecting finds new models and versions, and lets a TCP load balancer choose again.
CONNECTION_SECONDS = 30
# Long texts make one call at a time, so a short one never waits in Triton behind more than one.
_turn: ContextVar[asyncio.Lock | None] = ContextVar("turn", default=None)


class Interrupted(WenliuError):
    """A replica stopped answering during a batch, which may or may not be the cause."""


@dataclass(frozen=True)
class _Metered:
    engine: Engine

    async def models(self) -> Sequence[Model[Manifest]]:
        return await self.engine.models()

    async def require_ready(self) -> None:
        await self.engine.require_ready()

    async def infer(self, model: Model[Manifest], inputs: Tensors) -> Sequence[Array]:
        if (lengths := inputs.get("lengths")) is not None:
            rows, width = next(each for each in inputs.values() if each.ndim > 1).shape[:2]
            tokens = rows * width
            metrics.TOKENS.labels(model.name).inc(tokens)
            metrics.PADDING.labels(model.name).inc(tokens - int(lengths.sum()))
        async with _turn.get() or nullcontext():
            return await self.engine.infer(model, inputs)

    async def close(self) -> None:
        await self.engine.close()


@dataclass(eq=False)
class _Replica:
    address: str | None
    engine: Engine
    analyzer: Analyzer
    opened: float = field(default_factory=time.monotonic)
    last_used: float = 0
    batches: int = 0


class Replicas:
    def __init__(self, models: ModelSettings, triton: TritonSettings) -> None:
        self._models, self._triton = models, triton
        self._current: dict[str | None, _Replica] = {}
        self._open: set[_Replica] = set()  # includes replaced ones, until their batches end
        self._refreshing = asyncio.Lock()
        self._repository = RepositoryWatch(models.model_repo or SHIPPED_MODELS)  # without Triton
        self._required: set[str] = set()  # the models that every replica has had at some time
        self._tasks: list[str] = []  # theirs
        self.every_task: list[str] = []  # also those that run only where they are named
        self._answered = asyncio.Event()

    def __len__(self) -> int:
        return len(self._current)

    async def tasks(self) -> list[str]:
        """Waits until a replica has answered."""
        await self._answered.wait()
        return self._tasks

    async def analyze(
        self, requests: Sequence[AnyRequest], *, probe: bool = False, any_task: bool = False
    ) -> list[Outcome]:
        """Raises `Unavailable` if no replica can begin, and `Interrupted` if one cannot finish.

        With `any_task`, a request may name one that does not run by default, and so has no topic.
        """
        while not (self._current and self._tasks):
            await self.refresh()
        replica = min(self._current.values(), key=lambda each: (each.batches, each.last_used))
        replica.batches, replica.last_used = replica.batches + 1, time.monotonic()
        _turn.set(asyncio.Lock() if any(map(is_long, requests[:1])) else None)
        failure: type[WenliuError] = Unavailable
        try:
            if probe:
                await replica.analyzer.probe()
            failure = Interrupted
            named = self.every_task if any_task else ()
            outcomes = await replica.analyzer.narrowed(self._tasks, named).analyze(requests)
            DRIFT.observe(replica.analyzer.models, outcomes)
            return outcomes
        except Unavailable as error:
            self._retire(replica)
            raise failure(str(error)) from None
        finally:
            replica.batches -= 1

    async def refresh(self) -> None:
        """Follow DNS and drop replicas that do not answer. Raises `Unavailable` if none is left.

        Before any has answered, a model that the options ask for and Triton lacks ends the worker.
        """
        async with self._refreshing:
            await all_or_first_error(map(self._check, list(self._open)))
            addresses = await self._resolve()
            for replica in list(self._current.values()):
                if replica.address not in addresses:
                    self._retire(replica)
            failures = [
                each for each in await all_or_first_error(map(self._connect, addresses)) if each
            ]
            if not self._current:
                # A refused connection says the least: `localhost` may have two addresses.
                failures.sort(key=lambda failure: "UNAVAILABLE" in str(failure))
                failure = failures[0] if failures else Unavailable("No Triton replica answers.")
                raise Unavailable(str(failure)) if self._answered.is_set() else failure
            # A new task is taken up once all replicas have it, so a rollout keeps them all in use.
            analyzers = [replica.analyzer for replica in self._current.values()]
            self._required |= set.intersection(*(each.models_in_use for each in analyzers))
            self._tasks = _in_all([each.tasks for each in analyzers])
            self.every_task = _in_all([each.every_task for each in analyzers])
            DRIFT.serving(model for each in analyzers for model in each.models)
            self._answered.set()

    async def close(self) -> None:
        await all_or_first_error(replica.engine.close() for replica in self._open)

    async def _resolve(self) -> Sequence[str | None]:
        if not self._triton.triton:
            return [None]
        host, _, port = self._triton.triton.rpartition(":")
        loop = asyncio.get_running_loop()
        try:
            found = await loop.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
        except OSError as error:
            if self._current:  # those that still answer outlive a DNS failure
                return list(self._current)
            raise Unavailable(f"Cannot resolve Triton's name {host}: {error}.") from None
        hosts = sorted({str(address[0]) for *_, address in found})
        return [f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host in hosts]

    async def _check(self, replica: _Replica) -> None:
        """Closing also frees the batches that wait on a replica that has hung."""
        try:
            await replica.engine.require_ready()
            if replica.batches or self._current.get(replica.address) is replica:
                return
        except Unavailable:
            self._retire(replica)
        self._open.discard(replica)
        await replica.engine.close()

    async def _connect(self, address: str | None) -> WenliuError | None:
        known = self._current.get(address)
        has_changed = address is None and self._repository.changes()
        is_old = known and address and time.monotonic() - known.opened >= CONNECTION_SECONDS
        if known and not (has_changed or is_old):
            return None
        try:
            replica = await self._open_replica(address)
        except WenliuError as error:
            if known:
                await self._keep_if_working(known, error)
            return error
        if known and has_changed:
            log.info("The models are reloaded.")
        self._current[address] = replica
        self._open.add(replica)
        return None

    async def _open_replica(self, address: str | None) -> _Replica:
        opening = partial(open_engine, self._models, self._triton, address)
        # Loading models takes a while, during which the old ones go on answering.
        engine = _Metered(opening() if address else await asyncio.to_thread(opening))
        try:
            analyzer = await open_analyzer(engine, self._models, metrics.stage)
            # Otherwise a replica that has unloaded a model would silently leave a task out.
            if missing := self._required - analyzer.models_in_use:
                server = "Triton" if address else "The repository"
                raise Unavailable(f"{server} no longer serves {min(missing)}.")
            await analyzer.probe()
        except BaseException:
            await engine.close()
            raise
        return _Replica(address, engine, analyzer)

    async def _keep_if_working(self, replica: _Replica, error: WenliuError) -> None:
        if replica.address:
            log.warning("A connection to Triton could not be renewed. %s", error)
        else:
            log.warning("The models could not be reloaded, so the old ones stay. %s", error)
        try:
            await replica.analyzer.probe()
        except Unavailable:
            self._retire(replica)

    def _retire(self, replica: _Replica) -> None:
        if self._current.get(replica.address) is replica:
            del self._current[replica.address]


def _in_all(lists: Sequence[Sequence[str]]) -> list[str]:
    return [name for name in lists[0] if all(name in each for each in lists)]
