"""Segmentation and the bare forward passes on length-sorted batches: no Kafka, no Triton."""

import asyncio
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.arms import Results
from wenliu.analyzer import Analyzer
from wenliu.api import batches, cost
from wenliu.engines import SHIPPED_MODELS, Model
from wenliu.engines.in_process import InProcessEngine
from wenliu.schemas.manifest import Manifest, Segmenter
from wenliu.schemas.messages import Request
from wenliu.tensors.arrays import Array, Tensors
from wenliu.text import normalise, segment


class _TimedEngine(InProcessEngine):
    seconds = 0.0

    async def infer(self, model: Model[Manifest], inputs: Tensors) -> Sequence[Array]:
        start = time.thread_time()
        outputs = self._run(model.name, inputs)
        self.seconds += time.thread_time() - start
        return outputs


class Floor:
    def __init__(self, models: Path = SHIPPED_MODELS) -> None:
        self._engine = _TimedEngine(models)

    async def run(self, requests: Sequence[Request]) -> tuple[float, Results]:
        """The CPU seconds of those two steps alone, and the results."""
        # On a thread, as the caller's loop also relays the broker.
        return await asyncio.to_thread(asyncio.run, self._run(requests))

    async def _run(self, requests: Sequence[Request]) -> tuple[float, Results]:
        analyzer = Analyzer(self._engine, await self._engine.models())
        self._engine.seconds, segmenting, results = 0.0, 0.0, []
        names = {f"{task}_zh" for task in requests[0].tasks or analyzer.tasks}
        tagged = any(model.manifest.reads_tags for model in analyzer.models if model.name in names)
        for batch in batches(requests, cost):
            start = time.thread_time()
            text = normalise([request.text for request in batch])
            segment(text, Segmenter(name="rjieba"), tagged=tagged)
            segmenting += time.thread_time() - start
            results += [result for outcome in await analyzer.analyze(batch) for result in outcome]
        return segmenting + self._engine.seconds, results
