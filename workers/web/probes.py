"""What Kubernetes and Prometheus ask."""

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from wenliu.workers.health import Health

PATHS = ("/readyz", "/healthz", "/metrics")


def add_probes(app: web.Application, health: Health) -> None:
    async def readyz(_: web.Request) -> web.Response:
        ready = not health.problems
        body = {"ready": ready, "problems": health.problems}
        return web.json_response(body, status=200 if ready else 503)

    async def healthz(_: web.Request) -> web.Response:
        stalled = health.stalled()
        return web.json_response({"stalled": stalled}, status=503 if stalled else 200)

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app.add_routes(map(web.get, PATHS, (readyz, healthz, metrics)))
