"""The benchmark's figures as Markdown tables, and as a chart of accuracy against cost."""

from collections.abc import Mapping
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter
from rich import box
from rich.console import Console
from rich.table import Table

Report = Mapping[str, Mapping[str, Any]]

_OURS = ("wenliu", "wenliu_in_process")
_NAMES = {
    "wenliu": "wenliu",
    "wenliu_in_process": "wenliu in-process",
    "quix": "Quix Streams",
    "faststream": "FastStream",
    "floor": "floor",
    "fasttext": "fastText",
    "snownlp": "SnowNLP",
    "bert": "BERT int8",
}


def print_frameworks(report: Report) -> None:
    arms = (*_OURS, "quix", "faststream", "floor")
    table = _table("workload", *map(_NAMES.get, arms), "× faster peer", "the same, in-process")
    for name, rates in report.items():
        ratios = (f"{rates[arm] / rates['tuned_peer']:.2f}" for arm in _OURS)
        table.add_row(name, *(f"{rates[arm]:,}" for arm in arms), *ratios)
    means = (geometric_mean(r[arm] / r["tuned_peer"] for r in report.values()) for arm in _OURS)
    table.add_row("geometric mean", *[""] * len(arms), *(f"{mean:.2f}" for mean in means))
    Console(width=160).print("\nMessages per CPU-second, all with our models", table)


def print_alternatives(alternatives: Report) -> None:
    headers = "messages per CPU-second", "accuracy", "F1 of `negative`"
    table = _table("texts", "model", *headers)
    for kind, comparison in alternatives.items():
        for name, each in comparison["models"].items():
            scored = "accuracy" in each
            scores = (f"{each['accuracy']:.1%}", f"{each['negative_f1']:.2f}") if scored else ()
            table.add_row(kind, _NAMES[name], f"{each['rate']:,.0f}", *scores)
    Console(width=160).print("\nSentiment, with other models", table)


def draw(alternatives: Report, file: Path) -> None:
    figure = Figure((9, 3.6), layout="constrained")
    panels = figure.subplots(1, len(alternatives), sharex=True)
    for axes, (kind, comparison) in zip(panels, alternatives.items(), strict=True):
        for name, each in comparison["models"].items():
            if name != "wenliu_in_process":  # it would hide the other
                point = 1e6 / each["rate"], each["accuracy"]
                axes.scatter(*point, color="tab:red" if name == "wenliu" else "tab:gray")
                axes.annotate(_NAMES[name], point, (0, 6), textcoords="offset points", ha="center")
        axes.set(
            title=f"Sentiment on {kind} ({comparison['rows']:,} test texts)",
            xlabel="CPU-seconds for a million messages",
            ylabel="accuracy",
            xscale="log",
        )
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.margins(0.15)
        axes.grid(alpha=0.3)
    figure.savefig(file, dpi=120)


def _table(*headers: str) -> Table:
    return Table(*headers, box=box.MARKDOWN)
