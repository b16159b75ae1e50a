"""The Faust app: an agent that answers batches, the HTTP pages, and the worker's life cycle.

Faust's own consumer commits after failed sends and costs 60 times as much for each message, so
`Delivery` does the consuming and hands whole batches to the agent over a channel.
"""

import asyncio
import gc
import logging
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import faust
from aiokafka import ConsumerRecord
from faust.app.base import BootStrategy
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from wenliu.runtime.concurrency import all_or_first_error, first_to_finish, until_interrupted
from wenliu.schemas.errors import WenliuError
from wenliu.schemas.messages import DEAD_LETTER
from wenliu.workers import logs
from wenliu.workers.answers import Answerer, Answers
from wenliu.workers.delivery import Answer, Delivery
from wenliu.workers.health import Health
from wenliu.workers.ledger import BATCHES_IN_FLIGHT
from wenliu.workers.outputs import Outputs
from wenliu.workers.replicas import Replicas
from wenliu.workers.settings import Configuration, WorkerSettings

log = logging.getLogger(__name__)


def run(configuration: Configuration) -> None:
    """Work until SIGTERM or Ctrl-C, then finish and commit the batches in flight."""
    logs.configure(configuration.worker.log_level)
    # A batch is many small objects without cycles; collecting every 700 would only rescan them.
    gc.freeze()
    gc.set_threshold(100_000)
    with tempfile.TemporaryDirectory(prefix="wenliu-faust-") as state:
        until_interrupted(_serve(configuration, state))
    log.info("Stopped.")


async def _serve(configuration: Configuration, state: str) -> None:
    health = Health(configuration.worker.stall_timeout)
    replicas = Replicas(configuration.models, configuration.triton)
    answerer = Answerer(configuration, replicas.analyze)
    outputs = Outputs(configuration.kafka, answerer, health)

    async def require_topics() -> None:
        await outputs.require_topics([DEAD_LETTER])  # reports on Kafka even while Triton is away
        await outputs.require_topics(await replicas.tasks())

    app = _create_app(configuration.worker, state)
    delivery = Delivery(configuration, _add_agent(app, answerer), outputs, health)
    _add_pages(app, health)
    try:
        await app.start()
    except OSError as error:
        address = f"{configuration.worker.http_host}:{configuration.worker.http_port}"
        raise WenliuError(f"Cannot serve HTTP on {address}: {error.strerror}.") from None
    app.flow_control.resume()
    try:
        await first_to_finish(
            delivery.run(),
            health.keep_checking("triton", "models", replicas.refresh),
            health.keep_checking("kafka", "output", require_topics),
        )
    finally:
        await all_or_first_error([outputs.close(), replicas.close()])
        await app.stop()


class _AgentsAndWebOnly(BootStrategy):
    enable_kafka = False
    enable_sensors = False


class _App(faust.App):
    BootStrategy = _AgentsAndWebOnly
    logger = logging.getLogger("faust.app")


def _create_app(settings: WorkerSettings, state: str) -> faust.App:
    app = _App(
        "wenliu",
        datadir=state,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=settings.http_port is not None,
        web_bind=settings.http_host,
        web_port=settings.http_port,
    )
    app.web.blueprints = type(app.web.blueprints)()  # Faust's own pages are about its tables
    return app


@dataclass(repr=False)
class _Job:
    records: Sequence[ConsumerRecord]
    reply: asyncio.Future[Answers]


def _add_agent(app: faust.App, answerer: Answerer) -> Answer:
    """Returns the function that asks the agent, and raises whatever the agent's work raised."""
    channel = app.channel()

    async def answer_batches(jobs: Any) -> None:
        async for job in jobs:
            if not job.reply.cancelled():
                await _reply(job, answerer)

    async def ask(records: Sequence[ConsumerRecord]) -> Answers:
        job = _Job(records, asyncio.get_running_loop().create_future())
        await channel.put(job)  # type: ignore[arg-type]
        return await job.reply

    app.agent(channel, concurrency=BATCHES_IN_FLIGHT)(answer_batches)
    return ask


async def _reply(job: _Job, answerer: Answerer) -> None:
    # Left to Faust, an exception would restart the agent and drop the batch.
    work = asyncio.create_task(answerer.answer(job.records))
    job.reply.add_done_callback(lambda _: work.cancel())
    await asyncio.wait([work])
    error = None if work.cancelled() else work.exception()
    if job.reply.done():
        return
    if error:
        job.reply.set_exception(error)
    else:
        job.reply.set_result(work.result())


def _add_pages(app: faust.App, health: Health) -> None:
    async def readyz(view: Any, _: Any) -> Any:
        ready = not health.problems
        return view.json(
            {"ready": ready, "problems": health.problems}, status=200 if ready else 503
        )

    async def healthz(view: Any, _: Any) -> Any:
        stalled = health.stalled()
        return view.json({"stalled": stalled}, status=503 if stalled else 200)

    async def metrics(view: Any, _: Any) -> Any:
        return view.bytes(generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    for page in (readyz, healthz, metrics):
        app.page(f"/{page.__name__}")(page)
