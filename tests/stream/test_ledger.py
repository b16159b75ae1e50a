"""Whatever the order of confirmations, offsets never pass an unconfirmed record."""

from aiokafka import ConsumerRecord
from hypothesis import given
from hypothesis import strategies as st

from wenliu.workers.ledger import BATCH_BYTES, BATCHES_IN_FLIGHT, LONG_VALUE_BYTES, Ledger

SIZES = st.sampled_from([-1, 0, 10, LONG_VALUE_BYTES, LONG_VALUE_BYTES + 1, 2 * BATCH_BYTES])
KEYS = st.sampled_from([None, b"a", b"b"])


def records_of(drawn):
    return [
        ConsumerRecord("in", partition, offset, 0, 0, key, None, None, 0, size, ())
        for offset, (partition, key, size) in enumerate(drawn)
    ]


RECORDS = st.lists(st.tuples(st.integers(0, 2), KEYS, SIZES), max_size=60).map(records_of)


def play(records, random):
    """Fetch, begin and confirm in any order. Yields the open batches, and any new one."""
    ledger, unfetched, in_flight = Ledger(), list(records), []
    while unfetched or in_flight:
        if unfetched and ledger.wants_more() and (random.random() < 0.5 or not in_flight):
            ledger.hold([unfetched.pop(0) for _ in range(random.randint(1, len(unfetched)))])
        else:
            ledger.confirm(in_flight.pop(random.randrange(len(in_flight))))
        while batch := ledger.next_batch():
            in_flight.append(batch)
            yield ledger, in_flight, batch
        yield ledger, in_flight, None


@given(RECORDS, st.randoms())
def test_batches_are_bounded_and_hold_every_record_once_in_order(records, random):
    batched = []
    for _, in_flight, batch in play(records, random):
        assert len(in_flight) <= BATCHES_IN_FLIGHT
        if batch:
            batched += batch.records
            sizes = [record.serialized_value_size for record in batch.records]
            assert len(sizes) == 1 or (max(sizes) <= LONG_VALUE_BYTES and sum(sizes) <= BATCH_BYTES)
    assert batched == records


@given(RECORDS, st.randoms())
def test_a_batch_waits_for_just_the_earlier_ones_that_share_a_key(records, random):
    def keys(batch):
        return {record.key for record in batch.records if record.key}

    for _, in_flight, batch in play(records, random):
        if batch:
            assert batch.after == [b.confirmed for b in in_flight[:-1] if keys(b) & keys(batch)]


@given(RECORDS, st.randoms())
def test_commits_stay_behind_unconfirmed_records_and_end_after_the_last(records, random):
    committed = {}
    for ledger, in_flight, _ in play(records, random):
        committed |= {tp.partition: offset for tp, offset in ledger.take_committable().items()}
        owed = [record for batch in in_flight for record in batch.records]
        assert all(record.offset >= committed.get(record.partition, 0) for record in owed)
    assert committed == {record.partition: record.offset + 1 for record in records}
