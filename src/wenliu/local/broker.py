"""The embedded broker: librdkafka's mock cluster, which speaks Kafka's protocol over TCP."""

import ctypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from wenliu.local.archive import VERSIONS, Archive
from wenliu.local.forwarder import forward
from wenliu.local.processes import LOOPBACK
from wenliu.schemas.errors import needs_extra

PARTITIONS = 4
BROKER_ID = 1


class MockCluster:
    """confluent-kafka has no Python binding for the mock cluster, but its library exports it."""

    def __init__(self) -> None:
        with needs_extra("local", "The embedded broker"):
            from confluent_kafka import Producer, cimpl  # noqa: F401

        # Symbols are looked up through the extension, in the librdkafka that it links.
        self._library = library = ctypes.CDLL(cimpl.__file__)
        for function in ("conf_new", "new", "mock_cluster_new"):
            getattr(library, f"rd_kafka_{function}").restype = ctypes.c_void_p
        library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p

        options = ctypes.c_void_p(library.rd_kafka_conf_new())
        library.rd_kafka_conf_set(options, b"log_level", b"0", None, ctypes.c_size_t(0))
        self._owner = ctypes.c_void_p(library.rd_kafka_new(0, options, None, ctypes.c_size_t(0)))
        self._cluster = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(self._owner, 1))
        self.private_port = int(self.call("cluster_bootstraps").rpartition(b":")[2])
        self.call("group_initial_rebalance_delay_ms", 0)

    def call(self, function: str, *arguments: object) -> Any:
        """Call `rd_kafka_mock_<function>` of rdkafka_mock.h on this cluster."""
        return getattr(self._library, f"rd_kafka_mock_{function}")(self._cluster, *arguments)

    def create_topic(self, topic: str, partitions: int = PARTITIONS) -> None:
        self.call("topic_create", topic.encode(), partitions, 1)

    def advertise(self, port: int) -> None:
        self.call("broker_set_host_port", BROKER_ID, LOOPBACK.encode(), port)

    def close(self) -> None:
        self.call("cluster_destroy")
        self._library.rd_kafka_destroy(self._owner)


@asynccontextmanager
async def embedded_broker(port: int, archive: Archive | None = None) -> AsyncIterator[MockCluster]:
    """Without an archive it drops a partition's oldest records past 5 MiB, as retention would."""
    cluster = MockCluster()
    try:
        for key, versions in VERSIONS.items() if archive else ():
            cluster.call("set_apiversion", key, versions[0], versions[-1])
        cluster.advertise(port)
        async with forward(port, cluster.private_port, archive):
            yield cluster
    finally:
        cluster.close()
