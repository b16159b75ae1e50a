"""The benchmark's arms still answer. Those whose packages only `make bench` installs are skipped.

`build/peers/bin/python -m pytest tests/test_benchmarks.py` runs them all.
"""

import asyncio
import json
from importlib.util import find_spec

import msgpack
import pytest
import pytest_asyncio

from benchmarks.alternatives import scores
from benchmarks.arms import WORKER, open_testbed
from benchmarks.floor import Floor
from benchmarks.frameworks import require_agreement
from benchmarks.peers.models import SETTINGS
from benchmarks.rivals import prepare_fasttext
from benchmarks.rounds import Rounds, Setup, as_requests
from benchmarks.workloads import WORKLOADS
from wenliu.local.triton import server_home
from wenliu.schemas.errors import WenliuError

ROWS = [
    {"text": "质量太差了，非常失望，再也不买了", "label": "negative"},
    {"text": "质量很好，非常满意，推荐购买", "label": "positive"},
]
REQUESTS = as_requests([row["text"] for row in ROWS], ["sentiment"])
on_the_testbed = pytest.mark.asyncio(loop_scope="module")


def needs(package):
    """Without importing it, which would hold up the loop that relays the broker."""
    if not find_spec(package):
        pytest.skip(f"only `make bench` installs {package}")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def testbed(rules_repository):
    if not server_home():
        pytest.skip("Triton has no wheel for this platform")
    async with open_testbed(rules_repository) as testbed:
        yield testbed


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def ours(testbed):
    return await testbed.start("ours", *WORKER, triton=True)


@on_the_testbed
@pytest.mark.parametrize(("framework", "package"), [("faststream",) * 2, ("quix", "quixstreams")])
async def test_a_framework_writes_the_records_that_we_write(testbed, ours, framework, package):
    needs(package)
    peer = await Setup(framework, 1000, triton=True).start(testbed, "wenliu")
    values = [msgpack.packb({**dict(each), "meta": {"shop": 7}}) for each in REQUESTS]

    async def records(arm):
        _, outputs = await arm.time(values, ["sentiment"], key=b"customer")
        return {
            each.partition: (each.key, dict(each.headers)["content-type"], each.value)
            for each in outputs
        }

    written = await records(ours)
    assert await records(peer) == written
    assert len(written) == len(ROWS)


@on_the_testbed
async def test_rounds_time_every_arm_and_stop_at_one_that_answers_otherwise(testbed, ours):
    arms = {"wenliu": ours, "floor": Floor(testbed.models)}
    rounds = Rounds(WORKLOADS["chat"].texts(None), ["sentiment"], messages=200, count=1)
    assert (await rounds.rates(arms, require_agreement)).keys() == arms.keys()

    _, results = await ours.run(REQUESTS)
    lazy = [{**result, "label": "positive"} for result in results]
    with pytest.raises(WenliuError, match=r"lazy gives only 50\.00%"):
        require_agreement({"wenliu": results, "lazy": lazy})


@on_the_testbed
@pytest.mark.parametrize("model", ["snownlp", "fasttext"])
async def test_another_model_is_scored_by_its_records(testbed, model, tmp_path):
    needs(model)
    folder = tmp_path
    if model == "fasttext":
        folder = await asyncio.to_thread(prepare_fasttext, folder, None, folder)
    else:
        (folder / SETTINGS).write_text(json.dumps({"no_opinion": [0.4, 0.6]}))
    arm = await Setup("faststream", 1000).start(testbed, model, folder)
    _, results = await arm.run(REQUESTS)
    assert scores(ROWS, results) == {"accuracy": 1, "negative_f1": 1}
