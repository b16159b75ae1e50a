"""`wenliu send`, `wenliu tail` and `wenliu replay`."""

import asyncio
import sys
from collections.abc import Iterable, Iterator
from contextlib import aclosing
from typing import TYPE_CHECKING, Annotated

import typer

from wenliu.cli.inputs import File, Input, Inputs, Texts
from wenliu.formats.codec import encode
from wenliu.schemas.errors import BadMessage, Reason
from wenliu.schemas.messages import DeadLetter
from wenliu.settings import InputSettings, KafkaSettings, RegistrySettings

if TYPE_CHECKING:
    from wenliu.kafka.publisher import Record


def send(
    kafka: KafkaSettings,
    files: InputSettings,
    file: File = None,
    text: Texts = None,
    task: Annotated[list[str] | None, typer.Option(help="Ask only for this; repeatable.")] = None,
    key: Annotated[str | None, typer.Option(help="A Kafka key: results then keep order.")] = None,
) -> None:
    """Produce texts to the input topic. An id defaults to RANDOM:LINE_NUMBER."""
    inputs = Inputs(file, text, files, unique_ids=True)
    from wenliu.kafka.client import to_record
    from wenliu.kafka.sender import Sender

    def records(burst: Iterable[Input]) -> Iterator["Record"]:
        for row, request in burst:
            try:
                if isinstance(request, BadMessage):
                    raise request
                narrowed = task and not request.tasks
                yield to_record(
                    request.model_copy(update={"tasks": task}) if narrowed else request, key
                )
            except BadMessage as error:
                inputs.refuse(row, error)

    async def run() -> int:
        async with aclosing(Sender(kafka)) as sender:
            return sum([await sender.send(records(burst)) for burst in inputs.bursts()])

    print(f"Sent {asyncio.run(run()):,}.", file=sys.stderr)
    inputs.finish()


def tail(
    kafka: KafkaSettings,
    registry: RegistrySettings,
    task: Annotated[
        list[str] | None, typer.Option(help="A task, or dead-letter; repeatable. Default: all.")
    ] = None,
    new: Annotated[bool, typer.Option("--new", help="Skip what is already there.")] = False,
    follow: Annotated[bool, typer.Option(help="Keep waiting for more.")] = True,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
) -> None:
    """Print results, enriched events and dead letters, one a line, as JSON."""
    from wenliu.kafka.client import Client

    async def run() -> None:
        async with (
            Client(kafka, registry) as client,
            aclosing(client.results(task or (), from_start=not new, follow=follow)) as results,
        ):
            printed = 0
            async for result in results:
                fields = result.model_dump() if isinstance(result, DeadLetter) else result
                try:
                    line = encode(fields, "json")
                except BadMessage:  # msgpack holds types that JSON does not
                    line = encode({str(k): _as_json(v) for k, v in fields.items()}, "json")
                sys.stdout.buffer.write(line + b"\n")
                sys.stdout.buffer.flush()
                if (printed := printed + 1) == count:
                    break

    asyncio.run(run())


def _as_json(value: object) -> object:
    try:
        encode(value, "json")
    except BadMessage:
        return repr(value)
    return value


def replay(
    kafka: KafkaSettings,
    reason: Annotated[Reason | None, typer.Option(help="Only those with this reason.")] = None,
    again: Annotated[bool, typer.Option("--again", help="Even those resent before.")] = False,
) -> None:
    """Resend dead letters to the topics that they came from, with their bytes, key and id."""
    from wenliu.kafka.replay import replay

    replayed = asyncio.run(replay(kafka, reason, again=again))
    print(f"Resent {replayed.resent:,}.", file=sys.stderr)
    if replayed.impossible:
        raise typer.Exit(1)
