"""Resend dead letters to the input topic."""

import logging
from contextlib import aclosing
from dataclasses import dataclass
from itertools import groupby

from aiokafka import ConsumerRecord, TopicPartition

from wenliu.kafka.client import decode_output
from wenliu.kafka.headers import CONTENT_TYPE, DEFAULT_ID, TRACEPARENT, read_headers, write_headers
from wenliu.kafka.publisher import Record, TooLarge
from wenliu.kafka.reader import Reader
from wenliu.kafka.sender import Sender
from wenliu.schemas.errors import Reason, WenliuError
from wenliu.schemas.messages import DEAD_LETTER, DeadLetter
from wenliu.settings import KafkaSettings

log = logging.getLogger(__name__)
_LONG_BYTES = 16 << 10


@dataclass
class Replayed:
    resent: int = 0
    impossible: int = 0

    def give_up(self, letter: ConsumerRecord, error: WenliuError) -> None:
        self.impossible += 1
        log.warning(
            "Not resent, %s:%d:%d: %s", letter.topic, letter.partition, letter.offset, error
        )


async def replay(settings: KafkaSettings, reason: Reason | None, *, again: bool) -> Replayed:
    """Resend what is there now and, unless `again`, no earlier replay with this reason has sent."""
    topic, replayed = settings.topic_for(DEAD_LETTER), Replayed()
    group = f"{settings.group}.replay.{reason or 'all'}"
    sender = Sender(settings, compress=True)  # an original may have fitted only because it was
    async with Reader.open(settings, group) as reader, aclosing(sender):
        partitions = await reader.ends([topic])
        starts = {each: None if again else await reader.committed(each) for each in partitions}
        async for records in reader.read(starts, follow=False):
            # Long ones go alone, so that the broker's refusal of one stops no other.
            for is_long, run in groupby(records, lambda r: r.serialized_value_size > _LONG_BYTES):
                for letters in [[record] for record in run] if is_long else [list(run)]:
                    await _resend(letters, reason, sender, replayed)
            await reader.commit({TopicPartition(topic, r.partition): r.offset + 1 for r in records})
    return replayed


async def _resend(
    letters: list[ConsumerRecord], reason: Reason | None, sender: Sender, replayed: Replayed
) -> None:
    originals = []
    for letter in letters:
        try:
            originals += _original(letter, reason)
        except WenliuError as error:
            replayed.give_up(letter, error)
    try:
        replayed.resent += await sender.send(originals)
    except TooLarge as error:
        if len(letters) > 1:
            raise
        replayed.give_up(letters[0], error)


def _original(record: ConsumerRecord, reason: Reason | None) -> list[Record]:
    letter = decode_output(record, dead=True)
    if not isinstance(letter, DeadLetter) or reason not in (None, letter.reason):
        return []
    if letter.truncated:
        place = f"{letter.topic}:{letter.partition}:{letter.offset}"
        raise WenliuError(f"It was cut to fit. The original is at {place}.")
    headers = {
        CONTENT_TYPE: letter.content_type,
        DEFAULT_ID: letter.default_id,
        TRACEPARENT: read_headers(record.headers).get(TRACEPARENT),
    }
    return [(record.key, letter.value, write_headers(headers))]
