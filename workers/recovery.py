"""Wait out Triton's outages, and find the text that causes one by its time or its memory."""

import asyncio
import random
from collections.abc import Sequence
from functools import partial

from more_itertools import divide

from wenliu.analyzer import Outcome
from wenliu.schemas.errors import BadMessage
from wenliu.schemas.messages import AnyRequest
from wenliu.workers.health import Health
from wenliu.workers.replicas import Interrupted, Replicas

# Many parts, as each one that fails may cost a restart of Triton.
_PARTS = 16
_TRIES_ALONE = 3


class Recovery:
    def __init__(self, replicas: Replicas, health: Health) -> None:
        self._replicas, self._health = replicas, health
        self._searching = asyncio.Lock()  # so that one batch is not blamed for another's crash

    async def analyze(self, requests: Sequence[AnyRequest]) -> list[Outcome]:
        """Takes as long as Triton is away."""
        if not isinstance(outcomes := await self._attempt(requests, probe=False), Interrupted):
            return outcomes
        async with self._searching:
            return await self._in_parts(requests)

    async def _in_parts(self, requests: Sequence[AnyRequest]) -> list[Outcome]:
        parts = [list(part) for part in divide(min(_PARTS, len(requests)), requests)]
        return [outcome for part in parts for outcome in await self._part(part)]

    async def _part(self, requests: Sequence[AnyRequest]) -> list[Outcome]:
        """A failure counts only against a replica that has just passed its probe."""
        for tried in range(_TRIES_ALONE):
            # Out of step with other workers, which may be trying a text that crashes Triton.
            await asyncio.sleep(random.uniform(0, tried))
            if not isinstance(outcomes := await self._attempt(requests, probe=True), Interrupted):
                return outcomes
            if len(requests) > 1:
                return await self._in_parts(requests)
        detail = f"Triton stops or times out on this text, and on no probe. {outcomes}"
        return [BadMessage("inference_failed", detail)]

    async def _attempt(
        self, requests: Sequence[AnyRequest], *, probe: bool
    ) -> list[Outcome] | Interrupted:
        try:
            attempt = partial(self._replicas.analyze, requests, probe=probe)
            return await self._health.persist("triton", attempt)
        except Interrupted as error:
            self._health.report("triton", str(error))
            return error
