"""Whatever the order of confirmations, offsets never pass an unconfirmed record."""

from aiokafka import ConsumerRecord
from hypothesis import given
from hypothesis import strategies as st

from wenliu.workers.ledger import BATCH_BYTES, LONG_VALUE_BYTES, Ledger

SIZES = st.sampled_from([-1, 0, 10, LONG_VALUE_BYTES, LONG_VALUE_BYTES + 1, 2 * BATCH_BYTES])
RECORDS = st.tuples(st.integers(0, 2), st.sampled_from([None, b"a", b"b"]), SIZES)
FETCHES = st.lists(st.lists(RECORDS, max_size=20), max_size=5)


def entered(fetches):
    ledger, batches, records = Ledger(), [], []
    for fetch in fetches:
        fetched = [
            ConsumerRecord("in", partition, len(records) + n, 0, 0, key, None, None, 0, size, ())
            for n, (partition, key, size) in enumerate(fetch)
        ]
        records += fetched
        batches += ledger.enter(fetched)
    return ledger, batches, records


@given(FETCHES)
def test_batches_hold_every_record_once_and_long_ones_travel_alone(fetches):
    _, batches, records = entered(fetches)
    assert [record for batch in batches for record in batch.records] == records
    for batch in batches:
        sizes = [record.serialized_value_size for record in batch.records]
        assert len(sizes) == 1 or (max(sizes) <= LONG_VALUE_BYTES and sum(sizes) <= BATCH_BYTES)


@given(FETCHES)
def test_a_batch_waits_for_just_the_earlier_ones_that_share_a_key(fetches):
    _, batches, _ = entered(fetches)
    keys = [{record.key for record in batch.records if record.key} for batch in batches]
    for index, batch in enumerate(batches):
        assert batch.after == [batches[n].confirmed for n in range(index) if keys[n] & keys[index]]


@given(FETCHES, st.randoms())
def test_commits_stay_behind_unconfirmed_records_and_end_after_the_last(fetches, random):
    ledger, batches, records = entered(fetches)
    waiting, committed = list(records), {}
    for batch in random.sample(batches, len(batches)):
        waiting = [record for record in waiting if record not in batch.records]
        ledger.confirm(batch)
        committed |= {tp.partition: offset for tp, offset in ledger.take_committable().items()}
        assert all(record.offset >= committed.get(record.partition, 0) for record in waiting)
    assert committed == {record.partition: record.offset + 1 for record in records}
