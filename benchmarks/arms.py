"""Run a pipeline as a process, give it a backlog, and count the CPU time that it takes."""

import asyncio
import os
import signal
import sys
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import msgspec
import psutil
from aiokafka import ConsumerRecord
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from wenliu.engines import SHIPPED_MODELS
from wenliu.kafka.publisher import Publisher
from wenliu.kafka.reader import Offsets, Reader
from wenliu.local.broker import PARTITIONS
from wenliu.local.processes import child, while_running
from wenliu.local.stack import Stack, local_stack
from wenliu.schemas.errors import Unavailable, WenliuError
from wenliu.schemas.messages import DEAD_LETTER, ENRICHED, INPUT, Request
from wenliu.settings import KafkaSettings, ModelSettings, TopicSettings

WORKER = ("wenliu", "worker", "--log-level=warning")
_ROOT = Path(__file__).parents[1]
_ANSWER_SECONDS = 600

Results = list[dict[str, Any]]


@dataclass(frozen=True)
class Arm:
    kafka: KafkaSettings
    process: asyncio.subprocess.Process
    triton: list[int]  # the ids of its processes, if this arm uses it
    publisher: Publisher
    reader: Reader

    async def run(self, requests: Sequence[Request]) -> tuple[float, Results]:
        """The CPU seconds of the pipeline and its Triton, and the results."""
        values = [msgspec.msgpack.encode(each.model_dump(exclude_none=True)) for each in requests]
        seconds, outputs = await self.time(values, requests[0].tasks or ())
        return seconds, [msgspec.msgpack.decode(record.value) for record in outputs]

    async def time(
        self, values: list[bytes], roles: Sequence[str], key: bytes | None = None
    ) -> tuple[float, list[ConsumerRecord]]:
        """The same for any values, each of which gets an output in each role's topic."""
        topics = list(map(self.kafka.topic_for, roles))
        starts = await self._ends(topics)
        expected = sum(starts.values()) + len(values) * len(topics)

        async def until_answered() -> None:
            while sum((await self._ends(topics)).values()) < expected:  # noqa: ASYNC110
                await asyncio.sleep(0.2)

        # Stopped meanwhile, so that it finds a whole backlog and is not timed while idle.
        self.process.send_signal(signal.SIGSTOP)
        try:
            for partition in range(PARTITIONS):
                share = [(key, value, []) for value in values[partition::PARTITIONS]]
                await self.publisher.drain(self.kafka.topic_for(INPUT), partition, share)
            before = cpu_seconds([self.process.pid, *self.triton])
        finally:
            self.process.send_signal(signal.SIGCONT)
        if not await while_running(self.process, until_answered(), _ANSWER_SECONDS):
            raise WenliuError(f"{self.kafka.group} did not answer.")
        seconds = cpu_seconds([self.process.pid, *self.triton]) - before
        outputs = self.reader.read(starts, follow=False)
        return seconds, [record async for run in outputs for record in run]

    # The broker runs in this process, which a busy machine can hold up for seconds.
    @retry(retry=retry_if_exception_type(Unavailable), stop=stop_after_attempt(5), reraise=True)
    async def _ends(self, topics: Sequence[str]) -> Offsets:
        return await self.reader.ends(topics)


@dataclass(frozen=True)
class Testbed:
    """One broker and one Triton, which all arms share. Each arm has topics of its own."""

    stack: Stack
    models: Path
    publisher: Publisher
    reader: Reader
    running: AsyncExitStack

    async def start(self, name: str, *command: object, triton: bool = False) -> Arm:
        """Runs `python -m COMMAND` until the testbed is closed."""
        stack = self.stack
        kafka = KafkaSettings.model_construct(
            brokers=stack.kafka.brokers, topic_prefix=name, group=name
        )
        for role in (INPUT, DEAD_LETTER, ENRICHED, *stack.tasks):
            stack.broker.create_topic(kafka.topic_for(role))
        settings, served_by = {"BROKERS": kafka.brokers, "TOPIC_PREFIX": name, "GROUP": name}, []
        if triton:
            if not stack.triton:
                raise WenliuError("The benchmark needs a local Triton: the `triton` extra.")
            server = psutil.Process(stack.processes["Triton"].pid)
            settings["TRITON"] = stack.triton
            served_by = [each.pid for each in (server, *server.children(recursive=True))]
        else:
            settings["MODEL_REPO"] = str(self.models)
        environment = {k: v for k, v in os.environ.items() if not k.startswith("WENLIU_")}
        environment |= {f"WENLIU_{key}": value for key, value in settings.items()}
        started = child(sys.executable, "-m", *map(str, command), env=environment, cwd=_ROOT)
        process = await self.running.enter_async_context(started)
        return Arm(kafka, process, served_by, self.publisher, self.reader)

    @asynccontextmanager
    async def awhile(self) -> AsyncIterator[Self]:
        """The same testbed, whose arms stop at the end of the block."""
        async with AsyncExitStack() as running:
            yield replace(self, running=running)


@asynccontextmanager
async def open_testbed(models: Path = SHIPPED_MODELS) -> AsyncIterator[Testbed]:
    settings = TopicSettings.model_construct(), ModelSettings.model_construct(model_repo=models)
    async with (
        local_stack(*settings, None) as stack,
        aclosing(Publisher(stack.kafka)) as publisher,
        Reader.open(stack.kafka) as reader,
        AsyncExitStack() as running,
    ):
        yield Testbed(stack, models, publisher, reader, running)


def cpu_seconds(pids: Iterable[int]) -> float:
    """From Linux's clock for each process, as `/proc` counts only hundredths of a second."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)  # what clock_getcpuclockid gives
