"""Resend dead letters to the topics that they came from."""

import logging
from collections import defaultdict
from contextlib import aclosing
from dataclasses import dataclass
from itertools import groupby

from aiokafka import ConsumerRecord, TopicPartition

from wenliu.kafka.decoding import read_dead_letter
from wenliu.kafka.headers import (
    CONTENT_TYPE,
    DEFAULT_ID,
    TIMESTAMP,
    TRACEPARENT,
    read_headers,
    write_headers,
)
from wenliu.kafka.publisher import Publisher, Record, Refused
from wenliu.kafka.reader import Reader
from wenliu.kafka.replay_log import ALL, ReplayLog
from wenliu.kafka.sender import Sender
from wenliu.schemas.errors import Reason, WenliuError
from wenliu.schemas.messages import DEAD_LETTER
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
    """Resend the letters that are there now and, unless `again`, that no replay has sent."""
    replayed, scope = Replayed(), reason or ALL
    sender = Sender(settings, compress=True)  # an original may have fitted only because it was
    async with (
        Reader.open(settings) as reader,
        aclosing(Publisher(settings)) as publisher,
        aclosing(sender),
    ):
        starts = await reader.beginnings([settings.topic_for(DEAD_LETTER)])
        earlier = await ReplayLog.open(settings, reader, publisher)

        def is_due(record: ConsumerRecord) -> bool:
            if not again and (earlier.covers(record, ALL) or earlier.covers(record, scope)):
                return False
            try:
                own = read_dead_letter(record).reason
            except WenliuError:
                return True  # to be named as one that cannot be resent
            return scope in (ALL, own) and (again or not earlier.covers(record, own))

        async for records in reader.read(starts, follow=False):
            due = filter(is_due, records)
            # Long ones go alone, so that the broker's refusal of one stops no other.
            for is_long, run in groupby(due, lambda r: r.serialized_value_size > _LONG_BYTES):
                for letters in [[record] for record in run] if is_long else [list(run)]:
                    await _resend(letters, sender, replayed)
            await earlier.advance(records, scope)
    return replayed


async def _resend(letters: list[ConsumerRecord], sender: Sender, replayed: Replayed) -> None:
    originals = defaultdict(list)
    for letter in letters:
        try:
            place, original = _original(letter)
            originals[place].append(original)
        except WenliuError as error:
            replayed.give_up(letter, error)
    try:
        for place, records in originals.items():
            replayed.resent += await sender.send(records, *place)
    except Refused as error:
        if len(letters) > 1:
            raise
        replayed.give_up(letters[0], error)


def _original(record: ConsumerRecord) -> tuple[TopicPartition, Record]:
    """To its own partition, as producers differ in how they choose one for a key."""
    letter = read_dead_letter(record)
    if letter.truncated:
        place = f"{letter.topic}:{letter.partition}:{letter.offset}"
        raise WenliuError(f"It was cut to fit. The original is at {place}.")
    trace = read_headers(record.headers).get(TRACEPARENT)
    # A letter of release 0.1.0 has only these two of the original's headers.
    own = letter.headers or write_headers({CONTENT_TYPE: letter.content_type, TRACEPARENT: trace})
    timestamp = None if letter.timestamp is None else str(letter.timestamp)
    marks = write_headers({DEFAULT_ID: letter.default_id, TIMESTAMP: timestamp})
    return TopicPartition(letter.topic, letter.partition), (record.key, letter.value, own + marks)
