"""Score answers that are sets of labels."""

from collections.abc import Collection, Iterator, Sequence

from sklearn.metrics import precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

from wenliu.tensors.arrays import Array
from wenliu.training.datasets import Row
from wenliu.training.evaluation.tables import plain_console

Sets = Sequence[set[str]]


def micro_scores(truth: Sets, found: Sets) -> dict[str, float]:
    right = sum(len(a & b) for a, b in zip(truth, found, strict=True))
    wanted, given = sum(map(len, truth)), sum(map(len, found))
    scores = right / max(given, 1), right / max(wanted, 1), 2 * right / max(wanted + given, 1)
    return dict(zip(("precision", "recall", "F1"), scores, strict=True))


def print_micro(measure: str, truth: Sets, found: Sets) -> None:
    scores = ", ".join(f"{name} {score:.3f}" for name, score in micro_scores(truth, found).items())
    plain_console().print(f"  {measure}: {scores}")


def label_columns(
    title: str, truth: Sets, found: Sets, labels: Collection[str]
) -> dict[str, list[str]]:
    binariser = MultiLabelBinarizer().fit([*truth, *found, labels])
    flags: list[Array] = [binariser.transform(each) for each in (truth, found)]
    *shares, counts = precision_recall_fscore_support(*flags, zero_division=0)
    columns = {title: list(binariser.classes_), "texts": [f"{count:.0f}" for count in counts]}
    for name, column in zip(("prec.", "recall", "F1"), shares, strict=True):
        columns[name] = [f"{share:.1%}" for share in column]
    return columns


def wrong_rows(rows: Sequence[Row], truth: Sets, found: Sets) -> Iterator[tuple[Row, str, str]]:
    for row, *answers in zip(rows, truth, found, strict=True):
        wanted, given = ("+".join(sorted(each)) or "none" for each in answers)
        if wanted != given:
            yield row, wanted, given
