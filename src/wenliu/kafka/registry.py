"""Values in Confluent's framing, and the registry that holds their schemas.

Reading and writing never wait. What is not cached raises `SchemaNeeded`, which can fetch it.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple
from uuid import UUID

import httpx2
import msgspec
from aiokafka import ConsumerRecord
from cachetools import LRUCache, TTLCache
from confluent_kafka import schema_registry as confluent

from wenliu.formats import avro, json, protobuf
from wenliu.formats.codec import decode_with, too_large
from wenliu.kafka.connection import describe
from wenliu.kafka.headers import SCHEMA_GUID
from wenliu.schemas.errors import BadMessage, SchemaNeeded, Unavailable
from wenliu.schemas.messages import MAX_VALUE_BYTES, Request, Result
from wenliu.settings import RegistrySettings, reveal

_TIMEOUT_SECONDS = 5
_CACHED = 10_000
_REFUSAL_SECONDS = 2  # short, so that a replay after the cause is fixed does not meet it again
# The registry's own codes. A bare 404 is from a wrong URL, which is no message's fault.
_NO_SUCH_SCHEMA = (40401, 40402, 40403)
_REJECTED = (409, 422)
_ID_BYTES, _GUID_BYTES = 5, 17


@dataclass(frozen=True, eq=False)
class Schema:
    reader: ModuleType
    parsed: Any = None
    definition: Any = None  # of an Avro schema
    references: tuple[Any, ...] = ()

    @property
    def is_avro_record(self) -> bool:
        return isinstance(self.definition, dict) and self.definition["type"] == "record"


class Framed(NamedTuple):
    schema: Schema
    payload: bytes

    def decode(self) -> object:
        if self.schema.reader is json:
            return decode_with(json, self.payload)
        try:
            return self.schema.reader.decode(self.payload, self.schema.parsed)
        except Exception as error:  # the decoders raise all kinds, some of which quote the value
            detail = f"The value does not fit its schema ({type(error).__name__})."
            raise BadMessage("invalid_record", detail) from None


_REQUEST = Schema(avro, avro.parse(avro.REQUEST_SCHEMA), avro.REQUEST_SCHEMA)


class Registry:
    def __init__(self, settings: RegistrySettings) -> None:
        self._settings, self._asking = settings, asyncio.Lock()
        self._client: Any = None
        self._known: LRUCache[Hashable, Any] = LRUCache(_CACHED)
        self._refused: TTLCache[Hashable, BadMessage] = TTLCache(_CACHED, _REFUSAL_SECONDS)

    def unframe(self, record: ConsumerRecord) -> Framed | None:
        """None if the record names no schema, neither in its first bytes nor in a header."""
        if (value := record.value) is None:
            return None
        key: int | UUID
        if len(guid := dict(record.headers).get(SCHEMA_GUID) or b"") == _GUID_BYTES:
            key, payload = UUID(bytes=guid[1:]), value
        elif len(value) >= _ID_BYTES and value[0] == 0:
            key, payload = int.from_bytes(value[1:_ID_BYTES]), value[_ID_BYTES:]
        else:
            return None
        if len(value) > MAX_VALUE_BYTES:
            raise too_large()
        return Framed(self._cached(key, self._fetch, key), payload)

    def write_result(self, topic: str, result: Result) -> bytes:
        kind = avro.kind_of(result)
        prefix: bytes = self._cached((topic, kind), self._register_result, topic, kind)
        return prefix + avro.encode_result(result)

    def write_event(
        self,
        topic: str,
        schema: Schema,
        payload: bytes,
        results: Mapping[str, Result],
        *,
        shared: bool,
    ) -> bytes:
        """`shared` says that the topic carries unrelated schemas, which need a subject each."""
        prefix: bytes = self._cached((topic, schema), self._register_event, topic, schema, shared)
        return prefix + payload + avro.encode_results(results)

    def as_event(self, request: Request) -> Framed:
        return Framed(_REQUEST, avro.encode_request(request))

    async def aclose(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.aclose()

    def _cached(self, key: Hashable, ask: Callable[..., Awaitable[object]], *arguments: Any) -> Any:
        if known := self._known.get(key):
            return known
        if refusal := self._refused.get(key):
            raise BadMessage(refusal.reason, refusal.detail)
        raise SchemaNeeded(partial(self._learn, key, partial(ask, *arguments)))

    async def _learn(self, key: Hashable, ask: Callable[[], Awaitable[object]]) -> None:
        async with self._asking:
            if key in self._known or key in self._refused:
                return
            try:
                self._client = self._client or confluent.AsyncSchemaRegistryClient(self._options())
                self._known[key] = await ask()
            except BadMessage as error:
                self._refused[key] = error
            except (confluent.SchemaRegistryError, httpx2.HTTPError, OSError, ValueError) as error:
                await self.aclose()  # the next client reads the password's file again
                cause = describe(error)[:300]
                raise Unavailable(f"The schema registry does not serve: {cause}") from None

    async def _fetch(self, key: int | UUID) -> Schema:
        client = self._client
        get = client.get_schema if isinstance(key, int) else client.get_schema_by_guid
        name = key if isinstance(key, int) else str(key)
        try:
            found, form = await get(name), None
            if found.schema_type == "JSON":
                return Schema(json)
            if found.schema_type == "PROTOBUF":
                await client.clear_caches()  # which would give the .proto text again
                found = await get(name, fmt=(form := "serialized"))
            references = await self._references(found, form, {})
        except confluent.SchemaRegistryError as error:
            if error.error_code not in _NO_SUCH_SCHEMA:
                raise
            raise BadMessage("unknown_schema", f"The registry has no schema {key}.") from None
        try:
            return _parse(found, references)
        except Exception as error:  # as above, the parsers raise all kinds
            detail = f"The schema {key} cannot be read. {describe(error)[:200]}"
            raise BadMessage("unknown_schema", detail) from None

    async def _references(
        self, schema: Any, form: str | None, found: dict[str, str]
    ) -> dict[str, str]:
        """By name, each after those that it needs."""
        for each in schema.references or ():
            if each.name not in found:
                version = await self._client.get_version(each.subject, each.version, True, form)
                await self._references(version.schema, form, found)
                found[each.name] = version.schema.schema_str
        return found

    async def _register_result(self, topic: str, kind: Any) -> bytes:
        return await self._register(f"{topic}-value", avro.RESULT_SCHEMAS[kind])

    async def _register_event(self, topic: str, schema: Schema, shared: bool) -> bytes:
        suffix = schema.parsed["name"] if shared or schema is _REQUEST else "value"
        subject, definition = f"{topic}-{suffix}", avro.with_results(schema.definition)
        try:
            return await self._register(subject, definition, schema.references)
        except confluent.SchemaRegistryError as error:
            if error.http_status_code not in _REJECTED:
                raise
            detail = f"The registry refuses the event's schema for {subject}: {str(error)[:300]}"
            raise BadMessage("result_refused", detail) from None

    async def _register(self, subject: str, definition: Any, references: Any = ()) -> bytes:
        """Returns the first bytes of each value."""
        schema = confluent.Schema(json.encode(definition).decode(), "AVRO", list(references))
        number: int = await self._client.register_schema(subject, schema)
        return number.to_bytes(_ID_BYTES)

    def _options(self) -> dict[str, Any]:
        given = self._settings
        password = reveal(given.schema_registry_password, given.schema_registry_password_file)
        options = {
            "url": given.schema_registry,
            "basic.auth.user.info": password and f"{given.schema_registry_username}:{password}",
            "ssl.ca.location": given.schema_registry_ca_file,
            "ssl.certificate.location": given.schema_registry_cert_file,
            "ssl.key.location": given.schema_registry_key_file,
        }
        # The caller retries, and says why.
        limits = {"timeout": _TIMEOUT_SECONDS, "max.retries": 0}
        return {name: str(value) for name, value in options.items() if value} | limits


def _parse(found: Any, references: Mapping[str, str]) -> Schema:
    if found.schema_type == "PROTOBUF":
        return Schema(protobuf, protobuf.parse(found.schema_str, references))
    definition = msgspec.json.decode(found.schema_str)
    parsed = avro.parse(definition, [msgspec.json.decode(each) for each in references.values()])
    return Schema(avro, parsed, definition, tuple(found.references or ()))
