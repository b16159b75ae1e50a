"""A classifier's answers, spelled as a user's file spells its labels."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from wenliu.api import Wenliu
from wenliu.schemas.errors import WenliuError
from wenliu.schemas.manifest import ClassifierManifest
from wenliu.tasks import Finding, labels_of
from wenliu.training.classifiers.dataset import texts_of
from wenliu.training.custom.labels import join_labels
from wenliu.training.datasets import Row
from wenliu.training.evaluation.label_names import match_labels


def served_answers(
    served: Wenliu, task: str, rows: Sequence[Row], classes: Collection[str]
) -> list[str] | None:
    """None if the served model has none of these classes, under any name."""
    (manifest,) = (model.manifest for model in served.models)
    if not (isinstance(manifest, ClassifierManifest) and _names(classes, manifest.labels)):
        return None
    return answers_of([each[task] for each in served.analyze(texts_of(rows), task)], classes)


def answers_of(findings: Sequence[Finding], classes: Collection[str]) -> list[str]:
    """A text skipped as unsure counts by its best guess, and any other skip by its reason."""
    given = [_labels(finding) for finding in findings]
    known = {label for finding in findings for label in finding.get("probabilities", ())}
    names = _names(classes, known.union(*given))
    return [join_labels(names.get(label, label) for label in labels) for labels in given]


def _labels(finding: Finding) -> Sequence[str]:
    if finding.get("skipped") != "unsure":
        return labels_of(finding)
    shares = finding["probabilities"]
    likely = [label for label, share in shares.items() if share > 0.5]
    return likely or [max(shares, key=shares.get)]


def _names(classes: Collection[str], labels: Collection[str]) -> dict[str, str]:
    """The user's name for each of a model's labels that has one, such as 好评 for positive."""
    names = {}
    with suppress(WenliuError):  # none has
        matched = match_labels(classes, labels, {})
        names = {ours: theirs for theirs, ours in matched.items() if ours not in classes}
    return names | {label: label for label in labels if label in classes}
