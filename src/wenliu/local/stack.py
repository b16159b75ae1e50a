"""Broker, Triton and worker, started and stopped as one."""

import asyncio
import os
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Coroutine, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import aiohttp
from pydantic import SecretStr

from wenliu.analyzer import Analyzer
from wenliu.api import open_analyzer, open_engine
from wenliu.engines import SHIPPED_MODELS, model_folders
from wenliu.engines.watch import RepositoryWatch
from wenliu.local.archive import Archive
from wenliu.local.broker import MockCluster, embedded_broker
from wenliu.local.mirror import POLLING, Mirror
from wenliu.local.processes import LOOPBACK, child, free_port, while_running
from wenliu.local.triton import local_triton, server_home, until_a_model_dies
from wenliu.schemas.errors import WenliuError
from wenliu.schemas.messages import DEAD_LETTER
from wenliu.settings import KafkaSettings, ModelSettings, Settings, TopicSettings, TritonSettings
from wenliu.workers.settings import WorkerSettings

T = TypeVar("T")
_WATCH_SECONDS = 1


class Watchdog:
    """Turns the end of any part into an error, so that nothing waits for a dead one."""

    def __init__(self) -> None:
        self._endings: dict[asyncio.Future[Any], str] = {}

    def add(self, part: str, ending: Awaitable[object]) -> None:
        self._endings[asyncio.ensure_future(ending)] = part

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        task = asyncio.create_task(work)
        try:
            await asyncio.wait([task, *self._endings], return_when=asyncio.FIRST_COMPLETED)
        finally:
            task.cancel()
            await asyncio.wait([task])
        for ending, part in self._endings.items():
            if task.cancelled() and ending.done():
                status = "" if ending.result() is None else f", with status {ending.result()}"
                raise WenliuError(f"{part} ended unexpectedly{status}.")
        return task.result()

    def close(self) -> None:
        for ending in self._endings:
            ending.cancel()


@dataclass(frozen=True)
class Stack:
    broker: MockCluster
    kafka: KafkaSettings
    triton: str | None  # None where the models run inside the worker
    http: str | None
    tasks: tuple[str, ...]
    processes: Mapping[str, asyncio.subprocess.Process]
    watchdog: Watchdog


@asynccontextmanager
async def local_stack(
    topics: TopicSettings,
    models: ModelSettings,
    worker: WorkerSettings | None,
    port: int = 0,
    triton_port: int = 0,
    *,
    every_task: bool = False,
) -> AsyncIterator[Stack]:
    """Yields once all serve. A port of 0 is any free one.

    `every_task` also runs those that otherwise run only where they are named.
    """
    port = free_port(port, "--port")
    # Constructed, not read: the environment's credentials are for another cluster.
    kafka = KafkaSettings.model_construct(brokers=f"{LOOPBACK}:{port}", **topics.model_dump())
    triton, http, processes = TritonSettings.model_construct(), None, {}
    repository = models.model_repo or SHIPPED_MODELS
    model_folders(repository)  # raises if there are none
    watch, mirror = RepositoryWatch(repository), None
    newest = watch.changes()
    async with AsyncExitStack() as running:
        watchdog = running.enter_context(closing(Watchdog()))
        records = running.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        broker = await running.enter_async_context(embedded_broker(port, Archive(records)))
        if worker and worker.http_port:
            free_port(worker.http_port, "--http-port")
        if server_home():
            triton_port = free_port(triton_port, "--triton-port")
            triton = TritonSettings.model_construct(triton=f"{LOOPBACK}:{triton_port}")
            scratch = running.enter_context(tempfile.TemporaryDirectory(prefix="wenliu-models-"))
            mirror = Mirror(Path(scratch))
            mirror.update(newest)
            polling = local_triton(mirror.repository, triton_port, POLLING)
            server = await running.enter_async_context(polling)
            processes["Triton"] = server
            watchdog.add("Triton", server.wait())
            watchdog.add("One of Triton's model processes", until_a_model_dies(server))

        analyzer = await watchdog.run(_probed(models, triton))
        if every_task:
            models = models.model_copy(update={"task": list(analyzer.every_task)})
        tasks = tuple(dict.fromkeys(models.task)) or analyzer.tasks
        outputs = map(kafka.topic_for, (DEAD_LETTER, *kafka.result_roles(tasks)))
        created = {*kafka.input_topics, *outputs}
        for topic in created:
            broker.create_topic(topic)
        following = asyncio.ensure_future(_follow(watch, mirror, broker, kafka, created))
        running.callback(following.cancel)  # before the broker closes
        watchdog.add("The watch on the models", following)
        if worker:
            worker = worker.model_copy(update={"http_port": worker.http_port or free_port()})
            http = f"http://{worker.http_host}:{worker.http_port}"
            starting = running.enter_async_context(worker_process(kafka, models, triton, worker))
            processes["The worker"] = await watchdog.run(starting)
            watchdog.add("The worker", processes["The worker"].wait())
        yield Stack(broker, kafka, triton.triton, http, tasks, processes, watchdog)


@asynccontextmanager
async def worker_process(
    kafka: KafkaSettings, models: ModelSettings, triton: TritonSettings, worker: WorkerSettings
) -> AsyncIterator[asyncio.subprocess.Process]:
    """Yields once the worker, which needs an HTTP port for this, is ready."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("WENLIU_")}
    environment = inherited | _as_environment(kafka, models, triton, worker)
    command = sys.executable, "-m", "wenliu", "worker", "--page"
    async with child(*command, env=environment) as process:
        ready = until_ready(f"http://{worker.http_host}:{worker.http_port}/readyz")
        if not await while_running(process, ready):
            raise WenliuError(f"The worker did not start (status {process.returncode}).")
        yield process


async def _follow(
    watch: RepositoryWatch,
    mirror: Mirror | None,
    broker: MockCluster,
    kafka: KafkaSettings,
    topics: set[str],
) -> NoReturn:
    """Give Triton each change of version, and a new task its topic."""
    while True:
        await asyncio.sleep(_WATCH_SECONDS)
        files = watch.changes()
        tasks = {file.parts[-3].rpartition("_")[0] for file in files}  # a folder is TASK_LANG
        for topic in {*map(kafka.topic_for, kafka.result_roles(filter(None, tasks)))} - topics:
            broker.create_topic(topic)
            topics.add(topic)
        if mirror and files:
            await asyncio.to_thread(mirror.update, files)


async def _probed(models: ModelSettings, triton: TritonSettings) -> Analyzer:
    engine = open_engine(models, triton)
    try:
        analyzer = await open_analyzer(engine, models)
        await analyzer.probe()
        return analyzer
    finally:
        await engine.close()


def _as_environment(*groups: Settings) -> dict[str, str]:
    return {
        f"WENLIU_{name.upper()}": _as_variable(value)
        for group in groups
        for name, value in group.model_dump(exclude_none=True).items()
    }


async def until_ready(url: str) -> None:
    async with aiohttp.ClientSession() as session:
        while True:
            with suppress(aiohttp.ClientError):
                async with session.get(url) as response:
                    if response.ok:
                        return
            await asyncio.sleep(0.1)


def _as_variable(value: object) -> str:
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    return ",".join(value) if isinstance(value, list) else str(value)
