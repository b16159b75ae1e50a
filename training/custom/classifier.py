"""Train a classifier on a user's labels, and say how it does on the rows that were held out."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score

from wenliu.engines.in_process import Export, read_exports
from wenliu.schemas.manifest import ClassifierManifest, MultiLabelManifest, Probe, Segmenter
from wenliu.schemas.messages import Classification
from wenliu.tasks.classifier.tally import Tally
from wenliu.tasks.classifier.task import interpret
from wenliu.tensors.arrays import Array
from wenliu.training.classifiers.dataset import Dataset, texts_of
from wenliu.training.classifiers.served import OUTPUTS, Classifier
from wenliu.training.classifiers.validation import Validation
from wenliu.training.custom.abstention import unsure_gate
from wenliu.training.custom.adaptation import Adapted
from wenliu.training.custom.answers import answers_of, served_answers
from wenliu.training.custom.comparison import Trial
from wenliu.training.custom.doubts import find_doubts
from wenliu.training.custom.encoder import Encoder, find_encoder
from wenliu.training.custom.examples import Examples
from wenliu.training.custom.features import WINDOW
from wenliu.training.custom.release import Trained
from wenliu.training.custom.student import Student
from wenliu.training.custom.teacher import Teacher, texts_to_guess
from wenliu.training.custom.vectors import PretrainedVectors
from wenliu.training.evaluation.baseline import linear_answers
from wenliu.training.evaluation.classifier import calibration_error, class_columns
from wenliu.training.evaluation.label_sets import label_columns, micro_scores


def train_classifier(
    task: str, examples: Examples, dictionary: Sequence[str], teacher: str | None, abstain: bool
) -> Trained:
    shipped = _shipped_classifiers(examples)
    parts = _parts(task, examples, dictionary, [each.model.manifest for each in shipped.values()])
    manifest, unlabelled = parts.manifest, texts_to_guess(examples)
    # The shipped English vectors come from the encoder, so it has only unlabelled rows to add.
    is_needed = examples.lang == "zh" or unlabelled
    encoder = find_encoder(teacher, examples.lang) if is_needed else None
    tables = [_word_vectors(export) for export in shipped.values()]
    if encoder and examples.lang == "zh":
        tables.append(encoder.character_vectors())
    vectors = PretrainedVectors(tables)

    adapted = None
    if task in shipped:
        own: Any = shipped[task].model.manifest
        adapted = Adapted(own, shipped[task].module.scorer, parts)
    guesses = _guesses(examples, unlabelled, manifest.segmenter, vectors, encoder)
    held_out, complete = Student(parts, guesses, vectors, adapted, abstain).fit()

    logits = parts.logits(held_out, "validation")
    gate = unsure_gate(logits[:, -1]) if abstain else adapted and adapted.gate("all")
    findings = interpret(manifest.model_copy(update={"gate": gate}), logits)
    probe = _probe(parts, parts.logits(complete, "probes"), adapted)
    recorded = {"gate": gate, "probe": probe, "validation": Tally.of(findings).profile()}
    manifest = manifest.model_copy(update=recorded)

    # To abstain is a choice that the user made, and no fault of this version.
    answered = interpret(parts.manifest, logits) if abstain else findings
    trial = Trial(
        rows=examples.validation,
        truth=[row["label"] for row in examples.validation],
        answers=answers_of(answered, examples.classes),
        learnt=examples.labelled,
        measure=accuracy_score,
        ask=lambda models, rows: served_answers(models, task, rows, examples.classes),
        labels=[row["labels"] for row in examples.labelled],
    )
    report = _report_several if examples.multi_label else _report_single
    summary, table = report(examples, trial, answered)
    if abstain:
        skipped = np.mean(["skipped" in finding for finding in findings])
        summary += f" It skips {skipped:.1%} of them as unsure; the scores count its best guess."
    return Trained(
        Classifier(manifest, complete),
        parts.only("probes").sample(),
        OUTPUTS,
        trial,
        summary=f"{summary} {_sources(len(unlabelled), encoder)}",
        table=table,
        recipe=_RECIPE + _TAUGHT * bool(unlabelled) + _ADAPTED * bool(adapted),
        profile=manifest.validation,
        doubts=[*map(str, find_doubts(examples, manifest.segmenter, vectors))],
    )


def _shipped_classifiers(examples: Examples) -> dict[str, Export]:
    return {
        export.model.manifest.task: export
        for export in read_exports()
        if isinstance(export.model.manifest, ClassifierManifest)
        and export.model.manifest.lang == examples.lang
    }


def _word_vectors(export: Export) -> Any:
    return next(part for name, part in export.module.named_modules() if name.endswith(".vectors"))


def _parts(
    task: str, examples: Examples, dictionary: Sequence[str], shipped: Sequence[Any]
) -> Validation:
    manifest = (MultiLabelManifest if examples.multi_label else ClassifierManifest)(
        task=task,
        lang=examples.lang,
        segmenter=Segmenter(name=shipped[0].segmenter.name, dictionary=tuple(dictionary)),
        window=WINDOW,
        probe=shipped[0].probe,
        labels=examples.classes,
    )
    rows = {
        "training": examples.training,
        "validation": examples.validation,
        "all": examples.labelled,
    }
    datasets = {
        name: Dataset(texts_of(each), examples.targets(each), applies=None)
        for name, each in rows.items()
    }
    # The shipped models' probes, so that none of the user's texts is stored in the model.
    probes = Dataset([each.probe.text for each in shipped])
    return Validation.of(manifest, {**datasets, "probes": probes})


def _guesses(
    examples: Examples,
    unlabelled: Sequence[str],
    segmenter: Segmenter,
    vectors: PretrainedVectors,
    encoder: Encoder | None,
) -> dict[str, Dataset]:
    """Once without the validation rows' labels, so that their scores stay honest."""
    if not unlabelled:
        return {}
    print(f"Guessing the labels of {len(unlabelled):,} texts.", file=sys.stderr)
    teacher = Teacher(examples, unlabelled, segmenter, vectors, encoder)
    known = {"training": examples.training, "all": examples.labelled}
    return {name: teacher.guess(examples.targets(rows)) for name, rows in known.items()}


