"""`wenliu evaluate` for typos: the public benchmarks, and a user's own files."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from random import Random

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from rich import box
from rich.console import Console
from rich.markup import escape
from rich.table import Table

from wenliu.api import Wenliu
from wenliu.files import read_examples
from wenliu.schemas.errors import WenliuError
from wenliu.schemas.manifest import TypoManifest
from wenliu.schemas.messages import TypoKind
from wenliu.settings import ModelSettings
from wenliu.tasks.typo.stages import KINDS
from wenliu.tasks.typo.task import find_verifier
from wenliu.training.datasets import Row, load
from wenliu.training.evaluation.options import Evaluation
from wenliu.training.typo import corpus
from wenliu.training.typo.dataset import other_kinds
from wenliu.training.typo.predictions import THRESHOLDS, Predictions, predict
from wenliu.training.typo.scoring import score_fixes, score_kind

BENCHMARKS = ("sighan15", "sighan15_traditional", "sighan14", "cscd_ns", "textproof")
ANNOTATED = ("support_chat", "eprstmt")


def evaluate(task: str, options: Evaluation) -> None:
    """Print tables of scores. `limit` takes a seeded sample of each larger set."""
    if options.lang == "en":
        return
    models, files, limit = options.models, options.files, options.limit
    data, file, clean = options.data, options.file, options.clean
    label_field, false_alarm_rate = options.label_field, options.false_alarm_rate
    plot = options.plots and options.plots / "typo.png"
    if plot and not (data or file):
        raise WenliuError("--plots draws recall, so it needs texts with errors: --data or --file.")
    if not 0 <= false_alarm_rate < 1:
        raise WenliuError("--false-alarm-rate is a share of the clean texts, such as 0.01.")

    def read(path: Path, *required: str) -> dict[str, list[Row]]:
        columns = {"text": files.text_field, "corrected": label_field}
        wanted = {field: columns[field] for field in required}
        rows = read_examples(path, required, wanted, files.encoding)
        return {path.name: [{field: row[field] for field in required} for row in rows]}

    spelling = {name: load(data, f"{name}/test") for name in BENCHMARKS} if data else {}
    if data:
        spelling |= {name: corpus.annotated_rows(data, "test", name) for name in ANNOTATED}
    spelling |= read(file, "text", "corrected") if file else {}
    edited = {name: corpus.held_out_sentences(data, name) for name in corpus.EDITED} if data else {}
    faultless = {name: [{"text": text} for text in texts] for name, texts in edited.items()}
    faultless |= read(clean, "text") if clean else {}

    with options.open(task, threshold=0) as wenliu:

        def run(sets: Mapping[str, Sequence[Row]]) -> dict[str, Predictions]:
            return {name: predict(wenliu, _sample(rows, limit)) for name, rows in sets.items()}

        threshold = _threshold(wenliu, models)
        print(f"Threshold: {threshold}")
        results, on_clean = run(spelling), run(faultless)
        _print("Sentences", [_sentence_row(*pair, threshold) for pair in results.items()])
        _print("Clean text", [_clean_row(*pair, threshold) for pair in on_clean.items()])
        if data:
            made_up = other_kinds([text for texts in edited.values() for text in texts])
            grammar = run({"made-up errors": made_up, "mucgec": load(data, "mucgec/dev")})
            _print("Single errors", list(_kind_rows(grammar, threshold)))
    if clean:
        wanted = on_clean[clean.name].threshold_for(false_alarm_rate)
        print(f"To flag at most {false_alarm_rate:.2%} of {clean.name}: --typo-threshold {wanted}")
    if plot:
        _draw(results, on_clean[clean.name] if clean else None, threshold, plot)


def _sample(rows: Sequence[Row], limit: int | None) -> Sequence[Row]:
    return Random(0).sample(rows, limit) if limit and limit < len(rows) else rows


def _threshold(wenliu: Wenliu, models: ModelSettings) -> float:
    if models.typo_threshold is not None:
        return models.typo_threshold
    if models.verify_typos:
        return float(find_verifier(wenliu.models).manifest.threshold)
    manifests = (model.manifest for model in wenliu.models)
    return next(m.threshold for m in manifests if isinstance(m, TypoManifest) and m.task == "typo")


def _sentence_row(name: str, predictions: Predictions, threshold: float) -> dict[str, str]:
    scores = predictions.scores(threshold)
    rightly, fixed = score_fixes(predictions.truths, predictions.answers(threshold))
    return {
        "set": name,
        "rows": str(len(predictions.texts)),
        "strict F1": f"{scores.strict.f1:.3f}",
        "clean flagged": f"{scores.detection.false_alarm_rate:.1%}",
        "rightly fixed": f"{rightly:.1%}",
        "typos fixed": f"{fixed:.1%}",
        "precision": f"{scores.detection.precision:.3f}",
        "recall": f"{scores.detection.recall:.3f}",
        "F1": f"{scores.detection.f1:.3f}",
        "first suggestion": f"{scores.first_suggestion:.1%}",
        "yes/no F1": f"{scores.yes_or_no.f1:.3f}",
        "flag-all F1": f"{scores.flag_everything.f1:.3f}",
    }


def _clean_row(name: str, predictions: Predictions, threshold: float) -> dict[str, str]:
    flagged = predictions.flagged(threshold)
    return {"set": name, "rows": str(len(predictions.texts)), "flagged": f"{flagged:.1%}"}


def _kind_rows(results: Mapping[str, Predictions], threshold: float) -> Iterator[dict[str, str]]:
    kinds: Sequence[TypoKind] = [kind for kind in KINDS if kind != "wrong"]
    for name, predictions in results.items():
        # One flag changes one character, so longer rewrites are out of scope.
        truths = [[edit for edit in truth if edit.is_single] for truth in predictions.truths]
        for kind in kinds:
            tally, first = score_kind(kind, truths, predictions.answers(threshold))
            yield {
                "set": name,
                "kind": kind,
                "errors": str(tally.hits + tally.misses),
                "precision": f"{tally.precision:.3f}",
                "recall": f"{tally.recall:.3f}",
                "first suggestion": f"{first:.1%}",
            }


def _print(title: str, rows: Sequence[Mapping[str, str]]) -> None:
    if rows:
        table = Table(*rows[0], title=title, box=box.MARKDOWN)
        for row in rows:
            table.add_row(*map(escape, row.values()))
        Console(width=170).print(table)


def _draw(
    results: Mapping[str, Predictions], clean: Predictions | None, threshold: float, file: Path
) -> None:
    """False alarms are those on `clean` if it is given, or else on each set's own clean rows."""
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    thresholds = sorted({*THRESHOLDS, threshold})
    for name, predictions in results.items():
        tallies = [predictions.scores(each).detection for each in thresholds]
        alarms = [(clean or predictions).flagged(each) for each in thresholds]
        recalls = [tally.recall for tally in tallies]
        axes.plot(alarms, recalls, "o-", markevery=[thresholds.index(threshold)], label=name)
    axes.set(xlabel="clean sentences flagged", ylabel="faulty sentences marked exactly")
    axes.set(title=f"Dots: threshold {threshold}", xlim=(0, 0.25), ylim=(0, 1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(alpha=0.3)
    axes.legend()
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(file)
    except (OSError, ValueError) as error:
        raise WenliuError(f"Cannot write the plot to {file}: {error}") from None
