"""Accuracy, per-class figures, calibration and the confusion matrix of one benchmark."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from rich import box
from rich.console import Console
from rich.table import Table
from sklearn import metrics

from wenliu.api import Wenliu
from wenliu.formats.text import printable
from wenliu.schemas.errors import WenliuError
from wenliu.schemas.messages import ClassificationResult
from wenliu.training.datasets import Row
from wenliu.training.evaluation.baseline import linear_answers
from wenliu.training.evaluation.benchmarks import Benchmark

# A wider confusion matrix is only drawn, with --plots.
MOST_PRINTED_CLASSES = 8


def show(wenliu: Wenliu, benchmark: Benchmark, *, baseline: bool, plots: Path | None) -> None:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    answered = wenliu.analyze([row["text"] for row in benchmark.rows], benchmark.task)
    results = [cast(ClassificationResult, answers[benchmark.task]) for answers in answered]
    pairs = list(zip(benchmark.rows, results, strict=True))
    console.print(f"\n{benchmark.task} on {benchmark.name}, {len(pairs):,} texts", style="bold")
    if labelled := [(row, result) for row, result in pairs if "label" in row]:
        rows, answers = zip(*labelled, strict=True)
        _show_labelled(console, benchmark, rows, answers, baseline, plots)
    if skipped := ["skipped" in result for row, result in pairs if "label" not in row]:
        console.print(f"  skipped, of {len(skipped):,} that should be: {np.mean(skipped):.1%}")


def calibration_error(confidences: ArrayLike, right: ArrayLike, bins: int = 15) -> float:
    """The gap between confidence and accuracy, averaged over equal-width bins by their size."""
    confidences = np.asarray(confidences)
    places = np.minimum(confidences * bins, bins - 1).astype(int)
    return float(np.abs(np.bincount(places, confidences - np.asarray(right))).sum() / len(places))


def _show_labelled(
    console: Console,
    benchmark: Benchmark,
    rows: Sequence[Row],
    results: Sequence[ClassificationResult],
    baseline: bool,
    plots: Path | None,
) -> None:
    known = sorted({label for result in results for label in result.get("probabilities", ())})
    truth = [row["label"] for row in rows]
    if known and set(truth).isdisjoint(known):
        raise WenliuError(
            f"No label in {benchmark.name} is one of the model's: {', '.join(known)}."
        )
    answers, confidences = zip(*map(_most_probable, results), strict=True)
    right = np.equal(truth, answers)

    def beside_linear(field: str, given: Sequence[str | None]) -> tuple[str, list[str] | None]:
        wanted = [row[field] for row in rows]
        figure = f"{np.mean([a == b for a, b in zip(wanted, given, strict=True)]):.1%}"
        if not (baseline and benchmark.training):
            return figure, None
        texts, labels = ([row[name] for row in benchmark.training] for name in ("text", field))
        linear = linear_answers(texts, labels, [row["text"] for row in rows])
        return f"{figure} (linear baseline {metrics.accuracy_score(wanted, linear):.1%})", linear

    accuracy, linear = beside_linear("label", answers)
    console.print(f"  accuracy of the most probable class: {accuracy}")
    if all("fine_label" in row for row in rows):
        fine, _ = beside_linear("fine_label", [result.get("fine_label") for result in results])
        console.print(f"  fine accuracy, a skip counting as wrong: {fine}")
    console.print(f"  expected calibration error: {calibration_error(confidences, right):.3f}")
    console.print(f"  skipped: {np.mean(['skipped' in result for result in results]):.1%}")
    console.print(as_table(class_columns(truth, answers, linear)))
    if plots:
        name = re.sub(r"\W+", "_", f"{benchmark.task}_{benchmark.name}")
        _draw(truth, answers, benchmark.name, plots / f"{name}.png")


def _most_probable(result: ClassificationResult) -> tuple[str, float]:
    probabilities = result.get("probabilities") or {"(none)": 0.0}
    return max(probabilities.items(), key=lambda pair: pair[1])


def class_columns(
    truth: Sequence[str], answers: Sequence[str], linear: list[str] | None
) -> dict[str, list[str]]:
    classes = sorted({*truth, *answers})

    def scores(given: Sequence[str]) -> list[list[str]]:
        shares = metrics.precision_recall_fscore_support(
            truth, given, labels=classes, zero_division=0
        )
        return [[f"{share:.1%}" for share in column] for column in shares[:3]]

    confusion = metrics.confusion_matrix(truth, answers, labels=classes)
    columns = {"class": classes, "texts": [str(count) for count in confusion.sum(1)]}
    columns |= zip(("prec.", "recall", "F1"), scores(answers), strict=True)
    if linear:
        columns["linear F1"] = scores(linear)[2]
    if len(classes) <= MOST_PRINTED_CLASSES:
        columns |= {
            f"as\n{c}": list(map(str, n)) for c, n in zip(classes, confusion.T, strict=True)
        }
    return columns


def as_table(columns: dict[str, list[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, padding=0)
    for header in columns:
        table.add_column(header, justify="left" if header == "class" else "right", overflow="fold")
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*map(printable, cells))
    return table


def _draw(truth: Sequence[str], answers: Sequence[str], title: str, file: Path) -> None:
    classes = sorted({*truth, *answers})
    side = 3.5 + 0.35 * len(classes)
    figure = Figure((side, side), layout="constrained")
    axes = figure.subplots()
    metrics.ConfusionMatrixDisplay.from_predictions(
        truth,
        answers,
        labels=classes,
        display_labels=[label.replace("$", r"\$") for label in classes],  # not as mathematics
        ax=axes,
        cmap="Blues",
        colorbar=False,
        xticks_rotation="vertical",
    )
    axes.set_title(title, parse_math=False)
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file, dpi=150)
