"""Messages per CPU-second of wenliu and its peers, on the same broker and the same texts."""

import gc
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from benchmarks.alternatives import Alternatives, Exam
from benchmarks.arms import WORKER, open_testbed
from benchmarks.floor import Floor
from benchmarks.frameworks import Frameworks
from benchmarks.report import draw, print_alternatives, print_frameworks
from benchmarks.rivals import prepare_fasttext, prepare_slow
from benchmarks.rounds import Rounds
from benchmarks.workloads import KINDS, WORKLOADS, labelled_rows
from wenliu.runtime.concurrency import until_interrupted
from wenliu.schemas.errors import WenliuError
from wenliu.training.classifiers.sentences import some


def main(
    data: Annotated[Path | None, typer.Option(help="What `wenliu data` wrote.")] = None,
    work: Annotated[
        Path, typer.Option(help="Where `wenliu train sentiment_zh` kept its teacher.")
    ] = Path("build/training"),
    rounds: Annotated[int, typer.Option(min=1)] = 3,
    scale: Annotated[
        float, typer.Option(min=0.01, help="The share of the messages and test rows to use.")
    ] = 1,
    output: Annotated[
        Path, typer.Option(help="The chart and the rivals' models go beside it.")
    ] = Path("build/bench.json"),
) -> None:
    kept, exams = output.parent.resolve() / "rivals", dict.fromkeys(KINDS, Exam())
    try:
        for kind in KINDS if data else ():
            rows = labelled_rows(data, kind)
            share = some(rows, int(len(rows) * scale))
            exams[kind] = Exam(share, prepare_slow(kept, data, work, kind))
        fasttext = prepare_fasttext(kept, data, work)
        workloads = {
            name: Rounds(each.texts(data), each.tasks, int(each.messages * scale), rounds)
            for name, each in WORKLOADS.items()
        }
        report = until_interrupted(_measure(workloads, fasttext, exams))
    except WenliuError as error:
        raise SystemExit(str(error)) from None
    if report is None:
        raise typer.Exit(130)
    output.write_text(json.dumps(report, indent=2) + "\n")
    print_frameworks(report)
    print_alternatives(report["sentiment"]["alternatives"])
    if data:
        draw(report["sentiment"]["alternatives"], output.with_suffix(".png"))


async def _measure(
    workloads: Mapping[str, Rounds], fasttext: Path, exams: Mapping[str, Exam]
) -> dict[str, dict[str, Any]]:
    report, compared, floor = {}, {}, Floor()
    gc.freeze()  # this process relays the broker, which would pause for every full collection
    async with open_testbed() as testbed:
        ours = {
            "wenliu": await testbed.start("wenliu", *WORKER, triton=True),
            "wenliu_in_process": await testbed.start("in-process", *WORKER),
        }
        async with testbed.awhile() as first:
            frameworks = await Frameworks.start(first, ours, floor)
            for name, rounds in workloads.items():
                print(name)
                report[name] = await frameworks.compare(rounds)

        alternatives = await Alternatives.start(testbed, ours, fasttext)
        for kind, workload in {"reviews": "sentiment", "chat": "chat"}.items():
            print("sentiment on", kind)
            rounds = replace(workloads["sentiment"], texts=workloads[workload].texts)
            compared[kind] = await alternatives.compare(kind, rounds, exams[kind])
    models = compared["reviews"]["models"]
    report["sentiment"] |= {name: models[name]["rate"] for name in models if name not in ours}
    report["sentiment"]["alternatives"] = compared
    return report


app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.command()(main)
app()
