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
PATHS = {"text_field": "payload.after.body", "id_field": "payload.after.id"}


@dataclass
class Output:
    role: str
    key: bytes | None
    headers: dict
    fields: dict


class Deployment:
    def __init__(
        self, broker, triton, folder, tasks=("sentiment",), *, create_input=True, enrich=False
    ):
        """With `enrich`, requests go as nested events to two topics, and the rest looks alike."""
        self.broker, self.tasks, self._folder = broker, tasks, folder
        self.prefix = f"t{uuid4().hex[:8]}"
        self.input = f"{self.prefix}.text"
        self.kafka = {
            "brokers": broker.address,
            "topic_prefix": self.prefix,
            "group": self.prefix,
        }
        self.inputs, self._enrich = [self.input, *[f"{self.prefix}.more"] * enrich], enrich
        self.roles = ["enriched"] if enrich else tasks
        self._renamed = [f"text={topic}" for topic in self.inputs] * enrich
        self.triton, self.workers, self.sent = triton, [], 0
        self._records, self._outputs, self._decoded = [], [], 0
        topics = [f"{self.prefix}.{role}" for role in (*self.roles, "dead-letter")]
        for topic in topics + self.inputs[0 if create_input else 1 :]:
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
        if self._enrich:
            topics = [*self._renamed, settings.get("topic", "")]
            settings = {"enrich": True, **PATHS, **settings, "topic": ",".join(topics)}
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

    def produce(self, *values, options=None, topic=None, **record):
        producer = self.producer(**options or {})
        for value in values:
            encoded = self._encode(value) if isinstance(value, dict) else value
            producer.produce(topic or self.input, encoded, **record)
        assert producer.flush(60) == 0

    def send(self, count, **options):
        """Numbered requests, whose id decides their key and their right answer."""
        producer = self.producer(**options)
        for number in range(self.sent, self.sent + count):
            request = {"id": number, "text": f"第{number}单很{'好差'[number % 2]}"}
            topic = self.inputs[number % KEYS % len(self.inputs)]
            producer.produce(topic, self._encode(request), f"k{number % KEYS}")
        assert producer.flush(60) == 0
        self.sent += count

    def _encode(self, request):
        if self._enrich:
            row = {"body" if name == "text" else name: each for name, each in request.items()}
            request = {"meta": "web", "payload": {"after": row}}
        return json.dumps(request).encode()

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

    def records(self, role=None):
        self._records += [m for m in self._consumer.consume(100_000, 0.05) if not m.error()]
        return [m for m in self._records if not role or m.topic() == f"{self.prefix}.{role}"]

    def outputs(self, role=None):
        for message in self.records()[self._decoded :]:
            self._decoded += 1
            headers = dict(message.headers())
            loads = json.loads if b"json" in headers["content-type"] else msgpack.loads
            name, fields = message.topic().removeprefix(f"{self.prefix}."), loads(message.value())
            by_role = fields["wenliu"] if name == "enriched" else {name: fields}
            self._outputs += [Output(r, message.key(), headers, f) for r, f in by_role.items()]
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

    def committed(self, topics=None):
        partitions = [
            TopicPartition(t, n) for t in topics or self.inputs for n in range(PARTITIONS)
        ]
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
