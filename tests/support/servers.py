"""Small HTTP servers that stand in for a schema registry, an OAuth server and a collector."""

import base64
import json
from contextlib import asynccontextmanager
from uuid import UUID

from aiohttp import web

from wenliu.local.processes import LOOPBACK


@asynccontextmanager
async def serving(*routes, middlewares=()):
    """Yields the URL."""
    app = web.Application(middlewares=middlewares, client_max_size=1 << 26)
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, LOOPBACK, 0).start()
        yield f"http://{LOOPBACK}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def has_login(request, login):
    expected = f"Basic {base64.b64encode(login.encode()).decode()}"
    return request.headers.get("Authorization") == expected


class SchemaRegistry:
    """The part of Confluent's documented REST API that serialisers and deserialisers use."""

    USER, PASSWORD = "reader", "registry secret"

    def __init__(self):
        self.schemas, self.subjects, self.fetches = [], {}, []
        self.is_down, self.incompatible = False, set()

    @asynccontextmanager
    async def running(self):
        routes = (
            web.post("/subjects/{subject:.+}/versions", self._register),
            web.get("/subjects/{subject:.+}/versions/{version}", self._version),
            web.post("/subjects/{subject:.+}", self._look_up),
            web.get("/schemas/ids/{id}", self._by_id),
            web.get("/schemas/guids/{guid}", self._by_id),
            web.get("/associations/{rest:.*}", self._no_associations),
        )
        async with serving(*routes, middlewares=[self._guard]) as self.url:
            self.client = {"url": self.url, "basic.auth.user.info": f"{self.USER}:{self.PASSWORD}"}
            self.settings = {
                "schema_registry": self.url,
                "schema_registry_username": self.USER,
                "schema_registry_password": self.PASSWORD,
            }
            yield self

    @web.middleware
    async def _guard(self, request, handler):
        if self.is_down:
            return _error(500, 50001, "Error in the backend datastore")
        if not has_login(request, f"{self.USER}:{self.PASSWORD}"):
            return _error(401, 401, "Unauthorized")
        return await handler(request)

    async def _register(self, request):
        subject, schema = request.match_info["subject"], json.loads(await request.read())
        if subject in self.incompatible:
            return _error(409, 409, "Schema being registered is incompatible")
        if schema not in self.schemas:
            self.schemas.append(schema)
        number, versions = self.schemas.index(schema) + 1, self.subjects.setdefault(subject, [])
        versions += [number] * (number not in versions)
        return self._answer(request, number, subject=subject, version=versions.index(number) + 1)

    async def _look_up(self, request):
        subject, schema = request.match_info["subject"], json.loads(await request.read())
        number = self.schemas.index(schema) + 1
        version = self.subjects[subject].index(number) + 1
        return self._answer(request, number, subject=subject, version=version)

    async def _version(self, request):
        subject, version = request.match_info["subject"], int(request.match_info["version"])
        return self._answer(request, self.subjects[subject][version - 1], subject=subject)

    async def _by_id(self, request):
        found = request.match_info
        number = int(found["id"]) if "id" in found else UUID(found["guid"]).int
        self.fetches.append(number)
        if not 0 < number <= len(self.schemas):
            return _error(404, 40403, "Schema not found")
        return self._answer(request, number)

    async def _no_associations(self, _):
        return web.json_response([])

    def _answer(self, request, number, **more):
        schema = self.schemas[number - 1] | {"id": number, "guid": str(UUID(int=number)), **more}
        is_protobuf = schema.get("schemaType") == "PROTOBUF"
        if is_protobuf and request.method == "GET" and request.query.get("format") != "serialized":
            schema["schema"] = 'syntax = "proto3";'  # a registry gives .proto text unless asked
        return web.json_response(schema)


def _error(status, code, message):
    return web.json_response({"error_code": code, "message": message}, status=status)
