"""Run one pipeline as a process, give it a backlog, and count the CPU time that it takes."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass

import msgspec
import psutil

from benchmarks.tuned_peer import ROWS_FIELD
from wenliu.kafka.publisher import Publisher
from wenliu.kafka.reader import Reader
from wenliu.local.broker import PARTITIONS
from wenliu.local.processes import child, while_running
from wenliu.local.stack import Stack
from wenliu.schemas.messages import DEAD_LETTER, ENRICHED, INPUT, Request
from wenliu.settings import KafkaSettings

COMMANDS = {
    "wenliu": ("wenliu", "worker", "--log-level=warning"),
    "tuned_peer": ("benchmarks.tuned_peer",),
    "conventional": ("benchmarks.conventional",),
}


@dataclass
class Arm:
    kafka: KafkaSettings
    process: asyncio.subprocess.Process
    triton: psutil.Process
    publisher: Publisher
    reader: Reader

    async def run(self, requests: Sequence[Request], rows: int = 64) -> tuple[float, list[object]]:
        """The CPU seconds of the worker and Triton, and the results."""
        values = [msgspec.msgpack.encode({**dict(each), ROWS_FIELD: rows}) for each in requests]
        seconds, outputs = await self.time(values, requests[0].tasks or ())
        return seconds, list(map(msgspec.msgpack.decode, outputs))

    async def time(self, values: list[bytes], roles: Sequence[str]) -> tuple[float, list[bytes]]:
        """The same for any values, each of which gets an output in each role's topic."""
        topics = list(map(self.kafka.topic_for, roles))
        starts = await self.reader.ends(topics)
        expected = sum(starts.values()) + len(values) * len(topics)

        async def until_answered() -> None:
            while sum((await self.reader.ends(topics)).values()) < expected:  # noqa: ASYNC110
                await asyncio.sleep(0.02)

        # Stopped meanwhile, so that it finds a whole backlog and is not timed while idle.
        self.process.send_signal(signal.SIGSTOP)
        for partition in range(PARTITIONS):
            share = [(None, value, []) for value in values[partition::PARTITIONS]]
            await self.publisher.drain(self.kafka.topic_for(INPUT), partition, share)
        before = self._cpu_seconds()
        self.process.send_signal(signal.SIGCONT)
        if not await while_running(self.process, until_answered(), seconds=240):
            raise SystemExit(f"{self.kafka.group} did not answer.")
        seconds = self._cpu_seconds() - before
        results = self.reader.read(starts, follow=False)
        return seconds, [record.value async for run in results for record in run]

    def _cpu_seconds(self) -> float:
        processes = [psutil.Process(self.process.pid), self.triton, *self.triton.children(True)]
        return sum(sum(process.cpu_times()[:2]) for process in processes)


@asynccontextmanager
async def start_arm(name: str, stack: Stack, command: Sequence[str] = ()) -> AsyncIterator[Arm]:
    kafka = KafkaSettings(brokers=stack.kafka.brokers, topic_prefix=name, group=name)
    for role in (INPUT, DEAD_LETTER, ENRICHED, *stack.tasks):
        stack.broker.create_topic(kafka.topic_for(role))
    settings = {
        "BROKERS": kafka.brokers,
        "TOPIC_PREFIX": name,
        "GROUP": name,
        "TRITON": stack.triton,
    }
    environment = os.environ | {f"WENLIU_{key}": value for key, value in settings.items()}
    async with (
        child(sys.executable, "-m", *(command or COMMANDS[name]), env=environment) as process,
        aclosing(Publisher(kafka)) as publisher,
        Reader.open(kafka) as reader,
    ):
        yield Arm(kafka, process, psutil.Process(stack.processes["Triton"].pid), publisher, reader)
