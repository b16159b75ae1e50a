"""`wenliu create-topics`."""

import asyncio
import sys
from typing import Annotated

import typer
from pydantic import Field

from wenliu.schemas.messages import DEAD_LETTER
from wenliu.settings import KafkaSettings, Names, Settings

_SHIPPED_TASKS = ("question", "sentiment", "typo")


class _WorkersTasks(Settings):
    task: Names = Field([])


def create_topics(
    kafka: KafkaSettings,
    task: Annotated[
        list[str] | None,
        typer.Option(help="A task; repeatable. Default: the usual three, and those in --config."),
    ] = None,
    partitions: Annotated[int, typer.Option(min=1, help="The most workers that can share.")] = 12,
    replication_factor: Annotated[
        int | None, typer.Option(min=1, max=32767, help="Default: 3, or each broker if fewer.")
    ] = None,
) -> None:
    """Create the input, result and dead-letter topics. Those that exist are left as they are."""
    from wenliu.kafka.admin import create_topics

    roles = *kafka.result_roles(task or [*_SHIPPED_TASKS, *_WorkersTasks().task]), DEAD_LETTER
    topics = list(dict.fromkeys([*kafka.input_topics, *map(kafka.topic_for, roles)]))
    configs = {"max.message.bytes": str(kafka.max_message_bytes)}
    creating = create_topics(kafka, topics, partitions, replication_factor, configs)
    asked, present = asyncio.run(creating)
    for topic in topics:
        if not (size := present.get(topic)):
            print(topic, "created")
            continue
        counts = _count(size.partitions, "partition"), _count(size.replicas, "replica")
        print(topic, "exists, with", " and ".join(counts))
        for part, found, wanted in zip(size._fields, size, asked, strict=True):
            if found < wanted:
                print(f"{topic} has fewer {part} than the {wanted} asked for.", file=sys.stderr)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
