"""Read what workers write, in any output format."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import TYPE_CHECKING, Any

from aiokafka import ConsumerRecord

from wenliu.formats.codec import as_fields, parse_output, to_dead_letter
from wenliu.schemas.errors import BadMessage, SchemaNeeded, WenliuError, needs_extra
from wenliu.schemas.messages import RESULTS_FIELD, DeadLetter
from wenliu.settings import RegistrySettings

if TYPE_CHECKING:
    from wenliu.kafka.registry import Registry


class Unreadable(WenliuError):
    def __init__(self, record: ConsumerRecord, why: str = "was not written by wenliu.") -> None:
        super().__init__(f"The record at {record.topic}:{record.partition}:{record.offset} {why}")


@asynccontextmanager
async def open_registry(settings: RegistrySettings) -> AsyncIterator["Registry | None"]:
    if not settings.schema_registry:
        yield None
        return
    with needs_extra("registry", "--schema-registry"):
        from wenliu.kafka.registry import Registry
    async with aclosing(Registry(settings)) as registry:
        yield registry


def read_dead_letter(record: ConsumerRecord) -> DeadLetter:
    try:
        return to_dead_letter(parse_output(record.value or b""))
    except (BadMessage, ValueError, TypeError):
        raise Unreadable(record) from None


async def read_output(
    record: ConsumerRecord, registry: "Registry | None", *, is_event: bool
) -> dict[str, Any]:
    """A result, or an enriched event."""
    value = record.value or b""
    try:
        if not value.startswith(b"\0"):
            return parse_output(value, exactly=is_event)
        if not registry:
            raise Unreadable(record, "is Avro. Name the registry with --schema-registry.")
        return await _read_avro(record, registry, is_event=is_event)
    except (BadMessage, ValueError):
        raise Unreadable(record) from None


async def _read_avro(
    record: ConsumerRecord, registry: "Registry", *, is_event: bool
) -> dict[str, Any]:
    from wenliu.formats.avro import restore_result

    try:
        framed = registry.unframe(record)
    except SchemaNeeded as needed:
        await needed.fetch()
        framed = registry.unframe(record)
    fields = as_fields(framed and framed.decode())
    if not is_event:
        return restore_result(fields)
    if results := fields.pop(RESULTS_FIELD, None):
        fields[RESULTS_FIELD] = {task: restore_result(each) for task, each in results.items()}
    return fields
