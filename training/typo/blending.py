"""Fit the accurate stage's blend to a detector's candidates."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wenliu.engines import Model
from wenliu.engines.in_process import InProcessEngine
from wenliu.schemas.manifest import TypoManifest
from wenliu.schemas.messages import Typo
from wenliu.tasks.typo.differences import Edit
from wenliu.tasks.typo.edits import edits
from wenliu.tasks.typo.stages import KINDS, VERIFIER_BUDGET, Candidates, corrector_columns, detect
from wenliu.tasks.typo.windows import passages, sentences
from wenliu.tensors.arrays import Array
from wenliu.tensors.batching import group_by_length, pad
from wenliu.text import Normalised, normalise, segment
from wenliu.training.datasets import Row
from wenliu.training.loop import to_tensors
from wenliu.training.typo.detector import EDITS_A_PLACE
from wenliu.training.typo.predictions import Predictions, true_edits
from wenliu.training.typo.verifier import WINDOW, Blend, Features


@dataclass(frozen=True)
class Examples:
    """The places that the accurate stage would weigh in some rows, so that BERT runs only once."""

    text: Normalised
    truths: list[list[Edit]]
    others: Candidates  # the detector's, of the kinds that it keeps
    spans: Array  # [4, P] the text, the place, and the start and end of its window
    choices: Tensor  # [P, C] code points, or -1
    features: Tensor

    def targets(self) -> Tensor:
        """[P, 1 + C] which verdicts are right. A wrong character is worth finding in any case."""
        owners, places = self.spans[:2]
        meant = [
            next((e.replacement for e in self.truths[owner] if e[:2] == (start, start + 1)), "")
            for owner, start in zip(owners, self.text.offsets[places], strict=True)
        ]
        codes = torch.tensor([ord(each) if len(each) == 1 else 0 for each in meant])[:, None]
        right = self.choices == codes
        right |= (codes > 0) & (self.choices > 0) & ~right.any(1, keepdim=True)
        return torch.cat([codes == 0, right], dim=1)

    @torch.no_grad()
    def predictions(self, blend: Blend) -> Predictions:
        likelihoods = blend(self.features, self.choices)
        confidences, best = likelihoods[:, 1:].log_softmax(1).topk(EDITS_A_PLACE)
        owners, places, starts, ends = self.spans
        candidates = Candidates(
            owners,
            places,
            starts,
            ends,
            kinds=np.zeros(len(best), np.int64),
            probabilities=1 - likelihoods[:, 0].exp().numpy(),
            suggestions=self.choices.gather(1, best).numpy(),
            confidences=confidences.numpy(),
        )
        typos: list[list[Typo]] = [[] for _ in self.truths]
        for owner, typo in edits(self.text, candidates + self.others):
            typos[owner].append(typo)
        return Predictions(list(self.text.originals), self.truths, typos)


@torch.no_grad()
def extract(repository: Path, features: Features, rows: Sequence[Row]) -> Examples:
    """Run a repository's detector over the rows, and then BERT."""
    text = normalise([row["text"] for row in rows])
    detected = asyncio.run(_detect(repository, text))
    columns = corrector_columns(text, detected, EDITS_A_PLACE)
    windows, judged = passages(sentences(text), WINDOW)
    spans, choices, described = [], [], []
    for group in group_by_length(windows.lengths, VERIFIER_BUDGET):
        if (suspects := features(**to_tensors(pad(columns, windows[group]), features))) is None:
            continue
        sources = group[suspects.rows.cpu().numpy()]
        read, own = windows[sources], judged[sources]
        places = read.starts + suspects.columns.cpu().numpy()
        kept = (places >= own.starts) & (places < own.starts + own.lengths)
        spans.append(
            np.stack([read.owners, places, read.starts, read.starts + read.lengths])[:, kept]
        )
        written = features.bert.han[suspects.choices].masked_fill(suspects.choices < 0, -1)
        choices.append(written.cpu()[kept])
        described.append(suspects.features.cpu()[kept])
    others = detected[detected.kinds != KINDS.index("wrong")]
    found = np.concatenate(spans, axis=1), torch.cat(choices), torch.cat(described)
    return Examples(text, list(map(true_edits, rows)), others, *found)


def fit_blend(datasets: Sequence[Examples], decay: float = 1.0) -> Blend:
    torch.manual_seed(0)
    blend = Blend()
    features = torch.cat([examples.features for examples in datasets])
    choices = torch.cat([examples.choices for examples in datasets])
    targets = torch.cat([examples.targets() for examples in datasets])
    optimizer = torch.optim.LBFGS(blend.parameters(), max_iter=150, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        likelihoods = blend(features, choices).masked_fill(~targets, -1e4).logsumexp(1)
        penalty = sum(weights.square().sum() for weights in blend.curve.parameters())
        total: Tensor = (decay * penalty - likelihoods.sum()) / len(targets)
        total.backward()
        return total

    optimizer.step(loss)
    return blend


async def _detect(repository: Path, text: Normalised) -> Candidates:
    engine = InProcessEngine(repository)
    try:
        models: Sequence[Model[Any]] = await engine.models()
        (model,) = [model for model in models if isinstance(model.manifest, TypoManifest)]
        segmented = segment(text, model.manifest.segmenter)
        return (await detect(engine, model, segmented, np.arange(len(text.starts))))[0]
    finally:
        await engine.close()
