"""Quix Streams, which batches in sinks. It commits once every sink has been flushed."""

from functools import cache

import msgspec
from confluent_kafka import KafkaError, KafkaException, Producer
from quixstreams import Application
from quixstreams.models import TopicAdmin, TopicConfig, TopicManager
from quixstreams.sinks import BaseSink

from benchmarks.peers import HEADERS, Answer
from wenliu.schemas.messages import INPUT
from wenliu.settings import KafkaSettings


def run(kafka: KafkaSettings, answer: Answer, batch: int) -> None:
    app = Application(
        kafka.brokers,
        consumer_group=kafka.group,
        auto_offset_reset="earliest",
        commit_every=batch,
        commit_interval=0.3,  # long enough to read the largest batch
        consumer_poll_timeout=0.1,
        topic_manager=TopicManager(_MetadataOnly(kafka.brokers), kafka.group),
        loglevel="WARNING",
    )
    texts = app.topic(kafka.topic_for(INPUT), value_deserializer="bytes")
    app.dataframe(texts).sink(_AnsweringSink(kafka, answer))
    app.run()


class _AnsweringSink(BaseSink):
    """`BatchingSink` would give each partition a smaller batch of its own."""

    def __init__(self, kafka: KafkaSettings, answer: Answer) -> None:
        super().__init__()
        self._answer, self._topic_for = answer, cache(kafka.topic_for)
        self._records: list[tuple[bytes, bytes | None, int]] = []
        # librdkafka's own producer, as Quix's wrapper polls it after every record.
        self._producer = Producer(
            {
                "bootstrap.servers": kafka.brokers,
                "enable.idempotence": True,
                "linger.ms": 100,
                "queue.buffering.max.messages": 0,  # no limit
                "delivery.report.only.error": True,
                "on_delivery": _raise,
            }
        )

    def add(self, value, key, timestamp, headers, topic, partition, offset) -> None:
        self._records.append((value, key, partition))

    def flush(self) -> None:
        records, self._records = self._records, []
        answers = self._answer([value for value, _, _ in records])
        produce, headers = self._producer.produce, list(HEADERS.items())
        for (_, key, partition), results in zip(records, answers, strict=True):
            for result in results:
                value = msgspec.msgpack.encode(result)
                produce(self._topic_for(result["task"]), value, key, partition, headers=headers)
        self._producer.flush()


def _raise(error: KafkaError, _: object) -> None:
    """Comes out of `flush`, and so stops the commit."""
    raise KafkaException(error)


class _MetadataOnly(TopicAdmin):
    """Quix asks for its topics' settings when it starts, and the embedded broker has none."""

    def inspect_topics(self, topic_names: list[str], timeout: float = 30) -> dict[str, TopicConfig]:
        topics = self.list_topics(timeout)
        return {name: TopicConfig(len(topics[name].partitions), 1) for name in topic_names}
