"""Our worker beside other sentiment models, with each one's accuracy beside its speed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from sklearn.metrics import accuracy_score, f1_score

from benchmarks.arms import Arm, Results, Testbed
from benchmarks.rounds import IN_PROCESS, Rounds, Setup, as_requests
from wenliu.training.classifiers.dataset import texts_of
from wenliu.training.datasets import Row


@dataclass(frozen=True)
class Exam:
    """Test rows of one kind, and the folders of the models that are timed only on those."""

    rows: Sequence[Row] = ()
    slow_models: Mapping[str, Path] = field(default_factory=dict)


@dataclass(frozen=True)
class Alternatives:
    testbed: Testbed
    ours: Mapping[str, Arm]
    fasttext: Mapping[Setup, Arm]

    @classmethod
    async def start(cls, testbed: Testbed, ours: Mapping[str, Arm], fasttext: Path) -> Self:
        arms = {setup: await setup.start(testbed, "fasttext", fasttext) for setup in IN_PROCESS}
        return cls(testbed, ours, arms)

    async def compare(self, kind: str, rounds: Rounds, exam: Exam) -> dict[str, Any]:
        """Each model's rate and, where there are test rows, its scores on them.

        The slow models get fastText's best setup, as the framework is a tiny part of their cost.
        """
        setup, *_ = await rounds.ranked(self.fasttext)
        arms = {**self.ours, "fasttext": self.fasttext[setup]}
        report = {name: {"rate": rate} for name, rate in (await rounds.rates(arms)).items()}
        for model, folder in exam.slow_models.items():
            arms[model] = await setup.start(self.testbed, model, folder, name=f"{model}-{kind}")
        if requests := as_requests(texts_of(exam.rows), ["sentiment"]):
            for name, arm in arms.items():
                seconds, results = await arm.run(requests)
                timed = report.get(name) or {"rate": round(len(requests) / seconds, 1)}
                report[name] = timed | scores(exam.rows, results)
                print(" ", name, report[name])
        return {"setup": str(setup), "rows": len(requests), "models": report}


def scores(rows: Sequence[Row], results: Results) -> dict[str, float]:
    """A skip is an answer like any other. Most chat has no opinion, so F1 tells more there."""
    truth = [row["label"] for row in rows]
    by_id = {result["id"]: result.get("skipped") or result["label"] for result in results}
    answers = [by_id[number] for number in range(len(rows))]
    negative = f1_score(truth, answers, labels=["negative"], average="macro", zero_division=0)
    return {"accuracy": round(accuracy_score(truth, answers), 4), "negative_f1": round(negative, 4)}
