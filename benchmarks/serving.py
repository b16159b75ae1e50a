"""`wenliu serve` beside a FastAPI server: latency when idle, and rate under 64 callers."""

import asyncio
import json
import os
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import aiohttp
import psutil
import typer
from rich.console import Console
from rich.table import Table

from wenliu.loadtest.texts import mixed
from wenliu.local.processes import LOOPBACK, child, free_port, while_running
from wenliu.local.stack import until_ready
from wenliu.runtime.concurrency import until_interrupted
from wenliu.tasks import labels_of

COMMANDS = {"wenliu": ("wenliu", "serve"), "fastapi": ("benchmarks.fastapi_peer",)}
SHORT_CHARACTERS = 40
IDLE_SECONDS = 0.01  # between a lone caller's calls


@dataclass(frozen=True)
class Load:
    callers: int
    calls: int
    longest: float = SHORT_CHARACTERS


LOADS = {
    "idle": Load(1, 100),
    "64 callers": Load(64, 1280),
    "64 callers, any length": Load(64, 640, longest=float("inf")),
}


@dataclass(frozen=True)
class Server:
    session: aiohttp.ClientSession
    process: psutil.Process

    async def run(self, requests: list[object], callers: int) -> tuple[dict[str, float], list[Any]]:
        """Each caller waits for its answer before it sends the next request."""
        waiting, latencies, answers = iter(enumerate(requests)), [], [None] * len(requests)

        async def call() -> None:
            for index, request in waiting:
                sent = time.perf_counter()
                async with self.session.post("/v1/analyze", json=request) as response:
                    answers[index] = await response.read()
                latencies.append(time.perf_counter() - sent)
                if callers == 1:
                    await asyncio.sleep(IDLE_SECONDS)

        began, cpu = time.perf_counter(), sum(self.process.cpu_times()[:2])
        await asyncio.gather(*(call() for _ in range(callers)))
        figures = {
            "p50 ms": statistics.median(latencies) * 1000,
            "p99 ms": statistics.quantiles(latencies, n=100, method="inclusive")[-1] * 1000,
            "calls a second": len(requests) / (time.perf_counter() - began),
            "CPU ms a call": (sum(self.process.cpu_times()[:2]) - cpu) * 1000 / len(requests),
        }
        return figures, [list(map(labels_of, json.loads(each).values())) for each in answers]


def main(rounds: int = 3, scale: float = 1, output: Path = Path("build/bench-http.json")) -> None:
    report = until_interrupted(_measure(rounds, scale))
    if report is None:
        raise typer.Exit(130)
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(json.dumps(report, indent=2) + "\n")

    table = Table("load", "server", *report["idle"]["wenliu"])
    for load, servers in report.items():
        for name, figures in servers.items():
            table.add_row(load, name, *(f"{figure:,.2f}" for figure in figures.values()))
    console = Console(width=120)
    console.print(table)
    for load in (name for name, load in LOADS.items() if load.callers > 1):
        ours, peer = report[load].values()
        rate, cpu = (ours[key] / peer[key] for key in ("calls a second", "CPU ms a call"))
        console.print(f"{load}: {rate:.1f}× FastAPI's rate, and {1 / cpu:.1f}× by CPU time")


async def _measure(rounds: int, scale: float) -> dict[str, dict[str, dict[str, float]]]:
    async with AsyncExitStack() as running:
        servers = {name: await running.enter_async_context(_started(name)) for name in COMMANDS}
        async with servers["wenliu"].session.get("/v1/tasks") as response:
            tasks = (await response.json())["tasks"]
        print("Tasks:", *tasks)
        report = {}
        for name, load in LOADS.items():
            texts = (text for text in mixed() if len(text) <= load.longest)
            requests = ({"text": text, "tasks": tasks} for text in texts)
            sizes = [load.callers + 10, *[int(load.calls * scale)] * rounds]
            shares = [list(islice(requests, size)) for size in sizes]
            report[name] = await _compare(servers, shares, load.callers)
        return report


async def _compare(
    servers: dict[str, Server], shares: list[list[object]], callers: int
) -> dict[str, dict[str, float]]:
    """The servers take turns on each share of the requests. The first is a warm-up."""
    runs = defaultdict(list)
    for requests in shares:
        labels = {}
        for name, server in servers.items():
            figures, labels[name] = await server.run(requests, callers)
            runs[name].append(figures)
        if statistics.mean(a == b for a, b in zip(*labels.values(), strict=True)) < 0.99:
            raise SystemExit("The two servers' answers differ.")
    return {
        name: {key: statistics.median(run[key] for run in timed) for key in warm_up}
        for name, (warm_up, *timed) in runs.items()
    }


@asynccontextmanager
async def _started(name: str) -> AsyncIterator[Server]:
    port = free_port()
    url, settings = f"http://{LOOPBACK}:{port}", {"WENLIU_PORT": str(port)}
    async with (
        child(sys.executable, "-m", *COMMANDS[name], env=os.environ | settings) as process,
        aiohttp.ClientSession(url, raise_for_status=True) as session,
    ):
        if not await while_running(process, until_ready(f"{url}/readyz")):
            raise SystemExit(f"{name} did not start.")
        yield Server(session, psutil.Process(process.pid))


app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.command()(main)
app()
