"""Compare a new version with the one that is served.

Each version learns its own validation rows in the end, so running it on them would flatter it. Its
folder therefore records, by hash, which texts it learnt and how it answered before it had.
"""

import hashlib
import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from sklearn.metrics import cohen_kappa_score

from wenliu.api import Wenliu
from wenliu.settings import ModelSettings, TritonSettings
from wenliu.training.datasets import Row, identity

RECORD = "validation.json"
_ENOUGH_ROWS = 30
# Wrong labels make the served version look bad too, so these do not depend on its answers.
_LEAST_KAPPA = 0.2
_GREATEST_FALL = 0.25


@dataclass(frozen=True)
class Trial:
    """How a new version answered its validation rows, before it learnt from them."""

    rows: Sequence[Row]
    truth: Sequence[str]
    answers: Sequence[str]
    learnt: Sequence[Row]
    measure: Callable[[Sequence[str], Sequence[str]], float]  # of truth and answers
    # Another version's answers, or None if they are not of this kind.
    ask: Callable[[Wenliu, Sequence[Row]], Sequence[str] | None]
    labels: Sequence[Sequence[str]] = ()  # of each row that a classifier learnt

    @property
    def score(self) -> float:
        return float(self.measure(self.truth, self.answers))

    def record(self) -> str:
        answers = zip(self.rows, self.answers, strict=True)
        uses = Counter(label for labels in self.labels for label in labels)
        record = {
            "score": self.score,
            "shares": {label: count / len(self.labels) for label, count in sorted(uses.items())},
            "answers": {_digest(row["text"]): answer for row, answer in answers},
            "learnt": sorted({_digest(identity(row)) for row in self.learnt}),
        }
        return json.dumps(record, ensure_ascii=False) + "\n"


class Verdict(NamedTuple):
    is_worse: bool
    reason: str


def compare(trial: Trial, version: Path) -> Verdict:
    """`version` is the folder of the served one."""
    file, name = version / RECORD, f"version {version.name}"
    record = json.loads(file.read_text("utf-8")) if file.exists() else {}
    if objection := _objection(trial, record, name):
        return Verdict(True, objection)
    with _alone(version.parent) as served:
        live = trial.ask(served, trial.rows)
    if live is None:
        return Verdict(False, f"It cannot be compared with {name}, which has other labels.")

    learnt, recorded = set(record.get("learnt", ())), record.get("answers", {})
    fair = [
        (truth, new, recorded.get(_digest(row["text"]), old))
        for row, truth, new, old in zip(trial.rows, trial.truth, trial.answers, live, strict=True)
        if _digest(row["text"]) in recorded or _digest(identity(row)) not in learnt
    ]
    if len(fair) < min(_ENOUGH_ROWS, len(trial.rows) / 2):
        return _by_scores(trial.score, record["score"], name, "each on its own validation rows")
    truth, new, old = zip(*fair, strict=True)
    now, before = trial.measure(truth, new), trial.measure(truth, old)
    # 0.1.0 recorded only a score. To beat that, its model must have learnt these very rows.
    if record.keys() == {"score"} and before > record["score"]:
        return _by_scores(now, record["score"], name, "each on its own validation rows")
    return _by_scores(now, before, name, f"on the same {len(fair):,} rows")


def _by_scores(now: float, before: float, name: str, where: str) -> Verdict:
    return Verdict(now < before, f"It scores {now:.1%} and {name} scores {before:.1%}, {where}.")


def _objection(trial: Trial, record: dict[str, Any], name: str) -> str | None:
    """What speaks against a classifier, whatever the served version makes of the new rows."""
    if not trial.labels:
        return None
    before, shares = record.get("score", 1), record.get("shares", {})
    if trial.score < before and cohen_kappa_score(trial.truth, trial.answers) < _LEAST_KAPPA:
        return f"It scores {trial.score:.1%}, little better than guessing. Check the labels."
    if record and trial.score < before - _GREATEST_FALL:
        return f"It scores {trial.score:.1%}, far below the {before:.1%} that {name} had."
    kept = {label for labels in trial.labels for label in labels}
    lost = sum(share for label, share in shares.items() if label not in kept)
    if kept < shares.keys() and 1 - lost < before:
        names = ", ".join(sorted(shares.keys() - kept)[:10])
        return f"It lacks labels that {min(lost, 1):.0%} of the rows of {name} had: {names}."
    return None


@contextmanager
def _alone(folder: Path) -> Iterator[Wenliu]:
    """One model of a repository, whatever the environment's options."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, folder.name).symlink_to(folder.resolve())
        models = ModelSettings.model_construct(model_repo=Path(scratch))
        with Wenliu(models=models, triton=TritonSettings.model_construct()) as served:
            yield served


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()
