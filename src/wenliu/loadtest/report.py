"""A load test's outcome: as a verdict, a table, JSON and one self-contained page."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

import msgspec

from wenliu.loadtest.audit import Summary
from wenliu.reports import format_number, render
from wenliu.reports.charts import Points, bars, lines

COLUMNS = {
    "rate": "offered/s",
    "throughput": "answered/s",
    "p50_ms": "p50 ms",
    "p99_ms": "p99 ms",
    "max_ms": "max ms",
    "sent": "sent",
    "lost": "lost",
    "duplicated": "duplicated",
    "dead_lettered": "dead letters",
}
_EXTREMES = {"0": "min", "100": "max"}


@dataclass(frozen=True)
class Report:
    brokers: str
    topics: list[str]
    texts: str
    max_p99_ms: float | None
    runs: list[Summary]
    models: dict[str, list[int]] = field(default_factory=dict)  # the versions that answered
    started: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def best(self) -> Summary:
        """The run at the highest rate that held; the first if none did."""
        held = [run for run in self.runs if run.holds(self.max_p99_ms)]
        return max(held, key=lambda run: run.rate, default=self.runs[0])

    @property
    def passed(self) -> bool:
        return self.best.holds(self.max_p99_ms) and not any(run.lost for run in self.runs)

    def verdict(self) -> str:
        target = f" with p99 within {self.max_p99_ms:g} ms" if self.max_p99_ms else ""
        if lost := sum(run.lost for run in self.runs):
            sentences = [f"Failed: {lost:,} messages were lost."]
        elif not target:
            answered, offered = format_number(self.best.throughput), format_number(self.best.rate)
            sentences = [f"Answered {answered} messages a second of {offered}, and lost none."]
        elif self.passed:
            sentences = [f"Held {self.best.rate:,.0f} messages a second{target}, and lost none."]
        else:
            sentences = [f"Failed to hold {self.best.rate:,.0f} messages a second{target}."]
        if limited := [run for run in self.runs if run.generator_limited]:
            run = min(limited, key=lambda run: run.rate)
            sentences.append(
                f"At {run.rate:,.0f} a second the generator itself sent late "
                f"({run.send_delay_p99_ms:,.0f} ms at p99), so the deployment may be faster."
            )
        return " ".join(sentences)

    def rows(self) -> list[list[str]]:
        return [[format_number(getattr(run, column)) for column in COLUMNS] for run in self.runs]

    def as_json(self) -> bytes:
        """The best run's figures stand at the top level, for scripts."""
        headline = {column: getattr(self.best, column) for column in COLUMNS}
        fields = {"passed": self.passed, "verdict": self.verdict(), **headline, **vars(self)}
        return msgspec.json.format(msgspec.json.encode(fields)) + b"\n"

    def as_html(self) -> str:
        best, timeline = self.best, self.best.timeline
        latency = {
            "p50": [(part.second, part.p50_ms) for part in timeline],
            "p99": [(part.second, part.p99_ms) for part in timeline],
        }
        throughput: dict[str, Points] = {
            "answered": [(part.second, part.throughput) for part in timeline],
            "offered": [(0, best.rate), (best.sent / best.rate, best.rate)],
        }
        percentiles = [_EXTREMES.get(share, f"p{share}") for share in best.percentiles_ms]
        at = f"at {best.rate:,.0f}/s"
        charts = [
            lines(f"Latency over time {at}, in ms", "seconds", latency, self.max_p99_ms),
            lines(f"Throughput over time {at}, in messages a second", "seconds", throughput, None),
            bars(
                f"Latency by percentile {at}, in ms",
                percentiles,
                {"ms": [*best.percentiles_ms.values()]},
            ),
        ]
        if len(self.runs) > 1:
            by_rate = {"p99": sorted((run.rate, run.p99_ms) for run in self.runs)}
            charts.append(lines("Latency by rate, in ms", "offered/s", by_rate, self.max_p99_ms))
        return render("loadtest.html", report=self, columns=COLUMNS.values(), charts=charts)
