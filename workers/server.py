"""`wenliu serve`: the worker's agent and replicas, fed by HTTP in place of Kafka."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NoReturn

from aiohttp import web

from wenliu.runtime.concurrency import first_to_finish
from wenliu.schemas.messages import MAX_VALUE_BYTES
from wenliu.settings import ModelSettings, TritonSettings
from wenliu.workers import metrics
from wenliu.workers.app import collect_garbage, create_app, listening_on, run_until_stopped
from wenliu.workers.batcher import Batcher
from wenliu.workers.health import Health
from wenliu.workers.replicas import Replicas
from wenliu.workers.settings import ServerSettings
from wenliu.workers.web.access import Access
from wenliu.workers.web.api import Api
from wenliu.workers.web.probes import add_probes
from wenliu.workers.web.routes import add_api

_SETTLE_SECONDS = 4  # aiohttp waits this long twice, and shutdown must fit in 10 s
_WATCH_SECONDS = 0.5


def run(models: ModelSettings, triton: TritonSettings, settings: ServerSettings) -> None:
    """Serve until SIGTERM or Ctrl-C, then answer the calls in hand."""
    metrics.leave_out_kafka()
    run_until_stopped(lambda state: _serve(models, triton, settings, state), settings.log_level)


async def _serve(
    models: ModelSettings, triton: TritonSettings, settings: ServerSettings, state: str
) -> None:
    health = Health(settings.stall_timeout, checks=["models"])
    replicas, app = Replicas(models, triton), create_app(state)
    api = Api(app, replicas, health, settings.latency_target)
    site = web.Application(client_max_size=MAX_VALUE_BYTES)
    add_probes(site, health)
    add_api(site, api, Access(settings.token, settings.token_file))

    async def announce(url: str) -> None:
        await health.until_ready()
        print(f"ready triton={triton.triton or 'in-process'} http={url}", flush=True)
        await _note_progress(api.batcher, health)

    async with AsyncExitStack() as running:
        running.push_async_callback(replicas.close)
        await running.enter_async_context(app)
        app.flow_control.resume()
        url = await running.enter_async_context(_listening(site, settings.host, settings.port))
        await first_to_finish(
            health.keep_checking("triton", "models", replicas.refresh),
            announce(url),
            collect_garbage(health),
        )


async def _note_progress(batcher: Batcher, health: Health) -> NoReturn:
    finished = 0
    while True:
        if batcher.is_idle or batcher.finished > finished:
            health.progressed()
        finished = batcher.finished
        await asyncio.sleep(_WATCH_SECONDS)


@asynccontextmanager
async def _listening(site: web.Application, host: str, port: int) -> AsyncIterator[str]:
    """Not Faust's server, which would go on analysing for a caller that has left."""
    runner = web.AppRunner(
        site, access_log=None, handler_cancellation=True, shutdown_timeout=_SETTLE_SECONDS
    )
    await runner.setup()
    try:
        with listening_on(host, port, "--port"):
            await web.TCPSite(runner, host, port, backlog=1024).start()
        host, port, *_ = runner.addresses[0]
        yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    finally:
        await runner.cleanup()
