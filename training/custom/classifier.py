"""A classifier for a user's labels: the question paper's BiLSTM, blended with a linear model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy.special import expit, softmax
from sklearn.metrics import accuracy_score
from torch import nn

from wenliu.engines.in_process import Export, read_exports
from wenliu.schemas.manifest import ClassifierManifest, Gate, Probe, Segmenter
from wenliu.tensors.arrays import Array
from wenliu.training.classifiers.calibration import blend
from wenliu.training.classifiers.dataset import Dataset, labelled
from wenliu.training.classifiers.fitting import train
from wenliu.training.classifiers.served import OUTPUTS, Classifier, Ensemble, Scorer
from wenliu.training.classifiers.validation import Validation
from wenliu.training.custom.examples import Examples
from wenliu.training.custom.release import Trained
from wenliu.training.custom.scorers import Keywords, Relabelled, ShippedVectors
from wenliu.training.evaluation.baseline import linear_answers
from wenliu.training.evaluation.classifier import calibration_error, class_columns
from wenliu.training.loop import Schedule
from wenliu.training.networks.question import QuestionSettings

WINDOW = 512
# The network reads about this many words in all, which takes a minute or two on one core.
WORDS_READ = 4_000_000
MOST_EPOCHS = 16
# Where the shipped gate would skip more of the user's rows, their labels cover what it skips.
MOST_SKIPPED = 0.1


def train_classifier(task: str, examples: Examples, dictionary: Sequence[str]) -> Trained:
    shipped = {
        export.model.manifest.task: export
        for export in read_exports()
        if isinstance(export.model.manifest, ClassifierManifest)
        and export.model.manifest.lang == examples.lang
    }
    manifests: list[Any] = [export.model.manifest for export in shipped.values()]
    manifest = ClassifierManifest(
        task=task,
        lang=examples.lang,
        segmenter=Segmenter(name=manifests[0].segmenter.name, dictionary=tuple(dictionary)),
        window=WINDOW,
        probe=manifests[0].probe,
        labels=examples.classes,
    )
    training, validation, everything = (
        labelled(rows, examples.classes, applies=None)
        for rows in (
            examples.training,
            examples.validation,
            examples.training + examples.validation,
        )
    )
    # The shipped models' probes, so that none of the user's texts is stored in the model.
    probes = Dataset([each.probe.text for each in manifests])
    parts = Validation.of(
        manifest,
        {"training": training, "validation": validation, "all": everything, "probes": probes},
    )
    vectors = ShippedVectors([_word_vectors(export) for export in shipped.values()])
    fitting = _Fitting(parts, vectors, _trained_network(vectors, parts), shipped.get(task))

    blended = blend(fitting.scorers("training"), parts.only("validation"))
    blended.weights[:2, :, -1] = 0  # only a shipped model has learnt when to skip
    probabilities = softmax(parts.logits(blended, "validation")[:, :-1], axis=1)

    # The scores stand; what is quick to fit now learns from the validation rows too.
    ensemble = Ensemble(fitting.scorers("all"), len(examples.classes) + 1).eval()
    ensemble.weights.copy_(blended.weights)
    probe = fitting.probe(parts.logits(ensemble, "probes")[:, :-1])
    manifest = manifest.model_copy(update={"gate": fitting.gate(), "probe": probe})

    truth = [row["label"] for row in examples.validation]
    given = [examples.classes[index] for index in probabilities.argmax(1)]
    linear = linear_answers(
        training.texts, [r["label"] for r in examples.training], validation.texts
    )
    error = calibration_error(probabilities.max(1), np.equal(truth, given))
    summary = (
        f"Accuracy {accuracy_score(truth, given):.1%} on {len(truth):,} validation rows, after "
        f"training on {len(training.texts):,}. A linear SVM gets "
        f"{accuracy_score(truth, linear):.1%}. Expected calibration error {error:.3f}."
    )
    return Trained(
        Classifier(manifest, ensemble),
        parts.only("probes").sample(),
        OUTPUTS,
        score=accuracy_score(truth, given),
        shipped_score=fitting.shipped_accuracy(),
        summary=summary,
        table=class_columns(truth, given, linear),
        recipe=_RECIPE + _ADAPTED * (task in shipped),
    )


def _word_vectors(export: Export) -> Any:
    return next(part for name, part in export.module.named_modules() if name.endswith(".vectors"))


def _trained_network(vectors: ShippedVectors, parts: Validation) -> Scorer:
    torch.manual_seed(0)
    settings = QuestionSettings(vectors.width, tag_width=16, hidden=64, pooling="max", dropout=0.3)
    scorer = Scorer(vectors, settings.network(len(parts.manifest.labels) + 1))
    words = int(parts.texts["training"].lengths.sum())
    schedule = Schedule(int(np.clip(WORDS_READ // words, 2, MOST_EPOCHS)), 5e-3, weight_decay=0.05)
    # Some forty steps an epoch, however small the file.
    batch_words = int(np.clip(words // 40, 1, 2048))
    training = [parts.datasets["training"]]
    train(scorer, training, parts.only("validation"), schedule, batch_words=batch_words)
    return scorer


@dataclass(frozen=True)
class _Fitting:
    parts: Validation
    vectors: ShippedVectors
    network: Scorer
    adapted: Export | None  # the shipped model of the same task

    def scorers(self, name: str) -> list[nn.Module]:
        labels = self.parts.datasets[name].labels
        keywords = Keywords(self.vectors, self.parts.texts[name], labels, WINDOW)
        scorers: list[nn.Module] = [self.network, keywords]
        if self.adapted:
            scorers.append(Relabelled(self.adapted.module.scorer, self._shipped(name), labels))
        return scorers

    def gate(self) -> Gate | None:
        gate: Gate | None = self._manifest.gate if self.adapted else None
        if gate and np.mean(expit(self._shipped("all")[:, -1]) > gate.threshold) <= MOST_SKIPPED:
            return gate
        return None

    def probe(self, logits: Array) -> Probe:
        """The surest of the probes, whose answer no other device's rounding will change."""
        texts, probabilities = list(self.parts.datasets["probes"].texts), softmax(logits, axis=1)
        row = (
            texts.index(self._manifest.probe.text)
            if self.adapted
            else probabilities.max(1).argmax()
        )
        return Probe(
            text=texts[row], answer=self.parts.manifest.labels[probabilities[row].argmax()]
        )

    def shipped_accuracy(self) -> float | None:
        classes = np.array(self.parts.manifest.labels)
        if not (self.adapted and set(classes) <= set(self._manifest.labels)):
            return None
        given = np.array(self._manifest.labels)[self._shipped("validation")[:, :-1].argmax(1)]
        return float(np.mean(given == classes[self.parts.datasets["validation"].labels]))

    @property
    def _manifest(self) -> Any:
        return self.adapted and self.adapted.model.manifest

    def _shipped(self, name: str) -> Array:
        assert self.adapted
        return replace(self.parts, manifest=self._manifest).logits(self.adapted.module.scorer, name)


_RECIPE = (
    "A BiLSTM on word and POS embeddings, whose word vectors are the shipped models', and a linear "
    "model on word and character n-grams and the mean word vector. Their blend, which also "
    "calibrates them, is fitted on the validation rows; the linear model is then fitted on all."
)
_ADAPTED = " The shipped model of this task is blended in too, its answers mapped to these labels."
