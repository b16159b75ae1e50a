"""At-least-once delivery: fetch, answer, publish, and only then commit."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import NoReturn

import numpy as np
from aiokafka import ConsumerRecord

from wenliu.runtime.concurrency import first_to_finish
from wenliu.schemas.errors import Unavailable
from wenliu.workers import metrics
from wenliu.workers.answers import Answers
from wenliu.workers.health import Health
from wenliu.workers.ledger import Batch, Ledger
from wenliu.workers.outputs import Outputs
from wenliu.workers.settings import Configuration
from wenliu.workers.source import Source, open_source

Answer = Callable[[Sequence[ConsumerRecord]], Awaitable[Answers]]

# What is not through by then is left to the partition's next owner. Shutdown must fit in 10 s.
_SETTLE_SECONDS = 4
_WATCH_SECONDS = 1


class Delivery:
    def __init__(
        self, configuration: Configuration, answer: Answer, outputs: Outputs, health: Health
    ) -> None:
        self._configuration = configuration
        self._answer, self._outputs, self._health = answer, outputs, health
        self._ledger = Ledger()
        self._deliveries: set[asyncio.Task[None]] = set()
        self._committing = asyncio.Lock()
        self._changed = asyncio.Event()
        self._failure: BaseException | None = None

    async def run(self) -> None:
        """Deliver until cancelled, and then finish the batches in flight."""
        await self._health.persist("kafka", self._consume, "input")

    async def _deliver(self, batch: Batch, source: Source) -> None:
        """The delivery order. Stopped at any line, it has committed nothing that is unconfirmed."""
        answers = await self._health.persist("triton", partial(self._answer, batch.records))
        await batch.turn()
        with metrics.stage("publish"):
            await self._outputs.publish(answers)
        _measure(batch.records)
        self._ledger.confirm(batch)
        self._advance(source)
        async with self._committing:
            if offsets := self._ledger.take_committable():
                with metrics.stage("commit"):
                    await source.commit(offsets)
        self._health.progressed()

    async def _consume(self) -> None:
        async with open_source(self._configuration, self._settle) as source:
            # A worker that cannot answer must not take partitions from those that can.
            await self._health.until_only("input", "Not in the consumer group yet.")
            source.join()
            try:
                await first_to_finish(self._fetch(source), self._watch(source), self._raise())
            finally:
                await self._settle()
                self._failure = None

    async def _fetch(self, source: Source) -> NoReturn:
        """Records gather while all batches are busy, so batches grow with the load."""
        while True:
            await self._until(lambda: self._ledger.wants_more())
            records = await source.fetch()
            # Nothing suspends between the fetch and the ledger, so `_settle` misses no record.
            self._ledger.hold(records)
            self._advance(source)

    def _advance(self, source: Source) -> None:
        while batch := self._ledger.next_batch():
            delivery = asyncio.create_task(self._deliver(batch, source))
            self._deliveries.add(delivery)
            delivery.add_done_callback(partial(self._on_delivered, source))
        self._changed.set()

    def _on_delivered(self, source: Source, delivery: asyncio.Task[None]) -> None:
        self._deliveries.discard(delivery)
        if not delivery.cancelled():
            self._failure = self._failure or delivery.exception()
            self._advance(source)

    async def _raise(self) -> None:
        await self._until(lambda: self._failure is not None)
        if self._failure:
            raise self._failure

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._changed.clear()
            await self._changed.wait()

    async def _settle(self) -> None:
        """Let the batches in flight finish, then give up the rest together, uncommitted."""
        self._ledger.drop_waiting()
        try:
            if self._deliveries:
                await asyncio.wait(self._deliveries, timeout=_SETTLE_SECONDS)
        finally:
            for delivery in self._deliveries:
                delivery.cancel()
            self._ledger = Ledger()
            self._changed.set()

    async def _watch(self, source: Source) -> NoReturn:
        """Ask the broker how much work there is: a wedged consumer looks just like an idle one."""
        while True:
            try:
                lag = Counter(await source.unfetched())
            except Unavailable as error:
                await self._health.wait_out("kafka", error, "input")
                continue
            lag.update(self._ledger.unanswered())
            metrics.LAG.clear()
            for partition, messages in lag.items():
                metrics.LAG.labels(partition).set(messages)
            if source.joined.is_set():
                self._health.passed("input")
                if not lag.total() and len(lag) >= source.partitions:
                    self._health.progressed()
                await asyncio.sleep(_WATCH_SECONDS)
            else:
                self._health.problems["input"] = "Waiting for partitions from the consumer group."
                await first_to_finish(source.joined.wait(), asyncio.sleep(_WATCH_SECONDS))


def _measure(records: Sequence[ConsumerRecord]) -> None:
    sent = np.array([record.timestamp or -1 for record in records]) / 1000
    metrics.LATENCY.observe(np.maximum(time.time() - sent[sent > 0], 0))
    metrics.MESSAGES.inc(len(records))
    metrics.BATCH_SIZE.observe(len(records))
