"""At-least-once delivery: fetch, answer, publish, and only then commit."""

import asyncio
from collections import Counter, deque
from collections.abc import Coroutine, Sequence
from typing import Any, NoReturn

from aiokafka import ConsumerRecord, TopicPartition

from wenliu.runtime.concurrency import first_to_finish
from wenliu.schemas.errors import SchemaNeeded
from wenliu.schemas.messages import AnyRequest
from wenliu.workers import metrics
from wenliu.workers.batcher import Batcher, is_long
from wenliu.workers.consumer import GroupConsumer, open_consumer
from wenliu.workers.health import Health
from wenliu.workers.ledger import Ledger, Message
from wenliu.workers.outputs import Outputs
from wenliu.workers.records import RecordCodec, to_message
from wenliu.workers.settings import Configuration
from wenliu.workers.tracing import Tracing

# What is not through by then is left to the partition's next owner. Shutdown must fit in 10 s.
_SETTLE_SECONDS = 4
_WATCH_SECONDS = 1

_Asked = Sequence[tuple[Message, AnyRequest]]


class Delivery:
    _consumer: GroupConsumer
    _failure: asyncio.Future[None]  # of any delivery

    def __init__(
        self,
        configuration: Configuration,
        codec: RecordCodec,
        batcher: Batcher,
        health: Health,
        tracing: Tracing,
    ) -> None:
        self._configuration, self._batcher, self._health = configuration, batcher, health
        self._codec, self._tracing = codec, tracing
        self.outputs = Outputs(configuration.kafka, self._codec, health)
        self._ledger = Ledger()
        self._deliveries: set[asyncio.Task[None]] = set()
        self._publishing, self._committing = asyncio.Lock(), asyncio.Lock()
        self._room = asyncio.Event()
        self._has_new_outcomes = False  # since the ledger was last searched for them

    async def run(self) -> None:
        """Deliver until cancelled, and then finish the messages in hand."""
        await self._health.persist("kafka", self._consume, "input")

    async def _deliver(self, asked: _Asked) -> None:
        """The delivery order. Stopped at any line, it has committed nothing that is unconfirmed."""
        with self._tracing.asking(asked):
            outcomes = await self._batcher.answer([request for _, request in asked])
        for (message, _), outcome in zip(asked, outcomes, strict=True):
            message.outcome = outcome
        self._has_new_outcomes = True
        await asyncio.sleep(0)  # whoever gets a lock first does the work of the whole batch
        async with self._publishing:
            is_due, self._has_new_outcomes = self._has_new_outcomes, False
            if is_due and (ready := self._ledger.publishable()):
                with self._tracing.publishing(ready):
                    await self.outputs.publish(ready)
                self._ledger.confirm(ready)
                self._room.set()
                self._health.progressed()
        async with self._committing:
            if offsets := self._ledger.take_committable():
                with metrics.stage("commit"):
                    await self._consumer.commit(offsets)

    async def _consume(self) -> None:
        async with open_consumer(self._configuration, self._settle) as self._consumer:
            # A worker that cannot answer must not take partitions from those that can.
            await self._health.until_only("input", "Not in the consumer group yet.")
            self._consumer.join()
            self._failure = asyncio.Future()
            try:
                await first_to_finish(self._fetch(), self._watch(), self._failure)
            finally:
                await self._settle()
                await self.outputs.close()  # what outdated the consumer did so to the producer

    async def _fetch(self) -> NoReturn:
        consumer = self._consumer
        while True:
            crowded = self._ledger.crowded()
            wanted = consumer.partitions - crowded if crowded else set()
            if crowded and not wanted:
                self._room.clear()
                await self._room.wait()
                continue
            # Nothing suspends between the fetch and the ledger, so `_settle` misses no record.
            if fetched := await consumer.fetch(wanted):
                with metrics.stage("decode"):
                    self._accept(fetched)
            if self._ledger.advance(consumer.positions()):
                self._begin(self._deliver([]))
            await asyncio.sleep(0)  # a fetch from a backlog never suspends

    def _accept(self, fetched: dict[TopicPartition, list[ConsumerRecord]]) -> None:
        short: list[tuple[Message, AnyRequest]] = []
        undecoded = []
        for partition, records in fetched.items():
            messages = list(map(to_message, records))
            self._tracing.received(messages)
            for message in messages:
                try:
                    request = self._codec.decode(message)
                except SchemaNeeded:
                    undecoded.append(message)
                    continue
                if request and is_long(request):
                    # Many may wait, so that the short messages behind them are reached.
                    message.size -= len(request.text.encode(errors="ignore")) * 7 // 8
                    self._begin(self._deliver([(message, request)]))
                elif request:
                    short.append((message, request))
            self._ledger.hold(partition, messages)
        self._begin(self._deliver(short))
        if undecoded:
            self._begin(self._deliver_with_schemas(undecoded))

    async def _deliver_with_schemas(self, messages: Sequence[Message]) -> None:
        """They wait in the ledger meanwhile, so they keep their offsets and their keys' order."""
        asked, waiting = [], deque(messages)
        while waiting:
            try:
                request = self._codec.decode(waiting[0])
            except SchemaNeeded as needed:
                await self._health.wait_for(needed)
                continue
            message = waiting.popleft()
            if request:
                asked.append((message, request))
        await self._deliver(asked)

    def _begin(self, work: Coroutine[Any, Any, None]) -> None:
        delivery = asyncio.create_task(work)
        self._deliveries.add(delivery)
        delivery.add_done_callback(self._on_delivered)

    def _on_delivered(self, delivery: asyncio.Task[None]) -> None:
        self._deliveries.discard(delivery)
        error = None if delivery.cancelled() else delivery.exception()
        if error and not self._failure.done():
            self._failure.set_exception(error)

    async def _settle(self) -> None:
        """Let the messages in hand finish, then give up the rest together, uncommitted."""
        try:
            if self._deliveries:
                await asyncio.wait(self._deliveries, timeout=_SETTLE_SECONDS)
        finally:
            for delivery in self._deliveries:
                delivery.cancel()
            self._ledger = Ledger()
            self._room.set()

    async def _watch(self) -> NoReturn:
        """Ask the broker how much work there is: a wedged consumer looks just like an idle one."""
        consumer = self._consumer
        while True:
            lag = Counter(await self._health.persist("kafka", consumer.unfetched, "input"))
            lag.update({place: len(held) for place, held in self._ledger.unconfirmed.items()})
            metrics.HELD.set(len(self._ledger))
            metrics.LAG.clear()
            for place, messages in lag.items():
                metrics.LAG.labels(*place).set(messages)
            if consumer.joined.is_set():
                self._health.passed("input")
                if not lag.total() and len(lag) >= len(consumer.partitions):
                    self._health.progressed()
                await asyncio.sleep(_WATCH_SECONDS)
            else:
                self._health.problems["input"] = "Waiting for partitions from the consumer group."
                await first_to_finish(consumer.joined.wait(), asyncio.sleep(_WATCH_SECONDS))
