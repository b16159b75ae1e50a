"""What a platform's own formats cost beside msgpack, through all three tasks."""

import io
import json
import statistics
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import islice
from pathlib import Path

import fastavro
import msgspec
import typer
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from benchmarks.arms import WORKER, open_testbed
from benchmarks.workloads import WORKLOADS
from wenliu.local.processes import LOOPBACK
from wenliu.runtime.concurrency import until_interrupted
from wenliu.schemas.messages import DEAD_LETTER, ENRICHED

ROW = {"id": "long", "body": "string", "shop": "string", "stars": "int", "created_at": "long"}
FIELDS = [{"name": name, "type": kind} for name, kind in ROW.items()]
SCHEMA = {"type": "record", "name": "Review", "fields": FIELDS}
SOURCE = {"connector": "postgresql", "db": "shop", "table": "reviews", "lsn": 24023128}


def _row(number: int, text: str) -> dict[str, object]:
    return dict(zip(ROW, (number, text, "旗舰店", 5, 1_798_761_600_000), strict=True))


def _as_msgpack(number: int, text: str) -> bytes:
    return msgspec.msgpack.encode({"id": number, "text": text})


def _as_debezium(number: int, text: str) -> bytes:
    """With the schema in each event, as Kafka Connect writes it by default."""
    rows = [{"type": "struct", "field": side, "fields": FIELDS} for side in ("before", "after")]
    payload = {"before": None, "after": _row(number, text), "source": SOURCE, "op": "c"}
    return msgspec.json.encode({"schema": {"type": "struct", "fields": rows}, "payload": payload})


def _as_avro(number: int, text: str) -> bytes:
    stream = io.BytesIO()
    fastavro.schemaless_writer(stream, SCHEMA, _row(number, text))
    return (1).to_bytes(5) + stream.getvalue()


ENCODERS = {"msgpack": _as_msgpack, "enrich": _as_debezium, "avro": _as_avro}


def main(
    data: Path | None = None,
    rounds: int = 3,
    scale: float = 1,
    output: Path = Path("build/bench-streams.json"),
) -> None:
    if (rates := until_interrupted(_measure(data, rounds, scale))) is None:
        raise typer.Exit(130)
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(json.dumps(rates, indent=2) + "\n")
    print("Messages per CPU-second of worker and Triton, and CPU a message beside msgpack")
    for name, rate in rates.items():
        print(f"{name:8} {rate:8,}  {rates['msgpack'] / rate:.2f}×")


async def _measure(data: Path | None, rounds: int, scale: float) -> dict[str, int]:
    workload = WORKLOADS["all"]
    texts, size = workload.texts(data), max(int(workload.messages * scale), 1)
    async with _registry() as url, open_testbed() as testbed:
        registry = f"--schema-registry={url}"
        paths = "--text-field=payload.after.body", "--id-field=payload.after.id"
        options = {
            "msgpack": (),
            "enrich": ("--enrich", *paths),
            "avro": (registry, "--text-field=body", "--output-format=avro"),
        }
        arms = {
            name: await testbed.start(name, *WORKER, *own, triton=True)
            for name, own in options.items()
        }
        rates = defaultdict(list)
        for messages in (50, *[size] * rounds):  # the first warms up
            share = list(islice(texts, messages))
            for name, arm in arms.items():
                values = [ENCODERS[name](number, text) for number, text in enumerate(share)]
                roles = [ENRICHED] if name == "enrich" else workload.tasks
                seconds, _ = await arm.time(values, roles)
                if any((await arm.reader.ends([arm.kafka.topic_for(DEAD_LETTER)])).values()):
                    raise SystemExit(f"{name} made dead letters.")
                rates[name].append(len(values) / seconds)
            print({name: round(each[-1]) for name, each in rates.items()})
        return {name: round(statistics.median(each[1:])) for name, each in rates.items()}


@asynccontextmanager
async def _registry() -> AsyncIterator[str]:
    """Schemas are cached, so it only has to answer during the warm-up."""

    async def answer(request: web.Request) -> web.Response:
        is_lookup = request.method == "GET"
        return web.json_response({"schema": json.dumps(SCHEMA)} if is_lookup else {"id": 2})

    async with RawTestServer(answer, host=LOOPBACK) as server:
        yield f"http://{LOOPBACK}:{server.port}"


if __name__ == "__main__":
    typer.run(main)
