"""Drive a deployment at a constant arrival rate, and read what comes back."""

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING
from uuid import uuid4

from aiokafka import ConsumerRecord

from wenliu.kafka.client import to_record
from wenliu.kafka.decoding import Unreadable, open_registry, read_dead_letter, read_output
from wenliu.kafka.reader import Offsets, Reader
from wenliu.kafka.sender import Sender
from wenliu.loadtest.audit import Audit, Summary
from wenliu.runtime.concurrency import first_to_finish
from wenliu.schemas.errors import WenliuError
from wenliu.schemas.messages import DEAD_LETTER, ENRICHED, INPUT, RESULTS_FIELD, DeadLetter, Request
from wenliu.settings import KafkaSettings, RegistrySettings

if TYPE_CHECKING:
    from wenliu.kafka.registry import Registry

_LARGEST_ROUND = 20_000
_ROUND_SECONDS = 0.004  # as a producer lingers, so that a high rate is not a request a message
_DIGITS = 10


@dataclass(frozen=True)
class Load:
    texts: Iterator[str]
    tasks: Sequence[str]  # empty for all that the workers serve
    seconds: float
    timeout: float  # how long outputs may cease before the rest count as lost


class Driver:
    def __init__(
        self,
        kafka: KafkaSettings,
        load: Load,
        sender: Sender,
        reader: Reader,
        registry: "Registry | None",
    ) -> None:
        self._kafka, self._load, self._sender, self._reader = kafka, load, sender, reader
        self._registry = registry
        self._dead_letters, self._enriched = map(kafka.topic_for, (DEAD_LETTER, ENRICHED))
        self.topics: list[str] = []  # those of the tasks
        self.models: defaultdict[str, set[int]] = defaultdict(set)  # the versions that answered

    async def find_topics(self) -> None:
        """Learn which tasks answer, from two messages of one key.

        Once the second has a result, the first has all of its own: a key's order is kept.
        """
        ids, seen = _Ids(), set[tuple[int, str]]()
        positions = await self._reader.ends(await self._output_topics())
        for number in range(2):
            probe = Request(text="你好", id=ids.of(number), tasks=list(self._load.tasks) or None)
            await self._sender.send([to_record(probe, ids.of(0))])
            deadline = time.monotonic() + self._load.timeout
            while not any(found == number for found, _ in seen):
                if time.monotonic() > deadline:
                    raise WenliuError(
                        f"No result came within {self._load.timeout:g} s. "
                        f"Does a worker read {self._kafka.topic_for(INPUT)}?"
                    )
                seen |= await self._probe_answers(ids, positions)
        seen |= await self._probe_answers(ids, positions)
        self.topics = sorted({topic for _, topic in seen})

    async def run(self, rate: float, progress: Callable[[int, int], object]) -> Summary:
        ids, topics = _Ids(), [*self.topics, self._dead_letters]
        audit = Audit(rate, max(round(rate * self._load.seconds), 1), len(self.topics))
        positions = await self._reader.ends(topics)
        start = time.monotonic()

        async def listen(*, follow: bool) -> None:
            async for records in self._reader.read(positions, follow=follow):
                now = time.monotonic() - start
                ours = [(topics.index(r.topic), self._number(ids, r)) for r in records]
                if found := [pair for pair in ours if pair[1] is not None]:
                    audit.arrived(*zip(*found, strict=True), now)  # type: ignore[call-arg,arg-type]
                for record, (_, number) in zip(records, ours, strict=True):
                    if number is not None and record.topic != self._dead_letters:
                        await self._note_models(record)
                positions.update({(r.topic, r.partition): r.offset + 1 for r in records})
                progress(audit.finished, len(audit.due))

        async def send_and_wait() -> None:
            await self._send(audit, ids, start)
            finished, changed = audit.finished, time.monotonic()
            while finished < len(audit.due) and time.monotonic() - changed < self._load.timeout:
                await asyncio.sleep(0.02)
                if audit.finished > finished:
                    finished, changed = audit.finished, time.monotonic()

        await first_to_finish(listen(follow=True), send_and_wait())
        await listen(follow=False)  # for duplicates behind the last first answer
        return audit.summary()

    async def _send(self, audit: Audit, ids: "_Ids", start: float) -> None:
        """Send whatever is due, so that a slow round makes the next one larger and never later."""
        sent, tasks = 0, list(self._load.tasks) or None
        while sent < len(audit.due):
            wake = max(audit.due[sent], audit.sent_at[sent - 1] + _ROUND_SECONDS if sent else 0)
            await asyncio.sleep(wake - (time.monotonic() - start))
            due = int(audit.due.searchsorted(time.monotonic() - start, "right"))
            due = min(due, sent + _LARGEST_ROUND)
            texts = enumerate(islice(self._load.texts, due - sent), start=sent)
            records = [
                to_record(Request(text=text, id=ids.of(n), tasks=tasks)) for n, text in texts
            ]
            audit.sent_at[sent:due] = time.monotonic() - start
            await self._sender.send(records)
            sent = due

    async def _output_topics(self) -> list[str]:
        return list(filter(self._kafka.is_output, await self._reader.topics()))

    async def _probe_answers(self, ids: "_Ids", positions: Offsets) -> set[tuple[int, str]]:
        await asyncio.sleep(0.05)
        # A topic may be created by its first result.
        starts = {p: positions.get(p) for p in await self._reader.ends(await self._output_topics())}
        seen = set()
        async for records in self._reader.read(starts, follow=False):
            for record in records:
                positions[record.topic, record.partition] = record.offset + 1
                if (number := self._number(ids, record)) is None:
                    continue
                if isinstance(letter := self._letter(record), DeadLetter):
                    raise WenliuError(f"The workers refuse the test's messages. {letter.detail}")
                seen.add((number, record.topic))
        return seen

    def _number(self, ids: "_Ids", record: ConsumerRecord) -> int | None:
        """Which of our messages this answers; None for other people's traffic."""
        letter = self._letter(record)
        return ids.find((letter.value if letter else record.value) or b"")

    async def _note_models(self, record: ConsumerRecord) -> None:
        is_event = record.topic == self._enriched
        with suppress(Unreadable):  # Avro, without the registry
            output = await read_output(record, self._registry, is_event=is_event)
            for result in output.get(RESULTS_FIELD, {}).values() if is_event else [output]:
                if model := result.get("model"):
                    self.models[model].add(result["model_version"])

    def _letter(self, record: ConsumerRecord) -> DeadLetter | None:
        if record.topic == self._dead_letters:
            with suppress(Unreadable):
                return read_dead_letter(record)
        return None


