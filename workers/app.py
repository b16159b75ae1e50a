"""The Faust app: its agent, its HTTP pages, and the worker's life cycle.

Faust's own consumer commits after failed sends and costs 60 times as much for each message, so
`Delivery` does the consuming.
"""

import gc
import logging
import tempfile
from typing import Any

import faust
from faust.app.base import BootStrategy
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from wenliu.runtime.concurrency import all_or_first_error, first_to_finish, until_interrupted
from wenliu.schemas.errors import WenliuError
from wenliu.schemas.messages import DEAD_LETTER
from wenliu.workers import logs
from wenliu.workers.batcher import Batcher
from wenliu.workers.delivery import Delivery
from wenliu.workers.health import Health
from wenliu.workers.recovery import Recovery
from wenliu.workers.replicas import Replicas
from wenliu.workers.settings import Configuration, WorkerSettings

log = logging.getLogger(__name__)


def run(configuration: Configuration) -> None:
    """Work until SIGTERM or Ctrl-C, then finish and commit the batches in flight."""
    logs.configure(configuration.worker.log_level)
    # The messages in hand are many small objects without cycles; collecting would rescan them.
    gc.freeze()
    gc.set_threshold(400_000)
    with tempfile.TemporaryDirectory(prefix="wenliu-faust-") as state:
        until_interrupted(_serve(configuration, state))
    log.info("Stopped.")


async def _serve(configuration: Configuration, state: str) -> None:
    health = Health(configuration.worker.stall_timeout)
    replicas = Replicas(configuration.models, configuration.triton)
    analyze = Recovery(replicas, health).analyze

    async def require_topics() -> None:
        await delivery.outputs.require_topics([DEAD_LETTER])  # even while Triton is away
        await delivery.outputs.require_topics(await replicas.tasks())

    app = _create_app(configuration.worker, state)
    batcher = Batcher(app, analyze, replicas, configuration.worker.latency_target)
    delivery = Delivery(configuration, batcher, health)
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
        await app.stop()
        await all_or_first_error([delivery.outputs.close(), replicas.close()])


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
