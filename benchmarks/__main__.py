"""Messages per CPU-second of each pipeline, on the same broker, Triton, models and texts."""

import asyncio
import json
import statistics
from collections import defaultdict
from contextlib import AsyncExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import torch
import typer
from rich.console import Console
from rich.table import Table

from benchmarks.arms import COMMANDS, Arm, start_arm
from benchmarks.floor import TimedEngine, floor
from benchmarks.workloads import WORKLOADS
from wenliu.local.stack import local_stack
from wenliu.runtime.concurrency import until_interrupted
from wenliu.schemas.messages import Request
from wenliu.settings import ModelSettings, TopicSettings

PEER_ROWS = (4, 8, 16, 32, 64, 128, 256, 512, 1024)
CONVENTIONAL_MESSAGES = 400
# jieba and rjieba cut a few texts differently; the other arms must agree all but exactly.
LEAST_AGREEMENT = {"wenliu": 0.9999, "tuned_peer": 0.9999, "conventional": 0.9}
ARMS = (*COMMANDS, "floor")

console = Console(width=120)


def main(
    data: Path | None = None,
    rounds: int = 3,
    scale: float = 1,
    output: Path = Path("build/bench.json"),
) -> None:
    torch.set_num_threads(1)
    report = until_interrupted(_measure(data, rounds, scale))
    if report is None:
        raise typer.Exit(130)
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(json.dumps(report, indent=2) + "\n")

    table = Table("", *ARMS, "peer's rows", "× peer", "× conventional", "of floor")
    for name, rates in report.items():
        ours = rates["wenliu"]
        ratios = [f"{ours / rates[arm]:.2f}" for arm in ("tuned_peer", "conventional")]
        counts = [f"{rates[column]:,}" for column in (*ARMS, "tuned_peer_rows")]
        table.add_row(name, *counts, *ratios, f"{ours / rates['floor']:.0%}")
    console.print("Messages per CPU-second of worker and Triton", table)
    mean = statistics.geometric_mean(
        each["wenliu"] / each["tuned_peer"] for each in report.values()
    )
    console.print(f"Geometric mean over the tuned peer: {mean:.2f}×")


async def _measure(data: Path | None, rounds: int, scale: float) -> dict[str, dict[str, Any]]:
    async with AsyncExitStack() as running:
        stack = local_stack(TopicSettings(), ModelSettings(), None)
        stack = await running.enter_async_context(stack)
        arms = {
            name: await running.enter_async_context(start_arm(name, stack)) for name in COMMANDS
        }
        engine, report = await asyncio.to_thread(TimedEngine), {}
        for name, workload in WORKLOADS.items():
            texts = islice(workload.texts(data), int(workload.messages * scale))
            tasks = list(workload.tasks)
            requests = [Request(text=text, id=n, tasks=tasks) for n, text in enumerate(texts)]
            report[name] = await _compare(name, arms, engine, requests, rounds)
        return report


async def _compare(
    workload: str, arms: dict[str, Arm], engine: TimedEngine, requests: list[Request], rounds: int
) -> dict[str, Any]:
    """The arms take turns in each round, so that all of them meet the machine's moods."""
    for arm in arms.values():
        await arm.run(requests[:50])  # warm-up
    rows = await _best_rows(arms["tuned_peer"], requests[: len(requests) // 4])
    rates, agreement = defaultdict(list), {}
    for _ in range(rounds):
        # On a thread, as this loop also relays the broker.
        seconds, results = await asyncio.to_thread(asyncio.run, floor(engine, requests))
        rates["floor"].append(len(requests) / seconds)
        expected = _labels(results)
        for name, arm in arms.items():
            share = requests[:CONVENTIONAL_MESSAGES] if name == "conventional" else requests
            seconds, results = await arm.run(share, rows)
            rates[name].append(len(share) / seconds)
            labels = _labels(results)
            agreement[name] = statistics.mean(expected[key] == labels[key] for key in labels)
            if agreement[name] < LEAST_AGREEMENT[name]:
                raise SystemExit(f"{name} agrees on only {agreement[name]:.2%} of {workload}.")
        console.print(workload, {name: round(each[-1]) for name, each in rates.items()})
    medians = {name: round(statistics.median(rates[name])) for name in ARMS}
    return {**medians, "tuned_peer_rows": rows, "agreement": agreement}


async def _best_rows(peer: Arm, requests: list[Request]) -> int:
    """Try sizes outwards from the middle, in each direction until they are clearly worse."""
    middle = len(PEER_ROWS) // 2
    seconds: dict[int, float] = {}
    for sizes in (PEER_ROWS[middle:], PEER_ROWS[middle - 1 :: -1]):
        for rows in sizes:
            seconds[rows], _ = await peer.run(requests, rows)
            if seconds[rows] > 1.15 * min(seconds.values()):
                break
    return min(seconds, key=seconds.__getitem__)


def _labels(results: list[Any]) -> dict[tuple[int, str], object]:
    return {
        (result["id"], result["task"]): result.get("label")
        or [(error["start"], error["kind"]) for error in result.get("errors", ())]
        for result in results
    }


app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.command()(main)
app()
