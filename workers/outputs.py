"""Publish messages' outcomes, for as long as that takes."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import cast

from wenliu.kafka.publisher import Invalid, Publisher, Record, Refused, TooLarge
from wenliu.runtime.concurrency import all_or_first_error
from wenliu.schemas.errors import BadMessage, Reason, SchemaNeeded, Unavailable, WenliuError
from wenliu.schemas.messages import DEAD_LETTER
from wenliu.settings import KafkaSettings
from wenliu.tasks import labels_of
from wenliu.workers import metrics
from wenliu.workers.health import Health
from wenliu.workers.ledger import Message
from wenliu.workers.logs import fields
from wenliu.workers.records import RecordCodec, default_id_of

log = logging.getLogger(__name__)
_Results = tuple[list[Message], list[Record]]  # side by side


class Outputs:
    def __init__(self, settings: KafkaSettings, codec: RecordCodec, health: Health) -> None:
        self._settings, self._codec, self._health = settings, codec, health
        self._publisher = Publisher(settings)
        self._compacted: set[str] = set()

    async def require_topics(self, roles: Iterable[str]) -> None:
        for role in roles:
            await self._publisher.partitions(self._topic(role))

    async def publish(self, messages: Sequence[Message]) -> None:
        """Returns only when the broker has confirmed an output for every message."""
        with metrics.stage("encode"):
            results = await self._encode(messages)
        with metrics.stage("publish"), ExitStack() as afterwards:
            afterwards.callback(self._health.passed, "writes")
            await all_or_first_error(self._send_results(*to, *own) for to, own in results.items())
            refused, answered = defaultdict(list), []
            for message in messages:
                if isinstance(message.outcome, list):
                    answered += message.outcome
                elif message.outcome:
                    refused[message.record.partition].append((message, message.outcome))
            await all_or_first_error(map(self._send_dead_letters, refused, refused.values()))
        labels = Counter([(each["task"], label) for each in answered for label in labels_of(each)])
        metrics.count_confirmed([message.record.timestamp or -1 for message in messages], labels)

    async def close(self) -> None:
        await self._publisher.aclose()

    async def _encode(self, messages: Sequence[Message]) -> dict[tuple[str, int], _Results]:
        """By role and input partition."""
        results: dict[tuple[str, int], _Results] = defaultdict(lambda: ([], []))
        for message in messages:
            while isinstance(message.outcome, list):
                try:
                    encoded = self._codec.results(message, message.outcome)
                except SchemaNeeded as needed:
                    await self._health.wait_for(needed)
                except BadMessage as error:
                    message.outcome = error
                else:
                    for role, record in encoded.items():
                        owners, records = results[role, message.record.partition]
                        owners.append(message)
                        records.append(record)
                    break
        return results

    async def _send_results(
        self, role: str, partition: int, owners: list[Message], records: list[Record]
    ) -> None:
        attempt = partial(self._drain, role, partition, owners, records)
        while records:
            try:
                await self._health.persist("kafka", attempt, "writes")
            except Refused as error:
                reason: Reason = "result_too_large" if type(error) is TooLarge else "result_refused"
                owners[-len(records)].outcome = BadMessage(reason, str(error))
                del records[0]

    async def _send_dead_letters(
        self, partition: int, refusals: list[tuple[Message, BadMessage]]
    ) -> None:
        letters = [self._codec.dead_letter(*refusal) for refusal in refusals]
        owners = [message for message, _ in refusals]
        shrinks: Counter[int] = Counter()

        async def attempt() -> None:
            try:
                await self._drain(DEAD_LETTER, partition, owners, letters)
            except Invalid as error:
                raise Unavailable(str(error)) from None
            except TooLarge as error:
                index = len(refusals) - len(letters)
                shrinks[index] += 1
                smaller = self._codec.dead_letter(*refusals[index], shrink=shrinks[index])
                if smaller[1] == letters[0][1]:  # nothing is left to cut, so the topic is at fault
                    raise Unavailable(str(error)) from None
                letters[0] = smaller

        while letters:
            await self._health.persist("kafka", attempt, "writes")
        for message, error in refusals:
            record = message.record
            metrics.DEAD_LETTERS.labels(error.reason).inc()
            place = {"topic": record.topic, "partition": partition, "offset": record.offset}
            extra = fields(kind=error.reason, reason=error.reason, **place)
            log.warning("A message became a dead letter.", extra=extra)

    async def _drain(
        self, role: str, input_partition: int, owners: list[Message], records: list[Record]
    ) -> None:
        """The input's partition decides the output's, which keeps each key in order."""
        topic = self._topic(role)
        partitions = await self._publisher.partitions(topic)
        partition = partitions[input_partition % len(partitions)]
        # Compressed, an original that fitted the input topic fits here too, even as base64.
        compress = role == DEAD_LETTER
        while records:
            if topic in self._compacted:
                records[:] = map(_with_key, owners[-len(records) :], records)
            try:
                await self._publisher.drain(topic, partition, records, compress=compress)
            except Invalid:
                if records[0][0] is not None:
                    raise
                log.warning("%s wants keys, so TOPIC:PARTITION:OFFSET stands in for none.", topic)
                self._compacted.add(topic)

    def _topic(self, role: str) -> str:
        topic = self._settings.topic_for(role)
        if topic in self._settings.input_topics:
            raise WenliuError(f"The {role} topic is the input topic, {topic}: that would loop.")
        return topic


def _with_key(owner: Message, record: Record) -> Record:
    if record[0] is not None:
        return record
    return cast(Record, (default_id_of(owner).encode(), *record[1:]))
