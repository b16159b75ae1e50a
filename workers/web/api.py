"""`/v1`: bodies to requests, through the agent's queue, and outcomes to responses."""

from collections import Counter
from collections.abc import Sequence

import faust
from aiohttp import web

from wenliu.analyzer import Outcome
from wenliu.formats.codec import as_fields, decode_value, encode, make_request, too_large
from wenliu.schemas.errors import BadMessage, Unavailable
from wenliu.schemas.messages import MAX_VALUE_BYTES, AnyRequest, Request
from wenliu.tasks import labels_of
from wenliu.workers import metrics
from wenliu.workers.batcher import Batcher
from wenliu.workers.health import Health
from wenliu.workers.replicas import Interrupted, Replicas
from wenliu.workers.web.refusals import Refusal

MAX_TEXTS = 10_000
_HELD_BYTES = 32 * MAX_VALUE_BYTES  # the queue counts only text, and `meta` may be far larger
# What curl and fetch declare for any string, JSON included.
_DEFAULT_TYPES = {"application/x-www-form-urlencoded": "application/json", "text/plain": None}


class Api:
    def __init__(
        self, app: faust.App, replicas: Replicas, health: Health, latency_target: float
    ) -> None:
        self._replicas, self._health = replicas, health
        self.batcher = Batcher(app, self._analyze_batch, replicas, latency_target, name="http")
        self._held_bytes = 0

    async def tasks(self, _: web.Request) -> web.Response:
        self._require_models()
        default = await self._replicas.tasks()
        return web.json_response({"tasks": self._replicas.every_task, "default": default})

    async def analyze(self, call: web.Request) -> web.Response:
        if not (body := await _read(call)):
            raise Refusal("null_value", 'The body is empty. Send a request: {"text": "..."}.')
        declared = call.headers.get("Content-Type")
        message = decode_value(body, _DEFAULT_TYPES.get(call.content_type, declared))
        many = isinstance(message, list)
        requests = _requests(message) if isinstance(message, list) else [_request(message, 0)]
        answers = []
        for index, outcome in enumerate(await self._answer(requests, len(body))):
            if isinstance(outcome, BadMessage):
                raise Refusal.of(outcome, index if many else None)
            answers.append({result["task"]: result for result in outcome})
        encoded = encode(answers if many else answers[0], "json")
        return web.Response(body=encoded, content_type="application/json", charset="utf-8")

    async def _answer(self, requests: Sequence[Request], size: int) -> list[Outcome]:
        self._require_models()
        if self.batcher.is_full(requests) or self._held_bytes >= _HELD_BYTES:
            raise Refusal("queue_full", "Too many texts are waiting. Try again shortly.")
        self._held_bytes += size
        try:
            return await self.batcher.answer(requests)
        except (Unavailable, Interrupted) as error:
            raise Refusal("unavailable", str(error)) from None
        finally:
            self._held_bytes -= size

    async def _analyze_batch(self, requests: Sequence[AnyRequest]) -> list[Outcome]:
        """Callers do not wait out an outage, but one replica that stops should not fail them."""
        self._require_models()
        try:
            outcomes = await self._replicas.analyze(requests, any_task=True)
        except Interrupted as error:
            self._health.report("triton", str(error))
            outcomes = await self._replicas.analyze(requests, any_task=True)
        results = (result for each in outcomes if isinstance(each, list) for result in each)
        metrics.count_results(Counter((r["task"], n) for r in results for n in labels_of(r)))
        return outcomes

    def _require_models(self) -> None:
        if problem := self._health.problems.get("models"):
            raise Refusal("unavailable", problem)


async def _read(call: web.Request) -> bytes:
    try:
        return await call.read()
    except web.HTTPRequestEntityTooLarge:  # chunked or compressed, so its length did not tell
        raise too_large() from None
    except (web.RequestPayloadError, ConnectionError):
        detail = "The body is cut short, or is not in the encoding that its headers name."
        raise Refusal("unreadable_body", detail) from None


def _requests(messages: list[object]) -> list[Request]:
    if len(messages) > MAX_TEXTS:
        detail = f"The array has {len(messages):,} requests; the limit is {MAX_TEXTS:,}."
        raise Refusal("too_many_texts", detail)
    requests = []
    for index, message in enumerate(messages):
        try:
            requests.append(_request(message, index))
        except BadMessage as error:
            raise Refusal.of(error, index) from None
    return requests


def _request(message: object, default_id: int) -> Request:
    return make_request(as_fields(message), default_id)
