"""The messages between fetch and commit: which may be published, and what may be committed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from aiokafka import ConsumerRecord, TopicPartition

from wenliu.analyzer import Outcome
from wenliu.formats.codec import Format

if TYPE_CHECKING:
    from wenliu.kafka.registry import Schema

# Enough for three batches to be analysed while one gathers.
HELD_MESSAGES = 16_384
HELD_BYTES = 3 << 20
# A partition that holds less than this part of them is read whatever the others hold.
_OWN_SHARE = 1 / 64


class Event(NamedTuple):
    """What `--enrich` will add the results to."""

    format: Format
    value: bytes
    is_as_sent: bool = False  # so that its own content-type still holds
    schema: "Schema | None" = None


class Message(msgspec.Struct, eq=False):
    record: ConsumerRecord
    headers: dict[str, str]
    size: int  # what it counts towards HELD_BYTES
    outcome: Outcome | None = None
    confirmed: bool = False
    event: Event | None = None
    span: Any = None  # if it is traced

    def __repr__(self) -> str:
        return "Message"  # its fields would put its text into a traceback


class Ledger:
    """Messages may be confirmed in any order, but an offset never passes an unconfirmed one."""

    def __init__(self) -> None:
        self.unconfirmed: defaultdict[TopicPartition, list[Message]] = defaultdict(list)
        self._ends: dict[TopicPartition, int] = {}
        self._committed: dict[TopicPartition, int] = {}
        self._bytes: Counter[TopicPartition] = Counter()

    def hold(self, partition: TopicPartition, messages: list[Message]) -> None:
        self.unconfirmed[partition] += messages
        self._ends[partition] = messages[-1].record.offset + 1
        self._bytes[partition] += sum([message.size for message in messages])

    def advance(self, positions: Mapping[TopicPartition, int]) -> bool:
        """Note that every record before these is held. Returns whether any is news."""
        moved = positions.items() - self._ends.items()
        self._ends.update(moved)
        return bool(moved)

    def __len__(self) -> int:
        return sum(map(len, self.unconfirmed.values()))

    def crowded(self) -> set[TopicPartition]:
        """The partitions that are not to be read for now."""
        if len(self) < HELD_MESSAGES and self._bytes.total() < HELD_BYTES:
            return set()
        return {
            partition
            for partition, held in self.unconfirmed.items()
            if max(len(held) / HELD_MESSAGES, self._bytes[partition] / HELD_BYTES) >= _OWN_SHARE
        }

    def publishable(self) -> list[Message]:
        """Those that have an outcome, unless an earlier message with their key has none."""
        ready = []
        for messages in self.unconfirmed.values():
            held_keys = set()
            for message in messages:
                if message.outcome is None:
                    held_keys.add(message.record.key)
                elif message.record.key is None or message.record.key not in held_keys:
                    ready.append(message)
        return ready

    def confirm(self, confirmed: Iterable[Message]) -> None:
        for message in confirmed:
            message.confirmed, message.outcome = True, None
        for partition, messages in self.unconfirmed.items():
            self._bytes[partition] -= sum([each.size for each in messages if each.confirmed])
            messages[:] = [message for message in messages if not message.confirmed]

    def take_committable(self) -> dict[TopicPartition, int]:
        """The offsets that have moved since the last call."""
        firsts = {place: held[0].record.offset for place, held in self.unconfirmed.items() if held}
        known, self._committed = self._committed, self._ends | firsts
        return dict(self._committed.items() - known.items())
