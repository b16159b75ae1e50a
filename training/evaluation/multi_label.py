"""Score a multi-label classifier on a user's file."""

from statistics import fmean

from wenliu.schemas.manifest import MultiLabelManifest
from wenliu.tasks import labels_of
from wenliu.training.classifiers.dataset import texts_of
from wenliu.training.classifiers.sentences import some
from wenliu.training.custom.labels import split_labels
from wenliu.training.evaluation.label_names import match_labels
from wenliu.training.evaluation.label_sets import label_columns, print_micro, wrong_rows
from wenliu.training.evaluation.options import Evaluation
from wenliu.training.evaluation.tables import as_table, plain_console, print_errors


def evaluate(task: str, options: Evaluation) -> None:
    """A skip is an answer like any other, so a row may have the label `unsure`."""
    if not options.file:
        return
    rows = options.labelled_rows()
    rows = some(rows, options.limit) if options.limit else rows
    with options.open(task) as wenliu:
        results = [answers[task] for answers in wenliu.analyze(texts_of(rows), task)]
        every = (model.manifest for model in wenliu.models)
        manifests = [m for m in every if isinstance(m, MultiLabelManifest) and m.task == task]
    labels = {label for manifest in manifests for label in manifest.labels}
    skips = {manifest.gate.reason for manifest in manifests if manifest.gate}
    cells = [split_labels(row["label"]) for row in rows]
    names = match_labels(set[str]().union(*cells), labels | skips, options.given_names())
    truth = [{names[label] for label in cell} for cell in cells]
    found = [set(labels_of(result)) for result in results]
    wrong = list(wrong_rows(rows, truth, found))

    console = plain_console()
    console.print(f"\n{task} on {options.file.name}, {len(rows):,} texts", style="bold")
    console.print(f"  every label right: {1 - len(wrong) / len(rows):.1%}")
    console.print(f"  skipped: {fmean('skipped' in result for result in results):.1%}")
    print_micro("labels", truth, found)
    console.print(as_table(label_columns("label", truth, found, labels)))
    print_errors(wrong, options.errors)
