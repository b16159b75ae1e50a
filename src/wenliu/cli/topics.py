"""`wenliu create-topics`."""

import asyncio
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from wenliu.schemas.errors import Unavailable, WenliuError
from wenliu.schemas.messages import DEAD_LETTER, INPUT
from wenliu.settings import KafkaSettings

_SHIPPED_TASKS = ("question", "sentiment", "typo")
_CREATE_MILLISECONDS = 30_000


def create_topics(
    kafka: KafkaSettings,
    task: Annotated[
        list[str] | None, typer.Option(help="A task; repeatable. Default: the shipped ones.")
    ] = None,
    partitions: Annotated[int, typer.Option(min=1, help="The most workers that can share.")] = 12,
    replication_factor: Annotated[
        int | None, typer.Option(min=1, max=32767, help="Default: 3, or each broker if fewer.")
    ] = None,
) -> None:
    """Create the input, result and dead-letter topics. Those that exist are left as they are."""
    topics = dict.fromkeys(map(kafka.topic_for, (INPUT, *(task or _SHIPPED_TASKS), DEAD_LETTER)))
    asyncio.run(_create(kafka, list(topics), partitions, replication_factor))


async def _create(
    kafka: KafkaSettings, topics: Sequence[str], partitions: int, replicas: int | None
) -> None:
    from aiokafka.errors import TopicAlreadyExistsError, for_code
    from aiokafka.protocol.admin import CreateTopicsRequest

    from wenliu.kafka import connection

    consumer = await connection.start_consumer(kafka)
    try:
        # Asking to create a topic that exists needs a right that its readers often lack.
        present, client = await consumer.topics(), consumer._client
        codes = {topic: (TopicAlreadyExistsError.errno, "") for topic in topics if topic in present}
        if missing := [topic for topic in topics if topic not in present]:
            replicas = replicas or min(3, len(client.cluster.brokers()))
            configs = [("max.message.bytes", str(kafka.max_message_bytes))]
            wanted: list[Any] = [(topic, partitions, replicas, [], configs) for topic in missing]
            controller = client.cluster.controller
            response = await client.send(
                controller.nodeId if controller else client.get_random_node(),
                CreateTopicsRequest(wanted, _CREATE_MILLISECONDS, validate_only=False),
            )
            codes |= {topic: (code, why) for topic, code, why in response.topic_errors}
    except connection.CONNECTION_ERRORS as error:
        raise Unavailable(f"Kafka cannot create topics: {connection.describe(error)}") from None
    finally:
        await connection.stop(consumer)

    for topic, (code, why) in codes.items():
        if code not in (0, TopicAlreadyExistsError.errno):
            raise WenliuError(f"Kafka refuses to create {topic}: {why or for_code(code).__name__}")
        print(topic, "exists" if code else "created")
