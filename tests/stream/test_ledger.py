"""Whatever the order of answers, keys keep their order and offsets never pass what is owed."""

from aiokafka import ConsumerRecord, TopicPartition
from hypothesis import given
from hypothesis import strategies as st

from wenliu.workers.ledger import HELD_BYTES, Ledger, Message

SIZES = st.sampled_from([0, 10, HELD_BYTES // 3])
KEYS = st.sampled_from([None, b"a", b"b"])
DRAWN = st.lists(st.tuples(st.integers(0, 2), KEYS, SIZES), max_size=60)


def messages_of(drawn):
    return [
        Message(ConsumerRecord("in", partition, at, 0, 0, key, None, None, 0, 0, ()), {}, size)
        for at, (partition, key, size) in enumerate(drawn)
    ]


def play(messages, random):
    """Fetch, answer and publish in any order. Yields each round's published and unanswered."""
    ledger, unfetched, unanswered = Ledger(), list(messages), []
    while unfetched or unanswered:
        crowded = {place.partition for place in ledger.crowded()}
        room = unfetched and unfetched[0].record.partition not in crowded
        if room and (random.random() < 0.7 or not unanswered):
            unanswered.append(message := unfetched.pop(0))
            ledger.hold(TopicPartition("in", message.record.partition), [message])
        else:
            unanswered.pop(random.randrange(len(unanswered))).outcome = []
        ledger.confirm(published := ledger.publishable())
        yield ledger, published, unanswered


def order_key(message):
    return message.record.partition, message.record.key or message.record.offset


@given(DRAWN, st.randoms())
def test_every_message_is_published_once_and_each_key_in_order(drawn, random):
    messages = messages_of(drawn)
    published = [message for _, ready, _ in play(messages, random) for message in ready]
    for key in set(map(order_key, messages)):
        own = [message for message in messages if order_key(message) == key]
        assert [message for message in published if order_key(message) == key] == own


@given(DRAWN, st.randoms())
def test_a_message_waits_only_for_unanswered_ones_with_its_key(drawn, random):
    for ledger, _, unanswered in play(messages_of(drawn), random):
        held = {order_key(message) for run in ledger.unconfirmed.values() for message in run}
        assert held == set(map(order_key, unanswered))


@given(DRAWN, st.randoms())
def test_commits_stay_behind_unconfirmed_messages_and_end_after_the_last(drawn, random):
    messages, committed = messages_of(drawn), {}
    for ledger, _, _ in play(messages, random):
        committed |= {tp.partition: offset for tp, offset in ledger.take_committable().items()}
        owed = [message.record for message in messages if not message.confirmed]
        assert all(record.offset >= committed.get(record.partition, 0) for record in owed)
    assert committed == {m.record.partition: m.record.offset + 1 for m in messages}
