"""Train and score one method on one split. What is finished is kept, and never done twice."""

import os
import zlib
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import precision_recall_fscore_support
from torch import Tensor

from wenliu.schemas.manifest import ClassifierManifest, Probe
from wenliu.tensors.arrays import Array
from wenliu.training.classifiers.calibration import finish
from wenliu.training.classifiers.fitting import train
from wenliu.training.classifiers.served import OUTPUTS, Classifier, Scorer
from wenliu.training.classifiers.validation import Validation
from wenliu.training.export import export
from wenliu.training.loop import History, mixed_precision, save_whole
from wenliu.training.papers.study import Study, Variant


@dataclass(frozen=True)
class Outcome:
    scores: dict[str, float]  # of the weights that did best on validation
    curves: dict[str, list[float]]  # by epoch


@dataclass(frozen=True)
class Run:
    dataset: str
    study: Study
    method: str
    fold: int
    seed: int

    def outcome(self, work: Path, repository: Path | None = None) -> Outcome:
        """With a `repository`, a network is also exported there, as the task `DATASET-METHOD`."""
        method = self.study.methods[self.method]
        recipe = f"-{zlib.crc32(repr(method).encode()):08x}" if isinstance(method, Variant) else ""
        folder = work / self.dataset / f"{self.method}{recipe}" / f"{self.fold}-{self.seed}"
        kept, receipt = folder / "outcome.pt", folder / "exported.txt"
        if not recipe or (repository and _is_exported(receipt, repository)):
            repository = None
        if kept.exists() and not repository:
            return Outcome(**torch.load(kept))

        split = self.study.split(self.fold)
        if isinstance(method, Variant):
            classifier, history = self._trained(method, folder / "checkpoint.pt")
            if repository:
                version = export(classifier, split.parts.sample(), OUTPUTS, repository)
                receipt.write_bytes(bytes(version.resolve()))
            answers = split.parts.logits(classifier.scorer, "test")[:, :-1].argmax(1)
            observed = {name: [e[name] for e in history.observed] for name in history.observed[0]}
            curves = {"training loss": history.losses, **observed}
            at_best = history.observed[-1 - history.epochs_since_best]
        else:
            answers, curves, at_best = method(split), {}, {}
        outcome = Outcome(measure(split.parts, "test", answers) | at_best, curves)
        save_whole(vars(outcome), kept)
        return outcome

    def _trained(self, variant: Variant, checkpoint: Path) -> tuple[Classifier, History]:
        split = self.study.split(self.fold)
        parts = split.parts
        manifest = parts.manifest.model_copy(update={"task": f"{self.dataset}-{self.method}"})
        validation = replace(parts.only("validation"), manifest=manifest)
        torch.manual_seed(self.seed)
        scorer = Scorer(variant.vectors(split), variant.network.network(len(manifest.labels) + 1))
        # Reading the training rows again costs a third of an epoch, so only where it is reported.
        watched = ["validation"] + ["training"] * ("training accuracy" in self.study.measures)

        def observe() -> dict[str, float]:
            answers = {part: parts.logits(scorer, part)[:, :-1].argmax(1) for part in watched}
            return {
                f"{part} {name}": value
                for part in watched
                for name, value in measure(parts, part, answers[part]).items()
            }

        history = train(
            _Bfloat16(scorer.vectors, scorer.network) if variant.bfloat16 else scorer,
            [parts.datasets["training"]],
            validation,
            replace(variant.schedule, seed=self.seed),
            batch_words=variant.batch_words,
            checkpoint=checkpoint,
            encoded=parts.texts["training"],
            pairs=split.pairs,
            observe=observe,
        )
        return finish(
            scorer, replace(validation, manifest=_with_probe(validation, scorer))
        ), history


class _Bfloat16(Scorer):
    """Trains in bfloat16. Its weights and its validation stay in float32, as it is served."""

    def forward(self, words: Tensor, pieces: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        with mixed_precision() if self.training else nullcontext():
            return super().forward(words, pieces, tags, lengths).float()


def measure(parts: Validation, part: str, answers: Array) -> dict[str, float]:
    """Of two classes, the positive one is scored; of more, their mean."""
    truth, binary = parts.datasets[part].labels, len(parts.manifest.labels) == 2
    precision, recall, f1, _ = precision_recall_fscore_support(
        truth, answers, average="binary" if binary else "macro", zero_division=0
    )
    scores = {"accuracy": np.mean(truth == answers), "precision": precision, "recall": recall}
    scores["F1"] = f1
    if binary:
        scores["false-positive rate"] = np.sum(answers > truth) / max(np.sum(truth == 0), 1)
    return {name: float(score) for name, score in scores.items()}


def _is_exported(receipt: Path, repository: Path) -> bool:
    if not receipt.exists():
        return False
    version = Path(os.fsdecode(receipt.read_bytes()))
    return version.is_relative_to(repository.resolve()) and version.exists()


def _with_probe(validation: Validation, scorer: Scorer) -> ClassifierManifest:
    """A worker checks a model on a known answer: here, the validation text that it is surest of."""
    logits = validation.logits(scorer, "validation")[:, :-1]
    surest = int(np.diff(np.sort(logits))[:, -1].argmax())
    text, labels = validation.datasets["validation"].texts[surest], validation.manifest.labels
    probe = Probe(text=text, answer=labels[logits[surest].argmax()])
    return validation.manifest.model_copy(update={"probe": probe})
