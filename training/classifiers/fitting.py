"""Teach a classifier its lessons, then calibrate it and set its gate on validation texts."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit, softmax
from torch import Tensor, nn

from wenliu.schemas.manifest import ClassifierManifest
from wenliu.tasks.classifier.task import mean_by_owner
from wenliu.tensors.arrays import Array
from wenliu.tensors.batching import pad
from wenliu.training.classifiers.encoding import Encoded, encode
from wenliu.training.classifiers.lessons import Lesson, all_texts
from wenliu.training.classifiers.ngrams import Ngrams
from wenliu.training.classifiers.served import OUTPUTS, Classifier, Scorer
from wenliu.training.classifiers.vectors import WordVectors
from wenliu.training.export import export
from wenliu.training.loop import DEVICE, History, Schedule, fit, to_tensors

GATE_WEIGHT = 0.5
MOST_ROWS = 128


@dataclass(frozen=True)
class Exam:
    """Lessons to be scored on, by name, encoded once."""

    manifest: ClassifierManifest
    lessons: Mapping[str, Lesson]
    texts: Mapping[str, Encoded]

    @classmethod
    def of(cls, manifest: ClassifierManifest, lessons: Mapping[str, Lesson]) -> "Exam":
        texts = {name: encode(lesson.texts, manifest.segmenter) for name, lesson in lessons.items()}
        return cls(manifest, lessons, texts)

    @torch.no_grad()
    def logits(self, scorer: nn.Module, name: str) -> Array:
        windows = self.texts[name].windows(self.manifest.window)
        logits = np.empty((len(windows), len(self.manifest.labels) + 1), np.float32)
        for rows, inputs in self.texts[name].batches(windows):
            logits[rows] = scorer(**to_tensors(inputs, scorer)).cpu().numpy()
        return mean_by_owner(logits, windows)

    @property
    def labelled(self) -> dict[str, Lesson]:
        return {name: one for name, one in self.lessons.items() if one.targets is not None}

    def accuracies(self, scorer: Scorer) -> dict[str, float]:
        """Where there are fine labels, the mean of the fine and the coarse accuracy."""
        families = _families(self.manifest)

        def accuracy(name: str, truth: Array) -> float:
            shares = softmax(self.logits(scorer, name)[:, :-1], axis=1)
            coarse = families[truth, (shares @ families).argmax(1)]
            return float(np.mean([shares.argmax(1) == truth, coarse]))

        return {name: accuracy(name, lesson.labels) for name, lesson in self.labelled.items()}


def teach(
    scorer: Scorer,
    lessons: Sequence[Lesson],
    exam: Exam,
    schedule: Schedule,
    *,
    batch_words: int,
    perturbation: float = 0.0,
    coarse_too: bool = False,
    checkpoint: Path | None = None,
    encoded: Encoded | None = None,
    kin: Array | None = None,
    observe: Callable[[], dict[str, float]] = dict,
) -> History:
    """Each window of a long text is taught the whole text's answer.

    With a `perturbation`, each row is taught again after its word vectors are moved that far in
    the most misleading direction (Miyato et al. 2017). `coarse_too` adds a loss on the label that
    a fine class belongs to. `encoded` saves segmenting the lessons' texts again. Texts with one
    number in `kin` are batched side by side.
    """
    texts = encoded or encode(all_texts(lessons), exam.manifest.segmenter)
    windows = texts.windows(exam.manifest.window)
    targets = np.concatenate([_targets(lesson, len(exam.manifest.labels)) for lesson in lessons])
    visits = np.concatenate([np.full(len(lesson.texts), lesson.visits) for lesson in lessons])

    families = torch.from_numpy(_families(exam.manifest)).to(DEVICE) if coarse_too else None

    def batches(epoch: int, random: np.random.Generator) -> list[Array]:
        draws = (visits[windows.owners] + random.random(len(windows))).astype(int)
        drawn = random.permutation(np.repeat(np.arange(len(windows)), draws))
        lengths = windows.lengths[drawn]
        if kin is not None:
            drawn, lengths = _side_by_side(drawn, lengths, kin[windows.owners[drawn]])
        groups = [drawn[rows] for rows in _like_lengths(lengths, batch_words)]
        return [groups[index] for index in random.permutation(len(groups))]

    def loss(rows: Array) -> Tensor:
        inputs = {**pad(texts.columns, windows[rows]), "targets": targets[windows.owners[rows]]}
        tensors = to_tensors(inputs, scorer)
        wanted = tensors.pop("targets")
        if not perturbation:
            return _loss(scorer(**tensors), wanted, families)
        vectors = scorer.vectors(tensors["words"], tensors["pieces"])
        clean, rest = vectors.detach().requires_grad_(), (tensors["tags"], tensors["lengths"])
        _loss(scorer.network(clean, *rest), wanted, families).backward()
        assert clean.grad is not None
        worst = nn.functional.normalize(clean.grad.flatten(1), eps=1e-20).view_as(clean)
        return _loss(scorer.network(vectors + perturbation * worst, *rest), wanted, families)

    def validate() -> float:
        # By the root of a set's size, so that no set dominates and a small one's noise is damped.
        weights = [len(lesson.texts) ** 0.5 for lesson in exam.labelled.values()]
        return float(np.average(list(exam.accuracies(scorer).values()), weights=weights))

    name = exam.manifest.model_name
    return fit(
        scorer, batches, loss, validate, schedule, name=name, checkpoint=checkpoint, observe=observe
    )


def finish(
    scorer: Scorer, exam: Exam, *, ngrams: Ngrams | None = None, may_skip: float = 0.0
) -> Classifier:
    """The scorer as served. Its gate skips at most `may_skip` of any set that it applies to."""
    assert isinstance(scorer.vectors, WordVectors)
    served = Scorer(scorer.vectors.folded(), scorer.network, ngrams).eval()
    _calibrate(served, exam)
    manifest = exam.manifest
    if manifest.gate:
        odds = {name: expit(exam.logits(served, name)[:, -1]) for name in exam.lessons}
        real = [odds[name] for name, lesson in exam.lessons.items() if lesson.applies]
        threshold = max(manifest.gate.threshold, *(np.quantile(p, 1 - may_skip) for p in real))
        gate = manifest.gate.model_copy(update={"threshold": round(float(threshold), 4)})
        manifest = manifest.model_copy(update={"gate": gate})
        skipped = {name: float(np.mean(p > threshold)) for name, p in odds.items()}
        _report(f"skipped at {threshold:.2f}", skipped)
    _report("accuracy", exam.accuracies(served))
    return Classifier(manifest, served)


def publish(classifier: Classifier, exam: Exam, repository: Path) -> Path:
    texts = next(iter(exam.texts.values()))
    _, sample = next(texts.batches(texts.windows(exam.manifest.window)))
    return export(classifier, sample, OUTPUTS, repository)


def _targets(lesson: Lesson, classes: int) -> Array:
    """[texts, classes + 1]. Unknown classes are all 0, and an unknown gate is -1."""
    targets = np.zeros((len(lesson.texts), classes + 1), np.float32)
    if lesson.targets is not None:
        targets[:, :-1] = lesson.targets
    targets[:, -1] = -1 if lesson.applies is None else not lesson.applies
    return targets


def _families(manifest: ClassifierManifest) -> Array:
    """[classes, labels], true where a fine class belongs to a coarse label."""
    families: Array = np.array(manifest.labels)[:, None] == np.unique(manifest.labels)
    return families


def _loss(logits: Tensor, targets: Tensor, families: Tensor | None) -> Tensor:
    gates, classes = targets[:, -1], targets[:, :-1]
    loss = GATE_WEIGHT * nn.functional.binary_cross_entropy_with_logits(
        logits[:, -1], gates, (gates >= 0).float()
    )
    if families is not None:
        coarse = logits[:, :-1, None].masked_fill(~families, -1e4).logsumexp(1)
        loss = loss + nn.functional.cross_entropy(coarse, classes @ families.float())
    return loss + nn.functional.cross_entropy(logits[:, :-1], classes)


def _side_by_side(drawn: Array, lengths: Array, kin: Array) -> tuple[Array, Array]:
    """Each window moves up beside the first of its kin, and counts as being of that length."""
    _, firsts, places = np.unique(kin, return_index=True, return_inverse=True)
    order = np.argsort(firsts[places], kind="stable")
    return drawn[order], lengths[firsts[places][order]]


def _like_lengths(lengths: Array, words: int) -> Iterator[Array]:
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        size = np.clip(words // lengths[order[0]], 1, MOST_ROWS)
        yield order[:size]
        order = order[size:]


def _calibrate(scorer: Scorer, exam: Exam) -> None:
    """Logits are linear in `blend`, so it is fitted on what each of its entries gives alone."""
    entries = 1 if scorer.ngrams is None else scorer.blend.numel()
    parts = []
    for entry in torch.eye(scorer.blend.numel())[:entries]:
        scorer.blend.copy_(entry.view_as(scorer.blend))
        parts.append(np.concatenate([exam.logits(scorer, name)[:, :-1] for name in exam.labelled]))
    labels = np.concatenate([one.labels for one in exam.labelled.values()])
    scorer.blend.view(-1)[:entries] = fit_blend(np.stack(parts, axis=2), labels)


def fit_blend(parts: Array, truth: Array) -> Tensor:
    """The weights under which [texts, classes, parts] logits sum to calibrated ones."""
    basis, labels = torch.from_numpy(parts).float(), torch.from_numpy(truth)
    logs = torch.zeros(parts.shape[2], requires_grad=True)  # logarithms keep every weight positive
    optimizer = torch.optim.LBFGS([logs], max_iter=50, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimizer.zero_grad()
        # The penalty holds the weights near 1 when a handful of texts is all answered rightly.
        loss = nn.functional.cross_entropy(basis @ logs.exp(), labels)
        loss = loss + logs.square().sum() / len(labels)
        loss.backward()
        return loss

    optimizer.step(closure)
    return logs.detach().exp()


def _report(title: str, shares: Mapping[str, float]) -> None:
    figures = ", ".join(f"{name} {share:.1%}" for name, share in shares.items())
    print(f"validation, {title}: {figures}", file=sys.stderr)
