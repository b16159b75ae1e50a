"""A load test's outcome: as a verdict, a table, JSON and one self-contained page."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

import msgspec

from wenliu.loadtest.audit import Summary

Series = Sequence[tuple[float, float | None]]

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


@dataclass(frozen=True)
class Report:
    brokers: str
    topics: list[str]
    texts: str
    max_p99_ms: float | None
    runs: list[Summary]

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
            answered, offered = _number(self.best.throughput), _number(self.best.rate)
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
        return [[_number(getattr(run, column)) for column in COLUMNS] for run in self.runs]

    def as_json(self) -> bytes:
        """The best run's figures stand at the top level, for scripts."""
        headline = {column: getattr(self.best, column) for column in COLUMNS}
        fields = {"passed": self.passed, "verdict": self.verdict(), **headline, **vars(self)}
        return msgspec.json.format(msgspec.json.encode(fields)) + b"\n"

    def as_html(self) -> str:
        best, timeline = self.best, self.best.timeline
        latency = {
            "p99": [(part.second, part.p99_ms) for part in timeline],
            "p50": [(part.second, part.p50_ms) for part in timeline],
        }
        throughput: dict[str, Series] = {
            "offered": [(0, best.rate), (best.sent / best.rate, best.rate)],
            "answered": [(part.second, part.throughput) for part in timeline],
        }
        shares = {"latency": list(enumerate(best.percentiles_ms.values()))}
        at = f"at {best.rate:,.0f}/s"
        plots = [
            _plot(f"Latency in ms {at}", "seconds", latency),
            _plot(f"Messages a second {at}", "seconds", throughput),
            _plot(f"Latency in ms {at}", "percentile", shares, list(best.percentiles_ms)),
        ]
        if len(self.runs) > 1:
            by_rate = {"p99": sorted((run.rate, run.p99_ms) for run in self.runs)}
            plots.append(_plot("Latency in ms by rate", "offered a second", by_rate))
        table = [_row("th", list(COLUMNS.values())), *(_row("td", row) for row in self.rows())]
        return _PAGE.format(
            outcome="passed" if self.passed else "failed",
            verdict=escape(self.verdict()),
            setting=escape(f"{self.brokers} · {', '.join(self.topics)} · {self.texts}"),
            table="\n".join(table),
            plots="\n".join(plots),
        )


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{cell}</{tag}>' for cell in cells)}</tr>"


def _ticks(top: float) -> list[float]:
    """Round values from 0 to at least `top`."""
    unit = 10 ** math.floor(math.log10(top or 1) - 0.7)
    step = next(size * unit for size in (1, 2, 5, 10, 20) if 6 * size * unit >= top)
    return [step * index for index in range(max(math.ceil(top / step), 1) + 1)]


def _plot(title: str, axis: str, lines: Mapping[str, Series], names: Sequence[str] = ()) -> str:
    """Inline SVG, as the worker's image, where load tests often run, has no plotting library."""
    known = {name: [(x, y) for x, y in line if y is not None] for name, line in lines.items()}
    points = [point for line in known.values() for point in line] or [(1, 1)]
    xs = list(map(float, range(len(names)))) or _ticks(max(x for x, _ in points))
    ys = _ticks(max(y for _, y in points))

    def across(x: float) -> float:
        return round(56 + 400 * x / xs[-1], 1)

    def down(y: float) -> float:
        return round(220 - 190 * y / ys[-1], 1)

    parts = [f'<text x="256" y="256" text-anchor="middle">{axis}</text>']
    for y in ys:
        parts.append(f'<path class="grid" d="M56 {down(y)}H456"/>')
        parts.append(f'<text x="50" y="{down(y) + 4}" text-anchor="end">{_number(y)}</text>')
    for x, name in zip(xs, names or map(_number, xs), strict=True):
        parts.append(f'<text x="{across(x)}" y="238" text-anchor="middle">{name}</text>')
    for index, (name, line) in enumerate(known.items()):
        path = " ".join(f"{across(x)},{down(y)}" for x, y in line)
        parts.append(f'<g class="line{index}"><polyline points="{path}"/>')
        parts.append(f'<text x="{56 + 80 * index}" y="16">— {name}</text></g>')
    svg = f'<svg viewBox="0 0 480 262" role="img" aria-label="{title}">{"".join(parts)}</svg>'
    return f"<figure><figcaption>{title}</figcaption>{svg}</figure>"


_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>wenliu load test</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: auto; padding: 1rem }}
.verdict {{ padding: .6rem 1rem; font-size: 1.15em; border-left: 5px solid }}
.passed {{ border-color: #1a7f37; background: #eef8f0 }}
.failed {{ border-color: #cf222e; background: #fdf0f0 }}
table {{ width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }}
th, td {{ padding: .3rem .5rem; text-align: right; border-bottom: 1px solid #ddd }}
main {{ display: grid; grid-template-columns: repeat(auto-fit, minmax(22rem, 1fr)); gap: 0 2rem }}
figure {{ margin: 1.5rem 0 0 }} figcaption {{ font-weight: 600 }} p.note {{ color: #555 }}
text {{ font-size: 12px; fill: currentColor }} .grid {{ stroke: #e3e3e3 }}
polyline {{ fill: none; stroke: currentColor; stroke-width: 2 }}
.line0 {{ color: #c2570c }} .line1 {{ color: #0969da }}
</style>
<h1>wenliu load test</h1>
<p class="verdict {outcome}">{verdict}</p>
<p class="note">{setting}</p>
<table>{table}</table>
<main>{plots}</main>
<p class="note">Latency runs from the moment a message was due to be sent until the last of its
results was read back from Kafka.</p>
</html>
"""
