"""aiokafka as it comes still has each fault. When one of these fails, delete its workaround."""

import asyncio
import runpy
import struct
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest
from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer, TopicPartition, errors
from aiokafka.consumer import fetcher
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.protocol.commit import OffsetFetchResponse_v3
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.record.default_records import DefaultRecordBatch
from aiokafka.record.memory_records import MemoryRecords
from hypothesis import given
from hypothesis import strategies as st

from support.batches import batch_of, commit_marker
from wenliu.kafka import unpacking, workarounds

pytestmark = pytest.mark.filterwarnings("ignore:.*found in sys.modules")
PLACE = TopicPartition("in", 0)


def unamended(module):
    return SimpleNamespace(**runpy.run_module(module.__name__))


def records_in(module, batches):
    return module.PartitionRecords(PLACE, MemoryRecords(batches), [], 0, None, None, True, 1)


def test_asking_for_a_topic_creates_it_and_tells_no_topic_id():
    request = MetadataRequest(["in"]).prepare({MetadataRequest.API_KEY: (0, 13)})
    assert request.allow_auto_topic_creation
    assert request.API_VERSION < 10


async def test_every_request_has_the_same_timeout(embedded):
    client = AIOKafkaClient(bootstrap_servers=embedded.address, request_timeout_ms=7000)
    await client.bootstrap()
    connections = [await client._get_conn(client.get_random_node(), group=g) for g in (0, 1)]
    await client.close()
    assert [each._request_timeout for each in connections] == [7, 7]


async def test_a_groups_error_reads_as_no_offsets():
    reply = OffsetFetchResponse_v3(0, [], errors.NotCoordinatorForGroupError.errno)
    coordinator = Mock(_send_req=AsyncMock(return_value=reply))
    assert await GroupCoordinator._do_fetch_commit_offsets(coordinator, [PLACE]) == {}


async def test_a_consumer_shows_no_client_no_commit_metadata_and_no_position_at_once():
    consumer = AIOKafkaConsumer(group_id="group")
    committed = {PLACE: SimpleNamespace(offset=5, metadata="note")}
    consumer._coordinator = AsyncMock(**{"fetch_committed_offsets.return_value": committed})
    assert await consumer.committed(PLACE) == 5
    assert not hasattr(consumer, "client")
    assert asyncio.iscoroutinefunction(consumer.position)
    await consumer.stop()


async def test_stopping_waits_on_an_absent_broker(embedded):
    embedded.create_topic("in")
    producer = AIOKafkaProducer(bootstrap_servers=embedded.address, enable_idempotence=True)
    await producer.start()
    await producer.send_and_wait("in", b"")
    with embedded.down():
        await producer.send("in", b"")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(producer.stop(), 1)
    for close in workarounds.closers(producer):
        await close()


async def test_closing_leaks_the_cancellation_of_a_fetch_that_backs_off():
    idle = asyncio.create_task(asyncio.sleep(60))
    closing = Mock(_fetch_task=idle, _fetch_waiters=(), _pending_tasks=[idle])
    with pytest.raises(asyncio.CancelledError):
        await fetcher.Fetcher.close(closing)


def test_invalid_record_is_unknown():
    stock = unamended(errors)
    assert stock.for_code(workarounds.InvalidRecordError.errno) is stock.UnknownError


def test_an_empty_control_batch_raises_but_not_for_us():
    after = struct.pack(">q", 1) + batch_of([(None, b"next", [])])[8:]
    batches = commit_marker(emptied=True) + after
    with pytest.raises(errors.KafkaError, match="did not contain any records"):
        list(records_in(unamended(fetcher), batches))
    assert [record.value for record in records_in(fetcher, batches)] == [b"next"]


def test_a_header_name_that_is_not_utf8_raises():
    batch = batch_of([(None, b"", [("name", b"")])]).replace(b"name", b"\xff" * 4)
    with pytest.raises(UnicodeDecodeError):
        list(DefaultRecordBatch(batch))


def test_a_batch_is_unpacked_before_its_first_record_is_read():
    intact = batch_of([(None, bytes(2 * unpacking.PIECE_BYTES), [])] * 3, codec=1)
    damaged = intact[:-8] + bytes(8)  # gzip's own checksum, which ends the stream
    with pytest.raises(Exception, match=r"(?i)crc|checksum"):
        next(iter(DefaultRecordBatch(damaged)))
    assert len(list(DefaultRecordBatch(next(unpacking.pieces(damaged))))) == 1


FIELDS = st.none() | st.integers(0, 150).map(bytes)
RECORDS = st.tuples(FIELDS, FIELDS, st.lists(st.tuples(st.just("name"), FIELDS), max_size=2))


@given(st.lists(RECORDS, min_size=1, max_size=12), st.integers(1, 4), st.integers(1, 2000))
def test_pieces_hold_the_same_records_but_for_the_excess_of_huge_ones(records, codec, piece_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(unpacking, "PIECE_BYTES", piece_bytes)
        patch.setattr(unpacking, "MAX_RECORD_BYTES", 100)
        pieces = list(unpacking.pieces(batch_of(records, codec)))
    read = [record for piece in pieces for record in DefaultRecordBatch(piece)]
    for offset, (record, (key, value, headers)) in enumerate(zip(read, records, strict=True)):
        assert (record.offset, record.timestamp) == (offset, 1000 + offset)
        whole, cut = (key, value, headers), (key and key[:100], value and value[:100], [])
        size = sum(len(field or b"") for field in (key, value, *(v for _, v in headers)))
        assert (record.key, record.value, record.headers) in (
            [whole, cut] if size > 70 else [whole]
        )
