"""A paper's tables and training curves, from the outcomes of its runs."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from statistics import mean, stdev

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from wenliu.training.papers.runs import Outcome
from wenliu.training.papers.study import Paper, Study

Outcomes = Mapping[str, Sequence[Outcome]]
"""Every seed and fold, by method."""


def table(dataset: str, study: Study, outcomes: Outcomes) -> str:
    """Markdown, aligned for a terminal."""
    columns = {dataset: list(outcomes), "runs": [str(len(runs)) for runs in outcomes.values()]}
    for measure in study.measures:
        columns[measure] = [_spread(runs, measure) for runs in outcomes.values()]
        if reported := study.reported.get(measure):
            columns[f"paper's {measure}"] = [str(reported.get(name, "")) for name in outcomes]
    padded = []
    for header, cells in columns.items():
        width = max(map(len, [header, *cells]))
        padded.append([cell.ljust(width) for cell in (header, "-" * width, *cells)])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*padded, strict=True))


def curves(paper: Paper, dataset: str, outcomes: Outcomes) -> Figure | None:
    """A row of charts for each comparison. A line is the mean of the runs still going."""
    comparisons = {
        title: present
        for title, methods in paper.comparisons.items()
        if (present := [method for method in methods if method in outcomes])
    }
    if not comparisons:
        return None
    figure = Figure((4.5 * len(paper.curves), 3 * len(comparisons)), layout="constrained")
    grid = figure.subplots(len(comparisons), len(paper.curves), squeeze=False)
    for charts, (title, methods) in zip(grid, comparisons.items(), strict=True):
        for chart, curve in zip(charts, paper.curves, strict=True):
            for method in methods:
                epochs = zip_longest(*(outcome.curves[curve] for outcome in outcomes[method]))
                means = [mean(value for value in epoch if value is not None) for epoch in epochs]
                chart.plot(range(1, len(means) + 1), means, ".-", label=method)
            chart.set(title=f"{dataset}: {title}", xlabel="epoch", ylabel=curve)
            chart.xaxis.set_major_locator(MaxNLocator(integer=True))
            if "loss" not in curve:
                chart.yaxis.set_major_formatter(PercentFormatter(1))
        charts[0].legend(fontsize="small")
    return figure


def _spread(runs: Sequence[Outcome], measure: str) -> str:
    values = [100 * run.scores[measure] for run in runs if measure in run.scores]
    if not values:
        return ""
    return f"{mean(values):.1f}" + (f" ± {stdev(values):.1f}" if len(values) > 1 else "")
