"""Score the aspect task: micro F1 over each text's set of aspects."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, cast

from sklearn.metrics import precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

from wenliu.schemas.errors import WenliuError
from wenliu.schemas.messages import AspectResult
from wenliu.tensors.arrays import Array
from wenliu.training.annotations import ASPECTS, AspectLabel
from wenliu.training.classifiers.sentences import some
from wenliu.training.datasets import Row
from wenliu.training.evaluation.benchmarks import model_labelled
from wenliu.training.evaluation.label_names import match_labels
from wenliu.training.evaluation.options import THRESHOLDS, Evaluation
from wenliu.training.evaluation.tables import (
    as_table,
    plain_console,
    print_errors,
    print_thresholds,
)

_MEASURES = {
    "aspects": ("aspect",),
    "with sentiment": ("aspect", "sentiment"),
    "with sentiment and clause": AspectLabel._fields,
}


def evaluate(task: str, options: Evaluation) -> None:
    if options.file:
        _show_file(task, options)
    public = model_labelled(options.data) if options.data and options.lang != "en" else ()
    for name, rows in public:
        rows = some(rows, options.limit or len(rows))
        truth = [[mention._asdict() for mention in row.aspects] for row in rows]
        found = _found(task, options, [row.text for row in rows])
        plain_console().print(f"\n{task} on {name}, {len(rows):,} texts", style="bold")
        for measure, fields in _MEASURES.items():
            _print_micro(measure, _sets(truth, fields), _sets(found, fields))
        _print_each_aspect(_sets(truth), _sets(found))


def _show_file(task: str, options: Evaluation) -> None:
    """A label cell lists the row's aspects, and is empty for none."""
    rows = options.labelled_rows(may_be_blank=True)
    rows = some(rows, options.limit) if options.limit else rows
    cells = [re.findall(r"[^\s,，、;；|/]+", str(row.get("label") or "")) for row in rows]
    if not any(cells):
        raise WenliuError(f"{options.file} has no labels. Name their column with --label-field.")
    names = match_labels({name for cell in cells for name in cell}, ASPECTS, options.given_names())
    truth, texts = [{names[name] for name in cell} for cell in cells], [r["text"] for r in rows]
    found = _sets(_found(task, options, texts))
    plain_console().print(f"\n{task} on {len(rows):,} texts", style="bold")
    _print_micro("aspects", truth, found)
    _print_each_aspect(truth, found)
    scores = {t: _micro(truth, _sets(_found(task, options, texts, t))) for t in THRESHOLDS}
    print_thresholds(task, scores)
    print_errors(list(_errors(rows, truth, found)), options.errors)


def _found(
    task: str, options: Evaluation, texts: Sequence[str], threshold: float | None = None
) -> list[Any]:
    with options.open(task, threshold) as wenliu:
        return [cast(AspectResult, each[task])["aspects"] for each in wenliu.analyze(texts)]


def _sets(mentions: Sequence[Any], fields: Sequence[str] = ("aspect",)) -> list[set[str]]:
    return [{" ".join(str(one[field]) for field in fields) for one in each} for each in mentions]


def _micro(truth: Sequence[set[str]], found: Sequence[set[str]]) -> dict[str, float]:
    right = sum(len(a & b) for a, b in zip(truth, found, strict=True))
    wanted, given = sum(map(len, truth)), sum(map(len, found))
    scores = right / max(given, 1), right / max(wanted, 1), 2 * right / max(wanted + given, 1)
    return dict(zip(("precision", "recall", "F1"), scores, strict=True))


def _print_micro(measure: str, truth: Sequence[set[str]], found: Sequence[set[str]]) -> None:
    scores = ", ".join(f"{name} {score:.3f}" for name, score in _micro(truth, found).items())
    plain_console().print(f"  {measure}: {scores}")


def _print_each_aspect(truth: Sequence[set[str]], found: Sequence[set[str]]) -> None:
    binariser = MultiLabelBinarizer().fit([*truth, *found, ASPECTS])
    flags: list[Array] = [binariser.transform(each) for each in (truth, found)]
    *shares, counts = precision_recall_fscore_support(*flags, zero_division=0)
    columns = {"aspect": list(binariser.classes_), "texts": list(map(str, counts))}
    for name, column in zip(("prec.", "recall", "F1"), shares, strict=True):
        columns[name] = [f"{share:.1%}" for share in column]
    plain_console().print(as_table(columns))


def _errors(
    rows: Sequence[Row], truth: Sequence[set[str]], found: Sequence[set[str]]
) -> Iterator[tuple[Row, str, str]]:
    for row, *answers in zip(rows, truth, found, strict=True):
        wanted, given = ("+".join(sorted(each)) or "none" for each in answers)
        if wanted != given:
            yield row, wanted, given