class _Ids:
    """Ids that can be found in a record's bytes, in any format, without decoding it."""

    def __init__(self) -> None:
        self._prefix = f"load-{uuid4().hex[:12]}-"
        self._pattern = re.compile(rb"%b(\d{%d})" % (self._prefix.encode(), _DIGITS))

    def of(self, number: int) -> str:
        return f"{self._prefix}{number:0{_DIGITS}}"

    def find(self, value: bytes) -> int | None:
        match = self._pattern.search(value)
        return int(match[1]) if match else None


@asynccontextmanager
async def open_driver(
    kafka: KafkaSettings, schemas: RegistrySettings, load: Load
) -> AsyncIterator[Driver]:
    async with (
        aclosing(Sender(kafka)) as sender,
        Reader.open(kafka) as reader,
        open_registry(schemas) as registry,
    ):
        driver = Driver(kafka, load, sender, reader, registry)
        await driver.find_topics()
        yield driver


def next_rate(runs: Sequence[Summary], max_p99_ms: float) -> float | None:
    """Double the rate until a run fails, then halve the gap until it is within a tenth."""
    held = max((run.rate for run in runs if run.holds(max_p99_ms)), default=None)
    failed = min((run.rate for run in runs if not run.holds(max_p99_ms)), default=None)
    if held is None or any(run.lost for run in runs):
        return None
    if failed is None:
        return 2 * held
    return (held + failed) / 2 if failed > 1.1 * held else None
