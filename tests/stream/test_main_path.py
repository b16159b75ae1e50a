"""Raw text in, the shipped models on Triton, results out."""

import asyncio
import json
from contextlib import aclosing, closing

import msgpack
import pytest

from support.background import eventually
from support.triton import HoldingProxy
from support.worker import wenliu
from wenliu import Client
from wenliu.schemas.messages import DeadLetter, Request
from wenliu.settings import KafkaSettings

TASKS = ("question", "sentiment", "typo")
TEXTS = [
    "长江有多长？",
    "這件外套質量很差，不會再買了",
    "我们应该认真对代每一位顾客。",
    "I love it",
    " ",
]
ENCODINGS = {
    "application/msgpack": lambda text: msgpack.dumps({"text": text}),
    "application/json": lambda text: json.dumps({"text": text}).encode(),
    "text/plain": str.encode,
}


def approximately(result):
    """Without its id, and with probabilities compared to 1e-4."""
    return json.loads(
        json.dumps({**result, "id": None}), parse_float=lambda n: pytest.approx(float(n), abs=1e-4)
    )


async def test_every_encoding_gets_one_result_per_task_equal_to_analyze(
    broker, deploy, shipped_triton
):
    deployment = deploy(broker, shipped_triton, tasks=TASKS)
    deployment.start_worker()
    sent = {}
    for content_type, encode in ENCODINGS.items():
        for headers in ({}, {"Content-Type": content_type}):
            for text in TEXTS:
                key = str(len(sent))
                traced = {**headers, "traceparent": f"trace-{key}"}
                await asyncio.to_thread(
                    deployment.produce, encode(text), key=key, headers=traced, partition=3
                )
                sent[key] = text

    printed = await asyncio.to_thread(wenliu, "analyze", *(f"--text={text}" for text in TEXTS))
    lines = [json.loads(line) for line in printed.stdout.splitlines()]
    expected = {
        (TEXTS[result["id"] - 1], result["task"]): approximately(result) for result in lines
    }
    await asyncio.to_thread(eventually, lambda: deployment.committed() == len(sent))
    outputs = await asyncio.to_thread(deployment.wait_for, len(sent) * len(TASKS))

    answered = sorted((output.key.decode(), output.role) for output in outputs)
    assert answered == sorted((key, task) for key in sent for task in TASKS)
    for output in outputs:
        key = output.key.decode()
        assert output.fields == expected[sent[key], output.role] | {
            "id": f"{deployment.input}:3:{key}"
        }
        trace = f"trace-{key}".encode()
        assert output.headers == {"content-type": b"application/msgpack", "traceparent": trace}


def test_short_messages_overtake_a_long_one_unless_they_share_its_key(
    embedded, deploy, rules_triton
):
    with closing(HoldingProxy(rules_triton, large_bytes=10_000)) as triton:
        deployment = deploy(embedded, triton)
        deployment.start_worker()
        long = {"id": "long", "text": "包装完好，物流很快。" * 1000}
        deployment.produce(long, {"id": "same key", "text": "好"}, key="a", partition=0)
        eventually(triton.holding.is_set)
        deployment.produce({"id": "other key", "text": "好"}, key="b", partition=0)
        deployment.wait_for(1)
        assert (list(deployment.answered()), deployment.committed()) == (["other key"], 0)
        triton.release.set()
        deployment.wait_for(3)
    assert list(deployment.answered()) == ["other key", "long", "same key"]


async def test_the_client_sends_and_reads_decoded_results(broker, deploy):
    deployment = deploy(broker)
    deployment.start_worker(output_format="json")
    async with Client(KafkaSettings(**deployment.kafka)) as client:
        await client.send([Request(text="很差", id=7, meta={"shop": 1}), "有毒"], key="order")
        async with aclosing(client.results()) as results:
            outputs = [await anext(results), await anext(results)]
        assert [result async for result in client.results(follow=False)] == []
    result, letter = sorted(outputs, key=lambda output: isinstance(output, DeadLetter))
    assert (result["id"], result["label"], result["meta"]) == (7, "negative", {"shop": 1})
    assert msgpack.loads(letter.value) == {"text": "有毒"}
