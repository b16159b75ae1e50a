"""The Faust app: its agent, its HTTP pages, and the worker's life cycle.

Faust's own consumer commits after failed sends and costs 60 times as much for each message, so
`Delivery` does the consuming.
"""

import asyncio
import errno
import gc
import logging
import tempfile
from collections.abc import Callable, Coroutine, Iterator
from contextlib import closing, contextmanager
from typing import Any, NoReturn, cast

import faust
from faust.app.base import BootStrategy
from faust.web.drivers.aiohttp import Web

from wenliu.kafka.decoding import open_registry
from wenliu.runtime.concurrency import all_or_first_error, first_to_finish, until_interrupted
from wenliu.schemas.errors import WenliuError
from wenliu.schemas.messages import DEAD_LETTER
from wenliu.workers import logs
from wenliu.workers.batcher import Batcher
from wenliu.workers.delivery import Delivery
from wenliu.workers.enrich import EnrichingCodec
from wenliu.workers.health import Health
from wenliu.workers.records import RecordCodec
from wenliu.workers.recovery import Recovery
from wenliu.workers.replicas import Replicas
from wenliu.workers.settings import Configuration, is_loopback
from wenliu.workers.tracing import Tracing, open_tracing
from wenliu.workers.web import probes
from wenliu.workers.web.access import Access
from wenliu.workers.web.api import Api
from wenliu.workers.web.routes import add_api

log = logging.getLogger(__name__)

_COLLECT_SECONDS = 3


def run(configuration: Configuration, *, page: bool = False) -> None:
    """Work until SIGTERM or Ctrl-C, then finish and commit the batches in flight."""
    level = configuration.worker.log_level
    run_until_stopped(lambda state: _work(configuration, state, page=page), level)


def run_until_stopped(serve: Callable[[str], Coroutine[Any, Any, None]], log_level: str) -> None:
    """`serve` is given a folder for Faust's state."""
    logs.configure(log_level)
    gc.freeze()
    gc.set_threshold(100_000)  # for the imports still to come; then see `collect_garbage`
    with tempfile.TemporaryDirectory(prefix="wenliu-faust-") as state:
        until_interrupted(serve(state))
    log.info("Stopped.")


async def collect_garbage(health: Health) -> NoReturn:
    """By the clock. By a count, it would rescan every batch, or let garbage pile up to a pause."""
    await health.until_ready()
    gc.freeze()
    gc.disable()
    while True:
        await asyncio.sleep(_COLLECT_SECONDS)
        gc.collect()


async def _work(configuration: Configuration, state: str, *, page: bool) -> None:
    kafka = configuration.kafka
    async with open_registry(configuration.worker) as registry:
        codec = (EnrichingCodec if kafka.enrich else RecordCodec)(configuration, registry)
        with closing(open_tracing(kafka.group)) as tracing:
            await _serve(configuration, codec, tracing, state, page=page)


async def _serve(
    configuration: Configuration, codec: RecordCodec, tracing: Tracing, state: str, *, page: bool
) -> None:
    health = Health(configuration.worker.stall_timeout)
    replicas = Replicas(configuration.models, configuration.triton)
    analyze = tracing.around(Recovery(replicas, health).analyze)

    async def require_topics() -> None:
        await delivery.outputs.require_topics([DEAD_LETTER])  # even while Triton is away
        await delivery.outputs.require_topics(
            configuration.kafka.result_roles(await replicas.tasks())
        )

    settings = configuration.worker
    app = create_app(state, settings.http_host, settings.http_port)
    batcher = Batcher(app, analyze, replicas, settings.latency_target)
    delivery = Delivery(configuration, codec, batcher, health, tracing)
    site = cast(Web, app.web).web_app
    probes.add_probes(site, health)
    if page and is_loopback(settings.http_host):
        add_api(site, Api(app, replicas, health, settings.latency_target), Access(), probes.PATHS)
    with listening_on(settings.http_host, settings.http_port, "--http-port"):
        await app.start()
    app.flow_control.resume()
    try:
        await first_to_finish(
            delivery.run(),
            health.keep_checking("triton", "models", replicas.refresh),
            health.keep_checking("kafka", "output", require_topics),
            collect_garbage(health),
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


def create_app(state: str, host: str = "127.0.0.1", port: int | None = None) -> faust.App:
    app = _App(
        "wenliu",
        datadir=state,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=port is not None,
        web_bind=host,
        web_port=port,
    )
    app.web.blueprints = type(app.web.blueprints)()  # Faust's own pages are about its tables
    return app


@contextmanager
def listening_on(host: str, port: int | None, option: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        taken = error.errno == errno.EADDRINUSE
        cause = f"the port is in use. Choose another with {option}" if taken else error.strerror
        raise WenliuError(f"Cannot serve HTTP on {host}:{port}: {cause}.") from None
