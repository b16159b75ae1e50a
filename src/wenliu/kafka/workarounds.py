"""Everything that reaches into aiokafka's private parts. Each has a test that pins the reason."""

from collections.abc import Awaitable, Callable
from typing import Any

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.consumer import fetcher
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.record import default_records, memory_records


def client_of(consumer: AIOKafkaConsumer) -> AIOKafkaClient:
    return consumer._client


def closers(client: AIOKafkaConsumer | AIOKafkaProducer) -> list[Callable[[], Awaitable[None]]]:
    """aiokafka's `stop` waits for ever on an absent broker. These end its tasks one by one."""
    if isinstance(client, AIOKafkaProducer):
        return [client._sender.close, client.client.close]
    group = client._coordinator
    beats = [group._stop_heartbeat_task] if isinstance(group, GroupCoordinator) else []
    return [*beats, client._fetcher.close, client._client.close]


def tolerate_any_header_name() -> None:
    """The compiled decoder raises on a header name that is not UTF-8, so use the Python one."""
    fetcher.MemoryRecords = memory_records._MemoryRecordsPy
    memory_records.DefaultRecordBatch = _LenientBatch


class _LenientBytes(bytearray):
    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return _LenientBytes(item) if isinstance(index, slice) else item

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _LenientBatch(default_records._DefaultRecordBatchPy):  # type: ignore[misc]
    _buffer: bytearray

    def _maybe_uncompress(self) -> None:
        super()._maybe_uncompress()
        self._buffer = _LenientBytes(self._buffer)
