"""Which dead letters have been resent.

It is a compacted topic, as the offsets of a consumer group expire after seven idle days.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, Self

import msgspec
from aiokafka import ConsumerRecord

from wenliu.kafka.admin import create_topics
from wenliu.kafka.publisher import Publisher, Record
from wenliu.kafka.reader import Reader
from wenliu.schemas.messages import DEAD_LETTER
from wenliu.settings import KafkaSettings

ALL = "all"  # in place of a reason


class _Position(NamedTuple):
    """How far the letters of one reason and partition have been resent."""

    offset: int
    # The latest so far. A topic that is made anew uses the same offsets again, but at later times.
    timestamp: int


_START = _Position(-1, -1)


class ReplayLog:
    def __init__(self, settings: KafkaSettings, publisher: Publisher) -> None:
        self._topic = f"{settings.topic_for(DEAD_LETTER)}.replayed"
        self._group, self._publisher = settings.group, publisher
        self._positions: dict[bytes, _Position] = {}

    @classmethod
    async def open(cls, settings: KafkaSettings, reader: Reader, publisher: Publisher) -> Self:
        log = cls(settings, publisher)
        _, present = await create_topics(
            settings, [log._topic], 1, None, {"cleanup.policy": "compact"}
        )
        if present:
            async for records in reader.read(await reader.beginnings([log._topic]), follow=False):
                for record in records:
                    with suppress(msgspec.DecodeError):  # not written by us
                        position = msgspec.json.decode(record.value or b"", type=_Position)
                        log._positions[record.key] = position
        return log

    def covers(self, letter: ConsumerRecord, reason: str) -> bool:
        """Whether a replay of this reason has got past the letter."""
        position = self._positions.get(self._key(letter, reason), _START)
        return bool(letter.offset <= position.offset and letter.timestamp <= position.timestamp)

    async def advance(self, letters: Sequence[ConsumerRecord], reason: str) -> None:
        moved = set()
        for letter in letters:
            if not self.covers(letter, reason):
                moved.add(key := self._key(letter, reason))
                latest = max(letter.timestamp, self._positions.get(key, _START).timestamp)
                self._positions[key] = _Position(letter.offset, latest)
        records: list[Record] = [(k, msgspec.json.encode(self._positions[k]), []) for k in moved]
        await self._publisher.drain(self._topic, 0, records)

    def _key(self, letter: ConsumerRecord, reason: str) -> bytes:
        return f"{self._group}:{letter.partition}:{reason}".encode()
