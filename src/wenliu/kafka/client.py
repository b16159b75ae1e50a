"""Send requests and read results, asynchronously."""

import logging
from collections.abc import AsyncGenerator, Iterable, Sequence
from typing import Self, cast

from wenliu.formats.codec import CONTENT_TYPES, encode
from wenliu.kafka.decoding import Unreadable, open_registry, read_dead_letter, read_output
from wenliu.kafka.headers import CONTENT_TYPE, OWN_REQUEST, write_headers
from wenliu.kafka.publisher import Record
from wenliu.kafka.reader import Offsets, Reader
from wenliu.kafka.sender import Sender
from wenliu.schemas.errors import BadMessage
from wenliu.schemas.messages import (
    DEAD_LETTER,
    ENRICHED,
    MAX_VALUE_BYTES,
    DeadLetter,
    Request,
    Result,
)
from wenliu.settings import KafkaSettings, RegistrySettings

log = logging.getLogger(__name__)
_MSGPACK = write_headers({CONTENT_TYPE: CONTENT_TYPES["msgpack"], OWN_REQUEST: ""})


class Client:
    """Use with `async with`. Options that are left out come from the `WENLIU_*` environment."""

    def __init__(
        self, brokers: str | KafkaSettings | None = None, registry: RegistrySettings | None = None
    ) -> None:
        if not isinstance(brokers, KafkaSettings):
            brokers = KafkaSettings(brokers=brokers) if brokers else KafkaSettings()
        self._settings, self._registry = brokers, registry or RegistrySettings()
        self._sender = Sender(brokers)
        self._positions: Offsets = {}

    async def __aenter__(self) -> Self:
        async with Reader.open(self._settings) as reader:
            topics = filter(self._settings.is_output, await reader.topics())
            self._positions = await reader.ends(list(topics))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._sender.aclose()

    async def send(self, requests: str | Iterable[str | Request], key: str | None = None) -> int:
        """Returns how many, once the broker has confirmed them. One key's results keep order."""
        listed = [requests] if isinstance(requests, str) else requests
        wrapped = (Request(text=each) if isinstance(each, str) else each for each in listed)
        return await self._sender.send(to_record(request, key) for request in wrapped)

    async def results(
        self, tasks: Sequence[str] = (), *, from_start: bool = False, follow: bool = True
    ) -> AsyncGenerator[Result | DeadLetter]:
        """Everyone's results and dead letters since the client was opened, or last read them.

        `tasks` narrows them; `dead-letter` is one of the names. Without `follow`, it stops at
        what has been published so far. From an enriching worker come its events, but no tombstones.
        """
        settings = self._settings
        async with Reader.open(settings) as reader, open_registry(self._registry) as registry:
            roles = (t if t == DEAD_LETTER or not settings.enrich else ENRICHED for t in tasks)
            named = [*map(settings.topic_for, roles)]
            wanted = named.__contains__ if named else settings.is_output
            dead_letters, enriched = map(settings.topic_for, (DEAD_LETTER, ENRICHED))
            topics = named or [*filter(wanted, await reader.topics())] or [dead_letters]
            known = {} if from_start else self._positions
            starts = {each: known.get(each) for each in await reader.partitions(topics)}
            async for records in reader.read(starts, follow=follow, discover=wanted):
                for record in records:
                    output: object = None
                    is_event = record.topic == enriched
                    try:
                        if record.topic == dead_letters:
                            output = read_dead_letter(record)
                        elif record.value is not None or not is_event:
                            output = await read_output(record, registry, is_event=is_event)
                    except Unreadable as error:
                        log.warning("%s", error)
                    self._positions[record.topic, record.partition] = record.offset + 1
                    if output is not None:
                        yield cast(Result | DeadLetter, output)


def to_record(request: Request, key: str | None = None) -> Record:
    value = encode({name: given for name, given in request if given is not None}, "msgpack")
    if len(value) > MAX_VALUE_BYTES:
        raise BadMessage("value_too_large", f"The request is over {MAX_VALUE_BYTES:,} bytes.")
    return key.encode() if key is not None else None, value, _MSGPACK
