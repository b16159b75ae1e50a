"""Start and stop aiokafka clients, and say why when they cannot connect."""

import asyncio
import logging
import ssl
from collections.abc import Awaitable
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
_HUNG_UP = "It hung up: does it expect TLS, a client certificate or SASL?"
_NO_PRODUCER_ID = (ClusterAuthorizationFailedError, IncompatibleBrokerVersion, UnknownError)


async def start_consumer(settings: KafkaSettings, **options: Any) -> AIOKafkaConsumer:
    consumer = AIOKafkaConsumer(
        enable_auto_commit=False,
        isolation_level="read_committed",
        # Short, as a partition that is ready for more must wait for the fetch of the idle ones.
        fetch_max_wait_ms=50,
        fetch_max_bytes=8 << 20,
        **await _common(settings),
        **options,
    )
    workarounds.amend_connections(workarounds.client_of(consumer))
    await _start(consumer, settings)
    return consumer


class _Admin(AIOKafkaAdminClient):  # type: ignore[misc]
    stop = AIOKafkaAdminClient.close  # as the other clients call it


async def start_admin(settings: KafkaSettings) -> AIOKafkaAdminClient:
    admin = _Admin(**await _common(settings))
    await _start(admin, settings)
    return admin


async def start_producer(settings: KafkaSettings) -> AIOKafkaProducer:
    """Idempotence spares duplicates on retries. Delivery and order hold without it."""
    try:
        return await _start_producer(settings, enable_idempotence=True)
    except Unavailable as error:
        if not isinstance(error.__context__, _NO_PRODUCER_ID):
            raise
        log.info("The broker gives no producer id, so a retried send may be stored twice.")
        return await _start_producer(settings)


async def _start_producer(settings: KafkaSettings, **options: Any) -> AIOKafkaProducer:
    producer = AIOKafkaProducer(acks="all", **await _common(settings), **options)
    workarounds.amend_connections(producer.client)
    await _start(producer, settings)
    return producer


async def stop(client: AIOKafkaConsumer | AIOKafkaProducer) -> None:
    if not await _finishes(client.stop(), _STOP_SECONDS):
        for close in workarounds.closers(client):
            await _finishes(close(), _STOP_SECONDS / 5)


async def _finishes(closing: Awaitable[None], seconds: float) -> bool:
    """In a task of its own, as aiokafka may raise a `CancelledError` that is not ours."""
    (error,) = await asyncio.gather(asyncio.wait_for(closing, seconds), return_exceptions=True)
    return error is None


async def partitions_of(client: AIOKafkaClient, topic: str) -> list[int]:
    for attempt in range(5):
        if partitions := client.cluster.partitions_for_topic(topic):
            return sorted(partitions)
        await asyncio.sleep(0.1 * attempt)
        client.add_topic(topic)
        if not await client.force_metadata_update():
            raise Unavailable("No Kafka broker answers.")
    if topic in client.cluster.unauthorized_topics:
        raise Unavailable(f"Kafka does not authorise this user for the topic {topic}.")
    raise Unavailable(f"The topic {topic} does not exist. Run `wenliu create-topics`.")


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
        raise _cannot_connect(settings, describe(error)) from None


async def reachable_broker(settings: KafkaSettings) -> str:
    """The first bootstrap broker that lets us in.

    aiokafka waits on each in turn, and hides why they fail: a password, a certificate or the port.
    """
    try:
        hosts = collect_hosts(settings.brokers, randomize=False)
    except ValueError:
        raise WenliuError(f"--brokers takes HOST:PORT, not {settings.brokers!r}.") from None
    options = {"request_timeout_ms": workarounds.PROMPT_SECONDS * 1000, **_security(settings)}

    async def greet(host: str, port: int) -> str:
        (await create_conn(host, port, **options)).close()
        return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

    greetings, causes = [asyncio.create_task(greet(host, port)) for host, port, _ in hosts], []
    try:
        for greeting in asyncio.as_completed(greetings):
            try:
                return await greeting
            except (KafkaConnectionError, ConnectionResetError) as error:
                causes.append(f"{describe(error)}. {_HUNG_UP}")
            except CONNECTION_ERRORS as error:
                causes.append(describe(error))
    finally:
        for each in greetings:
            each.cancel()
        await asyncio.gather(*greetings, return_exceptions=True)
    raise _cannot_connect(settings, "; ".join(dict.fromkeys(causes)))


def secrets(settings: KafkaSettings) -> list[bytes]:
    """What the files of passwords and certificates hold now."""
    tls = settings.kafka_ca_file, settings.kafka_cert_file, settings.kafka_key_file
    return [file.read_bytes() for file in (settings.sasl_password_file, *tls) if file]


def _cannot_connect(settings: KafkaSettings, cause: str) -> Unavailable:
    return Unavailable(f"Cannot connect to Kafka at {settings.brokers}: {cause}")


async def _common(settings: KafkaSettings) -> dict[str, Any]:
    # Partitions added to a topic are noticed within the metadata's age.
    options = {"client_id": "wenliu", "metadata_max_age_ms": 30_000, **_security(settings)}
    return {"bootstrap_servers": await reachable_broker(settings), **options}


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
    if settings.sasl_mechanism == "OAUTHBEARER":
        from wenliu.kafka.oauth import ClientCredentials  # aiohttp is slow to import

        options["sasl_oauth_token_provider"] = ClientCredentials(settings)
    return options


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca_file)
        context.check_hostname = settings.kafka_check_hostname
        if settings.kafka_cert_file:
            context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file, "")
    except ssl.SSLError as error:
        raise WenliuError(f"Kafka's TLS files are not unencrypted PEM that fits: {error}") from None
    return context
