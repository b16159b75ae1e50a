"""Segmentation and the bare forward passes on length-sorted batches: no Kafka, no Triton."""

import time
from collections.abc import Sequence

from wenliu.analyzer import Analyzer
from wenliu.api import BATCH_TEXTS
from wenliu.engines import Model
from wenliu.engines.in_process import InProcessEngine
from wenliu.schemas.manifest import Manifest, Segmenter
from wenliu.schemas.messages import Request
from wenliu.tensors.arrays import Array, Tensors
from wenliu.text import normalise, segment


class TimedEngine(InProcessEngine):
    seconds = 0.0

    async def infer(self, model: Model[Manifest], inputs: Tensors) -> Sequence[Array]:
        start = time.thread_time()
        outputs = self._run(model.name, inputs)
        self.seconds += time.thread_time() - start
        return outputs


async def floor(engine: TimedEngine, requests: Sequence[Request]) -> tuple[float, list[object]]:
    """The CPU seconds of those two steps alone, and the results that every arm must give."""
    analyzer = Analyzer(engine, await engine.models())
    engine.seconds, segmenting, results = 0.0, 0.0, []
    for first in range(0, len(requests), BATCH_TEXTS):
        batch = requests[first : first + BATCH_TEXTS]
        start = time.thread_time()
        segment(normalise([request.text for request in batch]), Segmenter(name="rjieba"))
        segmenting += time.thread_time() - start
        results += [result for outcome in await analyzer.analyze(batch) for result in outcome]
    return segmenting + engine.seconds, results
