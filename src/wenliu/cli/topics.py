"""`wenliu create-topics`."""

import asyncio
from typing import Annotated

import typer

from wenliu.schemas.messages import DEAD_LETTER, INPUT
from wenliu.settings import KafkaSettings

_SHIPPED_TASKS = ("question", "sentiment", "typo")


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
    from wenliu.kafka.admin import create_topics

    roles = INPUT, *(task or _SHIPPED_TASKS), DEAD_LETTER
    topics = list(dict.fromkeys(map(kafka.topic_for, roles)))
    configs = {"max.message.bytes": str(kafka.max_message_bytes)}
    created = asyncio.run(create_topics(kafka, topics, partitions, replication_factor, configs))
    for topic in topics:
        print(topic, "created" if topic in created else "exists")
