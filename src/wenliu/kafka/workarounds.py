"""Everything that reaches into aiokafka's private parts.

For each, tests/stream/test_workarounds.py shows that aiokafka still has the fault.
"""

import struct
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

import msgspec
from aiokafka import (
    AIOKafkaClient,
    AIOKafkaConsumer,
    AIOKafkaProducer,
    ConsumerRecord,
    TopicPartition,
    errors,
)
from aiokafka.conn import AIOKafkaConnection
from aiokafka.consumer import fetcher
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.protocol import api, types
from aiokafka.protocol.commit import OffsetFetchRequest
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.group import JoinGroupRequest, SyncGroupRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.offset import OffsetRequest
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.record import default_records, memory_records

from wenliu.kafka.unpacking import PIECE_BYTES, pieces

# Clients and their connections

PROMPT_SECONDS, _PATIENT_SECONDS = 3, 40
# These move data, queue behind one that does, or wait for the group's other members.
_SLOW_REQUESTS = FetchRequest, OffsetRequest, ProduceRequest, JoinGroupRequest, SyncGroupRequest


def client_of(consumer: AIOKafkaConsumer) -> AIOKafkaClient:
    return consumer._client


def amend_connections(client: AIOKafkaClient) -> None:
    """Call this before the client starts."""
    connect = client._get_conn

    async def amended(*arguments: Any, **options: Any) -> AIOKafkaConnection | None:
        if connection := await connect(*arguments, **options):
            connection.__class__ = _Connection
        return connection

    client._get_conn, client._request_timeout_ms = amended, PROMPT_SECONDS * 1000


class _Connection(AIOKafkaConnection):  # type: ignore[misc]
    def send(self, request: api.Request, expect_response: bool = True) -> Awaitable[Any]:
        # With one timeout for all, a frozen broker would take longer to notice than a session.
        slow = isinstance(request, _SLOW_REQUESTS)
        self._request_timeout = _PATIENT_SECONDS if slow else PROMPT_SECONDS
        if isinstance(request, MetadataRequest):
            request._allow_auto_topic_creation = False  # Kafka would give it one replica
        response: Awaitable[Any] = super().send(request, expect_response)
        return _or_group_error(response) if isinstance(request, OffsetFetchRequest) else response


async def _or_group_error(answering: Awaitable[Any]) -> Any:
    """aiokafka overlooks this code, and takes the reply for a group that has no offsets."""
    response = await answering
    if code := getattr(response, "error_code", 0):
        raise errors.for_code(code)()
    return response


def closers(client: AIOKafkaConsumer | AIOKafkaProducer) -> list[Callable[[], Awaitable[None]]]:
    """aiokafka's `stop` waits for ever on an absent broker. These end its tasks one by one."""
    if isinstance(client, AIOKafkaProducer):
        return [client._sender.close, client.client.close]
    group = client._coordinator
    beats = [group._stop_heartbeat_task] if isinstance(group, GroupCoordinator) else []
    return [*beats, client._fetcher.close, client._client.close]


class InvalidRecordError(errors.BrokerResponseError):  # type: ignore[misc]
    """As from a compacted topic, for a record with no key. aiokafka calls it `UnknownError`."""

    errno, message = 87, "INVALID_RECORD"


errors.kafka_errors[InvalidRecordError.errno] = InvalidRecordError

# Offsets and topic ids


def positions(consumer: AIOKafkaConsumer) -> dict[TopicPartition, int]:
    """Of the partitions that have one, at once. The public call would wait for the others."""
    consumed = consumer._subscription.subscription.assignment.all_consumed_offsets()
    return {partition: position.offset for partition, position in consumed.items()}


def forget_offsets(consumer: AIOKafkaConsumer, is_void: Callable[[str, str], bool]) -> None:
    """Overlook committed offsets by topic and metadata, which aiokafka writes but hides."""
    read = consumer._coordinator._do_fetch_commit_offsets

    async def valid(partitions: list[TopicPartition]) -> dict[TopicPartition, Any]:
        found = await read(partitions)
        return {to: at for to, at in found.items() if not is_void(to.topic, at.metadata or "")}

    consumer._coordinator._do_fetch_commit_offsets = valid


async def topic_id(consumer: AIOKafkaConsumer, topic: str) -> str | None:
    """None if the topic is not to be seen, and empty from a broker that has no topic ids."""
    client = client_of(consumer)
    try:
        found = await client.send(client.get_random_node(), _TopicIdRequest(topic))
    except NotImplementedError:
        return "" if topic in await consumer.topics() else None
    if found.error_code:
        return None
    return struct.pack(">qq", *found.id).hex() if any(found.id) else ""