def _probe(parts: Validation, logits: Array, adapted: Adapted | None) -> Probe:
    """The surest of the probes, whose answer no other device's rounding will change."""
    texts, ranked = list(parts.datasets["probes"].texts), np.sort(logits[:, :-1])
    surest = (ranked[:, -1] - ranked[:, -2]).argmax()
    row = texts.index(adapted.manifest.probe.text) if adapted else surest
    return Probe(text=texts[row], answer=parts.manifest.labels[logits[row, :-1].argmax()])


def _report_single(
    examples: Examples, trial: Trial, findings: Sequence[Classification]
) -> tuple[str, dict[str, list[str]]]:
    training = examples.training
    linear = linear_answers(
        texts_of(training), [row["label"] for row in training], texts_of(trial.rows)
    )
    shares = [finding["probabilities"] for finding in findings]
    best = [max(each, key=each.__getitem__) for each in shares]
    error = calibration_error([max(each.values()) for each in shares], np.equal(trial.truth, best))
    summary = (
        f"Accuracy {trial.score:.1%} on {len(trial.rows):,} validation rows, after training on "
        f"{len(training):,}. A linear SVM gets {accuracy_score(trial.truth, linear):.1%}. "
        f"Expected calibration error {error:.3f}."
    )
    return summary, class_columns(trial.truth, trial.answers, linear)


def _report_several(
    examples: Examples, trial: Trial, findings: Sequence[Classification]
) -> tuple[str, dict[str, list[str]]]:
    truth, found = ([set(each["labels"]) for each in side] for side in (trial.rows, findings))
    summary = (
        f"Every label is right in {trial.score:.1%} of {len(truth):,} validation rows, after "
        f"training on {len(examples.training):,}. Micro F1 {micro_scores(truth, found)['F1']:.1%}."
    )
    return summary, label_columns("label", truth, found, examples.classes)


def _sources(unlabelled: int, encoder: Encoder | None) -> str:
    rows = f"It also learnt from {unlabelled:,} unlabelled texts. " * bool(unlabelled)
    return rows + (f"Its teacher was {encoder.name}." if encoder else "It had no teacher.")


_RECIPE = (
    "A BiLSTM on word and POS embeddings, and a linear model on word and character n-grams and the "
    "mean word vector. The word vectors are the shipped models', and the teacher's for Chinese "
    "characters. Their blend, which also calibrates them, is fitted on the validation rows; the "
    "linear model is then fitted on all."
)
_TAUGHT = " Unlabelled texts were given the labels of the texts most like them, in several rounds."
_ADAPTED = " The shipped model of this task is blended in too, its answers mapped to these labels."
