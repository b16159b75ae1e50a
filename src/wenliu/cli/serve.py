"""`wenliu serve`, `wenliu worker` and `wenliu dev`."""

import asyncio
from typing import Annotated

import typer

from wenliu.runtime.concurrency import until_interrupted
from wenliu.settings import KafkaSettings, ModelSettings, TopicSettings, TritonSettings
from wenliu.workers.settings import Configuration, ServerSettings, WorkerSettings


def serve(settings: ServerSettings, models: ModelSettings, triton: TritonSettings) -> None:
    """Answer over HTTP, without Kafka, and serve a page to try it on."""
    from wenliu.workers.server import run

    run(models, triton, settings)


def worker(
    kafka: KafkaSettings,
    triton: TritonSettings,
    models: ModelSettings,
    settings: WorkerSettings,
    page: Annotated[bool, typer.Option("--page", hidden=True, help="For `dev`.")] = False,
) -> None:
    """Run a worker: texts from Kafka, through Triton, to results on Kafka."""
    from wenliu.workers.app import run

    run(Configuration(kafka, models, triton, settings), page=page)


def dev(
    topics: TopicSettings,
    models: ModelSettings,
    settings: WorkerSettings,
    port: Annotated[
        int, typer.Option(min=0, max=65535, envvar="WENLIU_PORT", help="The broker's port.")
    ] = 9092,
    triton_port: Annotated[
        int, typer.Option(min=0, max=65535, envvar="WENLIU_TRITON_PORT", help="Triton's gRPC port.")
    ] = 8001,
    no_worker: Annotated[
        bool, typer.Option("--no-worker", envvar="WENLIU_NO_WORKER", help="Start no worker.")
    ] = False,
) -> None:
    """Run an embedded broker, Triton, a worker and the page on loopback, until interrupted."""

    async def run() -> None:
        from wenliu.local.stack import local_stack

        worker = None if no_worker else settings
        async with local_stack(topics, models, worker, port, triton_port) as stack:
            parts = {"brokers": stack.kafka.brokers, "triton": stack.triton or "in-process"}
            parts |= {"http": stack.http} if stack.http else {}
            print("ready", *(f"{name}={address}" for name, address in parts.items()), flush=True)
            await stack.watchdog.run(asyncio.Event().wait())

    until_interrupted(run())
