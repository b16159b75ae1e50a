"""Unpack a compressed record batch a piece at a time: a megabyte of it may hold a gigabyte."""

import gzip
import io
import struct
from collections.abc import Callable, Iterator, Mapping
from typing import Any, BinaryIO

import lz4.frame
import zstandard
from aiokafka.codec import snappy_decode

PIECE_BYTES = 1 << 20
# Of a record that is larger, the key and the value are cut to this, and the headers are left out.
MAX_RECORD_BYTES = 4 << 20

# https://kafka.apache.org/documentation/#recordbatch
_CODEC_AT, _COUNT_AT, _RECORDS_AT = 22, 57, 61
_CODEC_BITS = 0b111
_OPENERS: Mapping[int, Callable[[io.BytesIO], Any]] = {
    1: gzip.open,
    2: lambda packed: io.BytesIO(snappy_decode(packed.read())),  # which packs at most 22 to 1
    3: lz4.frame.open,
    4: lambda packed: io.BufferedReader(zstandard.open(packed)),
}


def pieces(batch: bytes) -> Iterator[bytes]:
    """Uncompressed batches of the same records. Their checksums and lengths are not updated."""
    codec = batch[_CODEC_AT] & _CODEC_BITS
    if not codec:
        yield batch
        return
    head = bytearray(batch[:_COUNT_AT])
    head[_CODEC_AT] ^= codec
    packed = batch[_RECORDS_AT:]
    if len(whole := _OPENERS[codec](io.BytesIO(packed)).read(PIECE_BYTES)) < PIECE_BYTES:
        yield bytes(head) + batch[_COUNT_AT:_RECORDS_AT] + whole
        return
    del whole
    stream, records, size = _OPENERS[codec](io.BytesIO(packed)), [], 0
    (count,) = struct.unpack_from(">i", batch, _COUNT_AT)
    for left in reversed(range(count)):
        records.append(_read_record(stream))
        size += len(records[-1])
        if size >= PIECE_BYTES or not left:
            piece = b"".join([head, len(records).to_bytes(4), *records])
            records, size = [], 0
            yield piece


def _read_record(stream: BinaryIO) -> bytes:
    length = _read_varint(stream)
    if length <= MAX_RECORD_BYTES:
        return _varint(length) + stream.read(length)
    end = stream.tell() + length
    parts = [stream.read(1), _varint(_read_varint(stream)), _varint(_read_varint(stream))]
    for _ in ("key", "value"):  # after the attributes, the time and the offset
        size = _read_varint(stream)
        kept = min(size, MAX_RECORD_BYTES)
        parts += _varint(kept), stream.read(max(kept, 0))
        _skip(stream, size - kept)
    _skip(stream, end - stream.tell())
    record = b"".join([*parts, _varint(0)])
    return _varint(len(record)) + record


def _skip(stream: BinaryIO, size: int) -> None:
    for left in range(size, 0, -PIECE_BYTES):
        stream.read(min(left, PIECE_BYTES))


def _read_varint(stream: BinaryIO) -> int:
    zigzag = shift = 0
    while True:
        (byte,) = stream.read(1)
        zigzag |= (byte & 0x7F) << shift
        if byte < 0x80:
            return (zigzag >> 1) ^ -(zigzag & 1)
        shift += 7


def _varint(number: int) -> bytes:
    zigzag, written = (number << 1) ^ (number >> 63), bytearray()
    while zigzag >= 0x80:
        written.append(zigzag & 0x7F | 0x80)
        zigzag >>= 7
    return bytes([*written, zigzag])
