"""One test's topics and workers, seen through a Kafka client and codecs that are not ours."""

import json
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from uuid import uuid4

import msgpack
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from support.background import eventually
from support.worker import Worker, wenliu
from wenliu.local.broker import PARTITIONS

KEYS = 17


@dataclass
class Output:
    role: str
    key: bytes | None
    headers: dict
    fields: dict


class Deployment:
    def __init__(self, broker, triton, folder, tasks=("sentiment",), *, create_input=True):
        self.broker, self.tasks, self._folder = broker, tasks, folder
        self.prefix = f"t{uuid4().hex[:8]}"
        self.input = f"{self.prefix}.text"
        self.kafka = {
            "brokers": broker.address,
            "topic_prefix": self.prefix,
            "group": self.prefix,
        }
        self.triton, self.workers, self.sent, self._outputs = triton, [], 0, []
        topics = [f"{self.prefix}.{role}" for role in (*tasks, "dead-letter")]
        for topic in topics + [self.input] * create_input:
            broker.create_topic(topic)
        self._client = {
            "bootstrap.servers": broker.address,
            "log_level": 0,
            "reconnect.backoff.max.ms": 200,
        }
        self._producers = {}
        self._consumer = Consumer(
            self._client | {"group.id": self.prefix, "enable.auto.commit": False}
        )
        self._consumer.assign(
            [TopicPartition(t, p, OFFSET_BEGINNING) for t in topics for p in range(PARTITIONS)]
        )

    def start_worker(self, **settings):
        log = self._folder / f"worker-{len(self.workers)}.log"
        self.workers.append(Worker(log, **{**self.kafka, "triton": self.triton, **settings}))
        return self.workers[-1]

    def command(self, *arguments, **options):
        return wenliu(*arguments, **self.kafka, **options)

    def producer(self, **options):
        key = repr(options)
        if key not in self._producers:
            limits = {"message.max.bytes": 4 << 20, "max.in.flight": 1}
            self._producers[key] = Producer(self._client | limits | options)
        return self._producers[key]

    def produce(self, *values, options=None, **record):
        producer = self.producer(**options or {})
        for value in values:
            encoded = json.dumps(value).encode() if isinstance(value, dict) else value
            producer.produce(self.input, encoded, **record)
        assert producer.flush(60) == 0

    def send(self, count, **options):
        """Numbered requests, whose id decides their key and their right answer."""
        producer = self.producer(**options)
        for number in range(self.sent, self.sent + count):
            request = {"id": number, "text": f"第{number}单很{'好差'[number % 2]}"}
            producer.produce(self.input, json.dumps(request), f"k{number % KEYS}")
        assert producer.flush(60) == 0
        self.sent += count

    @contextmanager
    def under_load(self):
        stop = threading.Event()

        def keep_sending():
            self.send(20)
            while not stop.wait(0.05) and self.sent < 50_000:
                self.send(20)

        with ThreadPoolExecutor(1) as background:
            sending = background.submit(keep_sending)
            try:
                yield
            finally:
                stop.set()
                sending.result()

    def outputs(self, role=None):
        for message in self._consumer.consume(100_000, 0.05):
            if not message.error():
                headers = dict(message.headers())
                loads = json.loads if b"json" in headers["content-type"] else msgpack.loads
                name = message.topic().removeprefix(f"{self.prefix}.")
                self._outputs.append(Output(name, message.key(), headers, loads(message.value())))
        return [output for output in self._outputs if role in (None, output.role)]

    def wait_for(self, count, role=None):
        eventually(lambda: len(self.outputs(role)) >= count)
        return self.outputs(role)

    def answered(self):
        """Each id's first result, in the order of their publication."""
        firsts = {}
        for output in self.outputs(self.tasks[0]):
            firsts.setdefault(output.fields["id"], output)
        return firsts

    def keeps_answering(self):
        answered = len(self.answered())
        eventually(lambda: len(self.answered()) > answered)

    def committed(self):
        partitions = [TopicPartition(self.input, number) for number in range(PARTITIONS)]
        return sum(max(each.offset, 0) for each in self._consumer.committed(partitions, 30))

    def assert_nothing_lost(self, labels=(("positive", "negative"),), seconds=60):
        """`labels` holds each model version's answers."""
        assert self.sent, "nothing was sent"
        sent, deadline = set(range(self.sent)), time.monotonic() + seconds
        while (lost := len(sent - self.answered().keys())) and time.monotonic() < deadline:
            pass
        assert lost == 0, f"{lost} of {self.sent} messages were lost"
        assert self.outputs("dead-letter") == []
        by_key = defaultdict(list)
        for number, output in self.answered().items():
            assert output.fields["label"] == labels[output.fields["model_version"] - 1][number % 2]
            assert output.key == f"k{number % KEYS}".encode()
            by_key[output.key].append(number)
        assert all(numbers == sorted(numbers) for numbers in by_key.values())

    def close(self):
        for worker in self.workers:
            worker.kill()
            print(worker.log())  # shown when the test fails
        self._consumer.close()