_STRING, _UUID = types.CompactString("utf-8"), types.Schema(*[("half", types.Int64)] * 2)
_TAGS = "tags", types.TaggedFields
_BROKER = ("id", types.Int32), ("host", _STRING), ("port", types.Int32), ("rack", _STRING), _TAGS


class _TopicIdResponse(api.Response):  # type: ignore[misc]
    """Metadata v10, as far as the first topic's id. aiokafka stops at v5, which has none."""

    API_KEY, API_VERSION = 3, 10
    SCHEMA = types.Schema(
        ("throttle_time_ms", types.Int32),
        ("brokers", types.CompactArray(*_BROKER)),
        ("cluster_id", _STRING),
        ("controller_id", types.Int32),
        ("topics", types.UnsignedVarInt32),
        ("error_code", types.Int16),
        ("name", _STRING),
        ("id", _UUID),
    )


class _TopicIdStruct(api.RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION, FLEXIBLE_VERSION, RESPONSE_TYPE = 3, 10, True, _TopicIdResponse
    SCHEMA = types.Schema(
        ("topics", types.CompactArray(("id", _UUID), ("name", _STRING), _TAGS)),
        ("allow_auto_topic_creation", types.Boolean),
        ("include_cluster_authorized_operations", types.Boolean),
        ("include_topic_authorized_operations", types.Boolean),
        _TAGS,
    )


class _TopicIdRequest(api.Request[_TopicIdStruct]):  # type: ignore[misc]
    API_KEY = 3

    def __init__(self, topic: str) -> None:
        self._topic = topic

    def build(self, _: object) -> _TopicIdStruct:
        return _TopicIdStruct([((0, 0), self._topic, {})], False, False, False, {})


# Records


def _is_abort_marker(_: object, batch: Any) -> bool:
    """Compaction leaves control batches that are empty, on which aiokafka raises."""
    return any(fetcher.ControlRecord.parse(marker.key) == fetcher.ABORT_MARKER for marker in batch)


fetcher.PartitionRecords._contains_abort_marker = _is_abort_marker


def read_in_pieces() -> None:
    """For the rest of the process, unpack about a megabyte of a partition at each `getmany`.

    aiokafka unpacks a batch whole, and raises on a header name that is not UTF-8.
    """
    fetcher.MemoryRecords, fetcher.FetchResult.getall = _Batches, _take_a_piece
    fetcher.ConsumerRecord = _Record


# With the fields of aiokafka's dataclass, in a third of the time, and no work for the collector.
_Record = msgspec.defstruct("ConsumerRecord", list(ConsumerRecord.__annotations__), gc=False)


def _take_a_piece(result: Any, max_records: int | None = None) -> list[Any]:
    taken: list[Any] = []
    if result.check_assignment(result._topic_partition):
        records, batches = result._partition_records, result._partition_records._records
        batches.unpacked, drained = 0, False
        for record in records:
            taken.append(record)
            if len(taken) == max_records or batches.unpacked >= PIECE_BYTES:
                break
        else:
            drained = True
        result._update_position()
        result._partition_records = None if drained else records
    return taken


class _Batches(memory_records._MemoryRecordsPy):  # type: ignore[misc]
    unpacked = 0

    def next_batch(self) -> Any:
        raw = bytes(self._next_slice)
        self._cache_next()
        if raw[self.MAGIC_OFFSET] < 2:  # from before Kafka 0.11
            return memory_records.MemoryRecords(raw).next_batch()
        return _Batch(raw, self)


class _Batch:
    def __init__(self, raw: bytes, batches: _Batches) -> None:
        self._raw, self._batches = raw, batches
        whole = default_records.DefaultRecordBatch(raw)
        self.validate_crc, self.producer_id = whole.validate_crc, whole.producer_id
        self.base_offset, self.next_offset = whole.base_offset, whole.next_offset
        self.is_control_batch = whole.is_control_batch
        self.is_transactional = whole.is_transactional

    def __iter__(self) -> Iterator[Any]:
        for piece in pieces(self._raw):
            self._batches.unpacked += len(piece)
            try:
                yield from default_records.DefaultRecordBatch(piece)
            except UnicodeDecodeError:  # aiokafka skips the records that come a second time
                lenient = default_records._DefaultRecordBatchPy(piece)
                lenient._buffer = _LenientBytes(piece)
                yield from lenient


class _LenientBytes(bytearray):
    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return _LenientBytes(item) if isinstance(index, slice) else item

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)
