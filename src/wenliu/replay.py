"""Resend dead letters to the input topic."""

import logging
from contextlib import aclosing
from dataclasses import dataclass

from aiokafka import ConsumerRecord, TopicPartition

from wenliu.client import decode_output
from wenliu.kafka.headers import CONTENT_TYPE, DEFAULT_ID, TRACEPARENT, read_headers, write_headers
from wenliu.kafka.publisher import Record
from wenliu.kafka.reader import Reader
from wenliu.kafka.sender import Sender
from wenliu.schemas.errors import Reason, WenliuError
from wenliu.schemas.messages import DEAD_LETTER, DeadLetter
from wenliu.settings import KafkaSettings

log = logging.getLogger(__name__)


@dataclass
class Replayed:
    resent: int = 0
    impossible: int = 0


async def replay(settings: KafkaSettings, reason: Reason | None, *, again: bool) -> Replayed:
    """Resend what is there now and, unless `again`, no earlier replay with this reason has sent."""
    topic, replayed = settings.topic_for(DEAD_LETTER), Replayed()
    group = f"{settings.group}.replay.{reason or 'all'}"
    async with Reader.open(settings, group) as reader, aclosing(Sender(settings)) as sender:
        partitions = await reader.ends([topic])
        starts = {each: None if again else await reader.committed(each) for each in partitions}
        async for records in reader.read(starts, follow=False):
            originals = []
            for record in records:
                try:
                    originals += _original(record, reason)
                except WenliuError as error:
                    replayed.impossible += 1
                    log.warning("%s", error)
            replayed.resent += await sender.send(originals)
            await reader.commit({TopicPartition(topic, r.partition): r.offset + 1 for r in records})
    return replayed


def _original(record: ConsumerRecord, reason: Reason | None) -> list[Record]:
    letter = decode_output(record, dead=True)
    if not isinstance(letter, DeadLetter) or reason not in (None, letter.reason):
        return []
    if letter.truncated:
        place = f"{letter.topic}:{letter.partition}:{letter.offset}"
        raise WenliuError(f"The dead letter for {place} was cut to fit. Resend it from there.")
    headers = {
        CONTENT_TYPE: letter.content_type,
        DEFAULT_ID: letter.default_id,
        TRACEPARENT: read_headers(record.headers).get(TRACEPARENT),
    }
    return [(record.key, letter.value, write_headers(headers))]
