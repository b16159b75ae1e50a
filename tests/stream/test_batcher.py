"""The agent's queue, with no Kafka and models that answer when the test lets them."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from wenliu.api import BATCH_CHARACTERS
from wenliu.schemas.errors import Unavailable
from wenliu.schemas.messages import Request
from wenliu.workers.app import create_app
from wenliu.workers.batcher import LONG_CHARACTERS, Batcher

LONG = "长" * (LONG_CHARACTERS + 1)


def requests_of(*texts):
    return [Request(text=text) for text in texts]


class Caller:
    def __init__(self, app, replicas, target):
        self.begun = asyncio.Queue()
        self.batcher = Batcher(app, self._analyze, range(replicas), target)

    async def _analyze(self, requests):
        texts, finish = [request.text for request in requests], asyncio.Future()
        self.begun.put_nowait((texts, finish))
        await finish
        return texts

    async def ask(self, *texts):
        asking = asyncio.create_task(self.batcher.answer(requests_of(*texts)))
        for _ in range(50):  # turns of the loop, for the agent to take it in
            await asyncio.sleep(0)
        return asking

    def batches(self):
        return [self.begun.get_nowait() for _ in range(self.begun.qsize())]


@pytest.fixture
def started(tmp_path):
    @asynccontextmanager
    async def started(replicas=1, target=3600):
        app = create_app(str(tmp_path))
        caller = Caller(app, replicas, target)
        await app.start()
        app.flow_control.resume()
        yield caller
        await app.stop()

    return started


@pytest.mark.parametrize("replicas", [1, 2])
async def test_idle_replicas_begin_at_once_and_the_rest_share_a_batch(started, replicas):
    async with started(replicas) as caller:
        asked = [await caller.ask(text) for text in "abcd"]
        first = caller.batches()
        assert [texts for texts, _ in first] == [["a"], ["b"]][:replicas]
        first[0][1].set_result(None)
        texts, finish = await caller.begun.get()
        assert texts == list("abcd"[replicas:])
        finish.set_result(None)
        assert [await asked[0], await asked[2], await asked[3]] == [["a"], ["c"], ["d"]]


async def test_a_request_passes_a_batch_that_outlasts_the_latency_target(started):
    async with started(target=0.02) as caller:
        for text in "ab":
            await caller.ask(text)
            assert (await caller.begun.get())[0] == [text]


async def test_short_texts_pass_long_ones_and_outcomes_keep_their_places(started):
    async with started() as caller:
        mixed = await caller.ask(LONG, "a", LONG * 99, "b")
        (short, finish_short), (long, finish_long) = caller.batches()
        assert (short, long) == (["a", "b"], [LONG])
        finish_short.set_result(None)
        passing = await caller.ask("c")
        (await caller.begun.get())[1].set_result(None)
        assert await passing == ["c"]
        finish_long.set_result(None)
        (await caller.begun.get())[1].set_result(None)
        assert await mixed == [LONG, "a", LONG * 99, "b"]


async def test_work_is_bounded_and_a_full_queue_says_so(started):
    text = "短" * LONG_CHARACTERS
    one_batch = [text] * (BATCH_CHARACTERS // LONG_CHARACTERS)
    async with started() as caller:
        await caller.ask(*one_batch * 6)
        assert not caller.batcher.is_full(requests_of("a"))
        await caller.ask(*one_batch)
        assert [texts for texts, _ in caller.batches()] == [one_batch] * 3
        assert caller.batcher.is_full(requests_of("a"))
        assert not caller.batcher.is_full(requests_of(LONG))


async def test_a_burst_of_callers_cannot_overrun_the_queue(started):
    requests = requests_of(*[LONG * 99] * 9)
    async with started() as caller:
        await caller.ask("a")
        first = asyncio.create_task(caller.batcher.answer(requests))
        await asyncio.sleep(0)
        assert caller.batcher.is_full(requests)
        first.cancel()


async def test_a_failure_reaches_its_callers_and_one_that_left_costs_nothing(started):
    async with started() as caller:
        failing, leaving, staying = [await caller.ask(text) for text in "abc"]
        leaving.cancel()
        await asyncio.wait([leaving])
        (await caller.begun.get())[1].set_exception(Unavailable("Triton is away."))
        with pytest.raises(Unavailable):
            await failing
        texts, finish = await caller.begun.get()
        finish.set_result(None)
        assert texts == await staying == ["c"]
