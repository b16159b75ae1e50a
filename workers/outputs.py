"""Publish a batch's answers, for as long as that takes."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable

from aiokafka import ConsumerRecord

from wenliu.kafka.publisher import Publisher, Record, TooLarge
from wenliu.runtime.concurrency import all_or_first_error
from wenliu.schemas.errors import BadMessage, Unavailable, WenliuError
from wenliu.schemas.messages import DEAD_LETTER, INPUT
from wenliu.settings import KafkaSettings
from wenliu.workers import metrics
from wenliu.workers.answers import Answerer, Answers, Queue
from wenliu.workers.health import Health
from wenliu.workers.logs import fields

log = logging.getLogger(__name__)
Refusal = tuple[ConsumerRecord, BadMessage]


class Outputs:
    def __init__(self, settings: KafkaSettings, answerer: Answerer, health: Health) -> None:
        self._settings, self._answerer, self._health = settings, answerer, health
        self._publisher = Publisher(settings)

    async def require_topics(self, roles: Iterable[str]) -> None:
        for role in roles:
            await self._publisher.partitions(self._topic(role))

    async def publish(self, answers: Answers) -> None:
        """Returns only when the broker has confirmed an output for every message."""
        bounced = await all_or_first_error(
            self._publish_results(task, partition, queue)
            for (task, partition), queue in answers.queues.items()
        )
        by_partition: defaultdict[int, dict[int, Refusal]] = defaultdict(dict)
        for source, error in sum(bounced, answers.refused):
            by_partition[source.partition][source.offset] = source, error
        await all_or_first_error(
            self._publish_dead_letters(partition, [refusals[at] for at in sorted(refusals)])
            for partition, refusals in by_partition.items()
        )
        for (task, label), results in answers.labels.items():
            metrics.RESULTS.labels(task, label).inc(results)

    async def close(self) -> None:
        await self._publisher.aclose()

    async def _publish_results(self, task: str, partition: int, queue: Queue) -> list[Refusal]:
        """Returns the messages whose results the broker refuses for their size."""
        bounced = []
        while queue.records:
            try:
                await self._drain(task, partition, queue.records)
            except TooLarge as error:
                source = queue.sources[-len(queue.records)]
                bounced.append((source, BadMessage("result_too_large", str(error))))
                del queue.records[0]
        return bounced

    async def _publish_dead_letters(self, partition: int, refusals: list[Refusal]) -> None:
        letters = [self._answerer.dead_letter(*refusal) for refusal in refusals]
        shrinks: Counter[int] = Counter()
        while letters:
            try:
                await self._drain(DEAD_LETTER, partition, letters)
            except TooLarge as error:
                index = len(refusals) - len(letters)
                shrinks[index] += 1
                smaller = self._answerer.dead_letter(*refusals[index], shrink=shrinks[index])
                if smaller == letters[0]:  # nothing is left to cut, so the topic is at fault
                    await self._health.wait_out("kafka", Unavailable(str(error)))
                letters[0] = smaller
        for source, reason in refusals:
            metrics.DEAD_LETTERS.labels(reason.reason).inc()
            place = {"topic": source.topic, "partition": partition, "offset": source.offset}
            extra = fields(kind=reason.reason, reason=reason.reason, **place)
            log.warning("A message became a dead letter.", extra=extra)

    async def _drain(self, role: str, source_partition: int, records: list[Record]) -> None:
        """The input's partition decides the output's, which keeps each key in order."""
        topic = self._topic(role)

        async def attempt() -> None:
            partitions = await self._publisher.partitions(topic)
            partition = partitions[source_partition % len(partitions)]
            # Compressed, an original that fitted the input topic fits here too, even as base64.
            await self._publisher.drain(topic, partition, records, compress=role == DEAD_LETTER)

        await self._health.persist("kafka", attempt)

    def _topic(self, role: str) -> str:
        topic = self._settings.topic_for(role)
        if topic == self._settings.topic_for(INPUT):
            raise WenliuError(f"The {role} topic is the input topic, {topic}: that would loop.")
        return topic
