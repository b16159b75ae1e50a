"""Score a classifier's results as users get them: a skip is an answer like any other."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from sklearn import metrics

from wenliu.api import Wenliu
from wenliu.engines import SHIPPED_MODELS
from wenliu.schemas.manifest import ClassifierManifest
from wenliu.schemas.messages import ClassificationResult
from wenliu.settings import ModelSettings
from wenliu.training.evaluation import benchmarks
from wenliu.training.evaluation.baseline import linear_answers
from wenliu.training.evaluation.benchmarks import Benchmark
from wenliu.training.evaluation.label_names import match_labels
from wenliu.training.evaluation.options import THRESHOLDS, Evaluation
from wenliu.training.evaluation.tables import (
    as_table,
    plain_console,
    print_errors,
    print_thresholds,
)

# A wider confusion matrix is only drawn, with --plots.
MOST_PRINTED_CLASSES = 8


def evaluate(task: str, options: Evaluation) -> None:
    with options.open(task) as wenliu:
        every = (model.manifest for model in wenliu.models)
        manifests = [m for m in every if isinstance(m, ClassifierManifest) and m.task == task]
        skip = next((manifest.gate.reason for manifest in manifests if manifest.gate), None)
        if options.file:
            labels = {label for manifest in manifests for label in manifest.labels}
            _show_file(wenliu, task, labels | {skip} if skip else labels, skip, options)
        for public in benchmarks.public(options.data, task, options.lang) if options.data else ():
            _show(wenliu, public.limited(options.limit), skip, options)
            if options.cost and public.lang:
                from wenliu.training.evaluation.cost import compare

                print(compare(options.models.model_repo or SHIPPED_MODELS, public))


def calibration_error(confidences: ArrayLike, right: ArrayLike, bins: int = 15) -> float:
    """The gap between confidence and accuracy, averaged over equal-width bins by their size."""
    confidences = np.asarray(confidences)
    places = np.minimum(confidences * bins, bins - 1).astype(int)
    return float(np.abs(np.bincount(places, confidences - np.asarray(right))).sum() / len(places))


def _show_file(
    wenliu: Wenliu, task: str, labels: set[str], skip: str | None, options: Evaluation
) -> None:
    """Also says how its labels were read, how each threshold does, and which rows are wrong."""
    assert options.file
    rows = options.labelled_rows()
    names = match_labels({row["label"] for row in rows}, labels, options.given_names())
    for theirs, ours in sorted(names.items()):
        if theirs != ours or ours not in labels:
            read_as = ours if ours in labels else "no label of the model's (see --map-label)"
            plain_console().print(f"{theirs!r} is read as {read_as}.")
    rows = [{**row, "label": names[row["label"]]} for row in rows]
    benchmark = Benchmark(options.file.name, task, rows).limited(options.limit)
    answers = _show(wenliu, benchmark, skip, options)
    if skip and f"{task}_threshold" in ModelSettings.model_fields:
        print_thresholds(task, {t: _at_threshold(benchmark, t, skip, options) for t in THRESHOLDS})
    pairs = zip(benchmark.rows, answers, strict=True)
    print_errors(
        [(r, r["label"], given) for r, given in pairs if r["label"] != given], options.errors
    )


def _at_threshold(
    benchmark: Benchmark, threshold: float, skip: str, options: Evaluation
) -> dict[str, float]:
    with options.open(benchmark.task, threshold) as wenliu:
        answers = np.array([_served(result) for result in _results(wenliu, benchmark)])
    truth = np.array(benchmark.labels)
    right = (truth == answers)[answers != skip]
    return {
        "accuracy": np.mean(truth == answers),
        "skipped": np.mean(answers == skip),
        "precision": right.sum() / max(len(right), 1),
        "recall": right.sum() / max(np.sum(truth != skip), 1),
    }


def _results(wenliu: Wenliu, benchmark: Benchmark) -> list[ClassificationResult]:
    answered = wenliu.analyze([row["text"] for row in benchmark.rows], benchmark.task)
    return [cast(ClassificationResult, answers[benchmark.task]) for answers in answered]


def _served(result: ClassificationResult) -> str:
    return result.get("skipped") or str(result["label"])


def _show(wenliu: Wenliu, benchmark: Benchmark, skip: str | None, options: Evaluation) -> list[str]:
    """Print the scores, and return the answers."""
    console, rows, truth = plain_console(), benchmark.rows, benchmark.labels
    results = _results(wenliu, benchmark)
    answers = list(map(_served, results))

    def beside_linear(field: str, given: Sequence[str]) -> tuple[str, list[str] | None]:
        wanted = [row[field] for row in rows]
        figure = f"{metrics.accuracy_score(wanted, given):.1%}"
        if not (options.baseline and benchmark.training):
            return figure, None
        texts, labels = ([row[name] for row in benchmark.training] for name in ("text", field))
        linear = linear_answers(texts, labels, [row["text"] for row in rows])
        return f"{figure} (linear baseline {metrics.accuracy_score(wanted, linear):.1%})", linear

    accuracy, linear = beside_linear("label", answers)
    console.print(f"\n{benchmark.task} on {benchmark.name}, {len(rows):,} texts", style="bold")
    console.print(f"  accuracy: {accuracy}")
    console.print(f"  skipped: {np.mean(['skipped' in result for result in results]):.1%}")
    if set(truth) == {skip}:
        return answers
    if skip in truth:
        agreed = np.mean([(a == skip) == (b == skip) for a, b in zip(truth, answers, strict=True)])
        console.print(f"  right about whether to skip: {agreed:.1%}")
    if all("fine_label" in row for row in rows):
        fine, _ = beside_linear("fine_label", [result.get("fine_label", "") for result in results])
        console.print(f"  fine accuracy: {fine}")
    # A probability is that of the label, given that the task applies.
    labelled = [n for n, result in enumerate(results) if result["label"] and truth[n] != skip]
    if labelled:
        confidences = np.array([results[n]["probability"] for n in labelled])
        error = calibration_error(confidences, [truth[n] == answers[n] for n in labelled])
        console.print(f"  expected calibration error: {error:.3f}")
    console.print(as_table(class_columns(truth, answers, linear)))
    if options.plots:
        name = re.sub(r"\W+", "_", f"{benchmark.task}_{benchmark.name}")
        _draw(truth, answers, benchmark.name, options.plots / f"{name}.png")
    return answers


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
