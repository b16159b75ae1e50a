"""Record batches as a broker stores them."""

import struct

from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.util import calc_crc32c

_CONTROL = 0x20


def batch_of(records, codec=0):
    builder = DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, 1 << 30)
    for offset, (key, value, headers) in enumerate(records):
        builder.append(offset, 1000 + offset, key, value, headers)
    return bytes(builder.build())


def commit_marker(*, emptied=False):
    """What ends a transaction. Compaction removes its record, and keeps the batch."""
    batch = bytearray(batch_of([(struct.pack(">hh", 0, 1), bytes(6), [])]))
    batch[22] |= _CONTROL
    if emptied:
        batch[57:] = bytes(4)
    struct.pack_into(">i", batch, 8, len(batch) - 12)
    struct.pack_into(">I", batch, 17, calc_crc32c(bytes(batch[21:])))
    return bytes(batch)
