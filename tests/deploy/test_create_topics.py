from confluent_kafka.admin import AdminClient

from support.worker import wenliu
from wenliu.local.processes import LOOPBACK, free_port


def partitions(broker):
    topics = AdminClient({"bootstrap.servers": broker.address}).list_topics(timeout=30).topics
    return {name: len(topic.partitions) for name, topic in topics.items()}


def test_missing_topics_are_created_and_others_left_alone(tansu):
    tansu.create_topic("reviews")
    before = partitions(tansu)
    done = wenliu("create-topics", "--partitions=2", brokers=tansu.address, topic="text=reviews")
    assert done.returncode == 0, done.stderr
    assert "reviews exists, with 4 partitions and 1 replica\n" in done.stdout
    roles = "question", "sentiment", "typo", "dead-letter"
    assert partitions(tansu) == before | {f"wenliu.{role}": 2 for role in roles}

    again = wenliu("create-topics", "--task=typo", "--task=spam", brokers=tansu.address)
    assert "wenliu.typo exists" in again.stdout
    assert "wenliu.spam created" in again.stdout


def test_the_embedded_broker_makes_topics_of_its_own_size(embedded):
    done = wenliu("create-topics", "--task=spam", brokers=embedded.address)
    assert "wenliu.spam created" in done.stdout
    assert partitions(embedded) == {f"wenliu.{role}": 4 for role in ("text", "spam", "dead-letter")}


def test_a_task_that_the_workers_file_names_gets_its_topic(embedded, tmp_path):
    (file := tmp_path / "wenliu.toml").write_text('task = ["aspect"]')
    done = wenliu("create-topics", "--config", file, brokers=embedded.address)
    assert "wenliu.aspect created" in done.stdout


def test_a_topic_that_is_smaller_than_asked_for_is_named(tansu):
    tansu.create_topic("wenliu.text")
    done = wenliu("create-topics", "--partitions=8", brokers=tansu.address)
    assert "wenliu.text has fewer partitions than the 8 asked for" in done.stderr


def test_an_absent_broker_is_named():
    address = f"{LOOPBACK}:{free_port()}"
    done = wenliu("create-topics", brokers=address)
    assert done.returncode == 1
    assert f"Cannot connect to Kafka at {address}" in done.stderr
