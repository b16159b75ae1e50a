"""Start and stop aiokafka clients, and say why when they cannot connect."""

import asyncio
import logging
import ssl
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import (
    ClusterAuthorizationFailedError,
    IncompatibleBrokerVersion,
    KafkaConnectionError,
    KafkaError,
    UnknownError,
)

from wenliu.kafka import workarounds
from wenliu.schemas.errors import Unavailable, WenliuError
from wenliu.settings import KafkaSettings, reveal

log = logging.getLogger(__name__)

CONNECTION_ERRORS = (KafkaError, OSError)  # which includes timeouts and TLS failures
CONNECT_SECONDS = 10
_STOP_SECONDS = 1.5
_NO_PRODUCER_ID = (ClusterAuthorizationFailedError, IncompatibleBrokerVersion, UnknownError)


async def start_consumer(settings: KafkaSettings, **options: Any) -> AIOKafkaConsumer:
    consumer = AIOKafkaConsumer(
        enable_auto_commit=False,
        isolation_level="read_committed",
        # Short, as a partition that is ready for more must wait for the fetch of the idle ones.
        fetch_max_wait_ms=50,
        fetch_max_bytes=8 << 20,
        **_common(settings),
        **options,
    )
    await _start(consumer, settings)
    return consumer


class _Admin(AIOKafkaAdminClient):  # type: ignore[misc]
    stop = AIOKafkaAdminClient.close  # as the other clients call it


async def start_admin(settings: KafkaSettings) -> AIOKafkaAdminClient:
    admin = _Admin(**_common(settings))
    await _start(admin, settings)
    return admin


async def start_producer(settings: KafkaSettings) -> AIOKafkaProducer:
    """Idempotence spares duplicates on retries. Delivery and order hold without it."""
    producer = AIOKafkaProducer(acks="all", enable_idempotence=True, **_common(settings))
    try:
        await _start(producer, settings)
    except Unavailable as error:
        if not isinstance(error.__context__, _NO_PRODUCER_ID):
            raise
        log.info("The broker gives no producer id, so a retried send may be stored twice.")
        producer = AIOKafkaProducer(acks="all", **_common(settings))
        await _start(producer, settings)
    return producer


async def stop(client: AIOKafkaConsumer | AIOKafkaProducer) -> None:
    with suppress(*CONNECTION_ERRORS):
        async with asyncio.timeout(_STOP_SECONDS):
            await client.stop()
            return
    for close in workarounds.closers(client):
        with suppress(*CONNECTION_ERRORS):
            await asyncio.wait_for(close(), _STOP_SECONDS / 5)


async def partitions_of(client: AIOKafkaClient, topic: str) -> list[int]:
    """Brokers that create topics on demand do so when asked this."""
    for attempt in range(5):
        if partitions := client.cluster.partitions_for_topic(topic):
            return sorted(partitions)
        await asyncio.sleep(0.1 * attempt)
        client.add_topic(topic)
        if not await client.force_metadata_update():
            raise Unavailable("No Kafka broker answers.")
    if topic in client.cluster.unauthorized_topics:
        raise Unavailable(f"Kafka does not authorise this user for the topic {topic}.")
    raise Unavailable(f"The topic {topic} does not exist.")


def describe(error: BaseException) -> str:
    name, message = type(error).__name__, str(error)
    return message if name in message else f"{name}: {message}".removesuffix(": ")


async def _start(client: AIOKafkaConsumer | AIOKafkaProducer, settings: KafkaSettings) -> None:
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            await client.start()
    except BaseException as error:
        await stop(client)
        if not isinstance(error, CONNECTION_ERRORS):
            raise
        cause = await _diagnose(settings) or describe(error)
        raise Unavailable(f"Cannot connect to Kafka at {settings.brokers}: {cause}") from None


async def _diagnose(settings: KafkaSettings) -> str | None:
    """aiokafka's bootstrap hides why it failed, be it a password, a certificate or the port."""
    host, port, _ = collect_hosts(settings.brokers)[0]
    try:
        (await create_conn(host, port, request_timeout_ms=3000, **_security(settings))).close()
    except (KafkaConnectionError, ConnectionResetError) as error:
        return f"{describe(error)}. It hung up: does it expect TLS, a client certificate or SASL?"
    except CONNECTION_ERRORS as error:
        return describe(error)
    return None


def _common(settings: KafkaSettings) -> dict[str, Any]:
    try:
        collect_hosts(settings.brokers)
    except ValueError:
        raise WenliuError(f"--brokers takes HOST:PORT, not {settings.brokers!r}.") from None
    # Partitions added to a topic are noticed within the metadata's age.
    options = {"client_id": "wenliu", "metadata_max_age_ms": 30_000}
    return {"bootstrap_servers": settings.brokers, **options, **_security(settings)}


def _security(settings: KafkaSettings) -> dict[str, Any]:
    implied = settings.kafka_ca_file or settings.kafka_cert_file or settings.sasl_mechanism
    tls = implied if settings.kafka_tls is None else settings.kafka_tls
    options: dict[str, Any] = {"security_protocol": "PLAINTEXT"}
    if tls:
        options = {"security_protocol": "SSL", "ssl_context": _tls_context(settings)}
    if settings.sasl_mechanism:
        options |= {
            "security_protocol": f"SASL_{options['security_protocol']}",
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": reveal(settings.sasl_password, settings.sasl_password_file),
        }
    return options


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca_file)
        if settings.kafka_cert_file:
            context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file, "")
    except ssl.SSLError as error:
        raise WenliuError(f"Kafka's TLS files are not unencrypted PEM that fits: {error}") from None
    return context
