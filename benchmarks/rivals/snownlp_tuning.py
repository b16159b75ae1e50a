"""SnowNLP's own model is used as it comes. Only the scores that mean no opinion are chosen."""

from itertools import combinations_with_replacement
from pathlib import Path
from statistics import fmean

from snownlp.sentiment import classify as positivity

from benchmarks.peers.models import in_band
from benchmarks.workloads import labelled_rows
from wenliu.training.classifiers.sentences import some

_ROWS = 600  # it reads about a hundred reviews a second
_BOUNDS = (0, 0.01, 0.03, *(tenths / 10 for tenths in range(1, 10)), 0.97, 0.99, 1)


def tune(_: Path, data: Path, kind: str) -> dict[str, object]:
    rows = some(labelled_rows(data, kind, "dev"), _ROWS)
    scored = [(positivity(row["text"]), row["label"]) for row in rows]

    def accuracy(band: tuple[float, float]) -> float:
        return fmean(in_band(score, *band)[0] == label for score, label in scored)

    band = max(combinations_with_replacement(_BOUNDS, 2), key=accuracy)
    return {"no_opinion": band, "validation": accuracy(band)}
