"""Train a classifier's network."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from wenliu.schemas.manifest import MultiLabelManifest
from wenliu.tensors.arrays import Array
from wenliu.tensors.batching import pad
from wenliu.training.classifiers.dataset import Dataset, all_repeats, all_texts
from wenliu.training.classifiers.encoding import Encoded, encode
from wenliu.training.classifiers.served import Scorer
from wenliu.training.classifiers.validation import Validation, coarse_labels
from wenliu.training.loop import DEVICE, History, Schedule, fit, shuffled_batches, to_tensors


def train(
    scorer: Scorer,
    datasets: Sequence[Dataset],
    validation: Validation,
    schedule: Schedule,
    *,
    batch_words: int,
    perturbation: float = 0.0,
    coarse_too: bool = False,
    checkpoint: Path | None = None,
    encoded: Encoded | None = None,
    pairs: Array | None = None,
    observe: Callable[[], dict[str, float]] = dict,
) -> History:
    """Each window of a long text is trained on the whole text's answer.

    With a `perturbation`, each row is read again after its word vectors are moved that far
    in the most misleading direction (Miyato et al. 2017). `coarse_too` adds a loss on the label
    that a fine class belongs to. `encoded` saves segmenting the texts again. Texts with one number
    in `pairs` are batched side by side.
    """
    manifest = validation.manifest
    texts = encoded or encode(all_texts(datasets), manifest.segmenter)
    windows = texts.windows(manifest.window)
    targets = np.concatenate([dataset.outputs(len(manifest.labels)) for dataset in datasets])
    repeats = all_repeats(datasets)[windows.owners]
    families = torch.from_numpy(coarse_labels(manifest)).to(DEVICE) if coarse_too else None

    def batches(epoch: int, random: np.random.Generator) -> list[Array]:
        numbers = None if pairs is None else pairs[windows.owners]
        return shuffled_batches(windows.lengths, batch_words, random, repeats, numbers)

    def loss(rows: Array) -> Tensor:
        inputs = {**pad(texts.columns, windows[rows]), "targets": targets[windows.owners[rows]]}
        tensors = to_tensors(inputs, scorer)
        wanted = tensors.pop("targets")
        if isinstance(manifest, MultiLabelManifest):
            return _independent_loss(scorer(**tensors), wanted)
        if not perturbation:
            return _loss(scorer(**tensors), wanted, families)
        vectors = scorer.vectors(tensors["words"], tensors["pieces"])
        clean, rest = vectors.detach().requires_grad_(), (tensors["tags"], tensors["lengths"])
        _loss(scorer.network(clean, *rest), wanted, families).backward()
        assert clean.grad is not None
        worst = nn.functional.normalize(clean.grad.flatten(1), eps=1e-20).view_as(clean)
        # Less for a row under 64 words, where it would drown a single word such as "not".
        distance = perturbation * tensors["lengths"].clamp(max=64)[:, None, None] / 64
        return _loss(scorer.network(vectors + distance * worst, *rest), wanted, families)

    return fit(
        scorer,
        batches,
        loss,
        lambda: validation.score(validation.all_logits(scorer)),
        schedule,
        name=manifest.model_name,
        checkpoint=checkpoint,
        observe=observe,
    )


def _independent_loss(logits: Tensor, targets: Tensor) -> Tensor:
    loss = nn.functional.binary_cross_entropy_with_logits
    return loss(logits[:, :-1], targets[:, :-1], reduction="sum") / len(logits)


def _loss(logits: Tensor, targets: Tensor, families: Tensor | None) -> Tensor:
    gates, classes = targets[:, -1], targets[:, :-1]
    loss = nn.functional.binary_cross_entropy_with_logits(
        logits[:, -1], gates, (gates >= 0).float()
    )
    if families is not None:
        coarse = logits[:, :-1, None].masked_fill(~families, -1e4).logsumexp(1)
        loss = loss + nn.functional.cross_entropy(coarse, classes @ families.float())
    return loss + nn.functional.cross_entropy(logits[:, :-1], classes)
