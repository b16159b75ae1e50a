"""The API's and the page's paths, and what every call passes through on its way to one."""

import logging
import time
from collections.abc import Container
from functools import partial
from pathlib import Path

from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from wenliu.formats.codec import too_large
from wenliu.schemas.errors import BadMessage
from wenliu.schemas.messages import MAX_VALUE_BYTES
from wenliu.workers import metrics
from wenliu.workers.web.access import Access
from wenliu.workers.web.api import Api
from wenliu.workers.web.openapi import describe
from wenliu.workers.web.refusals import Refusal

_ANALYZE = "/v1/analyze"
_PAGE = Path(__file__).parent / "page"
_PAGE_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


def add_api(app: web.Application, api: Api, access: Access, unguarded: Container[str] = ()) -> None:
    def admit(request: web.Request) -> None:
        if request.path not in unguarded:
            access.check(request)
        if (request.content_length or 0) > MAX_VALUE_BYTES:
            raise too_large()

    async def invite_body(request: web.Request) -> None:
        """Answers `Expect: 100-continue`, so a caller that will be refused sends no body."""
        try:
            admit(request)
        except (Refusal, BadMessage):
            return  # `guard` is next
        if request.version == HttpVersion11 and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            admit(request)
            return await handler(request)
        except Refusal as refusal:
            return refusal.response()
        except BadMessage as error:
            return Refusal.of(error).response()
        except web.HTTPNotFound:
            return Refusal("not_found", "/openapi.json lists the paths.").response()
        except web.HTTPMethodNotAllowed as error:
            allowed = error.headers["Allow"]
            response = Refusal("method_not_allowed", f"This path takes {allowed}.").response()
            response.headers["Allow"] = allowed
            return response

    async def openapi(_: web.Request) -> web.Response:
        return web.json_response(describe(needs_token=access.needs_token))

    app.middlewares.extend([_measure, guard])
    app.router.add_post(_ANALYZE, api.analyze, expect_handler=invite_body)
    app.router.add_get("/v1/tasks", api.tasks)
    app.router.add_get("/openapi.json", openapi)
    for file in _PAGE.iterdir():
        app.router.add_get(f"/{file.name.removesuffix('index.html')}", partial(_send, file))
    logging.getLogger("aiohttp.server").addFilter(_quotes_no_call)


@web.middleware
async def _measure(request: web.Request, handler: Handler) -> web.StreamResponse:
    if request.path != _ANALYZE:
        return await handler(request)
    began = time.perf_counter()
    response = await handler(request)
    metrics.HTTP_CALLS.labels(response.status).observe(time.perf_counter() - began)
    return response


async def _send(file: Path, _: web.Request) -> web.FileResponse:
    return web.FileResponse(file, headers=_PAGE_HEADERS)


def _quotes_no_call(record: logging.LogRecord) -> bool:
    """aiohttp logs a malformed call with its bytes, which may be a text or the token."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, (HttpProcessingError, web.RequestPayloadError))
