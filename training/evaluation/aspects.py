"""Score the aspect task: micro F1 over each text's set of aspects."""

import re
from collections.abc import Sequence
from typing import Any, cast

from wenliu.schemas.errors import WenliuError
from wenliu.schemas.messages import AspectResult
from wenliu.training.annotations import ASPECTS, AspectLabel
from wenliu.training.classifiers.sentences import some
from wenliu.training.evaluation.benchmarks import model_labelled
from wenliu.training.evaluation.label_names import match_labels
from wenliu.training.evaluation.label_sets import (
    Sets,
    label_columns,
    micro_scores,
    print_micro,
    wrong_rows,
)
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
            print_micro(measure, _sets(truth, fields), _sets(found, fields))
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
    print_micro("aspects", truth, found)
    _print_each_aspect(truth, found)
    scores = {t: micro_scores(truth, _sets(_found(task, options, texts, t))) for t in THRESHOLDS}
    print_thresholds(task, scores)
    print_errors(list(wrong_rows(rows, truth, found)), options.errors)


def _found(
    task: str, options: Evaluation, texts: Sequence[str], threshold: float | None = None
) -> list[Any]:
    with options.open(task, threshold) as wenliu:
        return [cast(AspectResult, each[task])["aspects"] for each in wenliu.analyze(texts)]


def _sets(mentions: Sequence[Any], fields: Sequence[str] = ("aspect",)) -> list[set[str]]:
    return [{" ".join(str(one[field]) for field in fields) for one in each} for each in mentions]


def _print_each_aspect(truth: Sets, found: Sets) -> None:
    plain_console().print(as_table(label_columns("aspect", truth, found, ASPECTS)))
