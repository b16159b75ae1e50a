"""Models with fixed rules, so that delivery tests know every answer and start quickly."""

import numpy as np
import torch

from wenliu.schemas.manifest import AspectManifest, ClassifierManifest, Probe, Segmenter
from wenliu.tasks.aspect.task import find_clauses
from wenliu.tensors.batching import cut_evenly, pad
from wenliu.text import normalise, segment
from wenliu.training.export import Served, export

POISON = "毒"


class Rules(Served):
    """The second label for a text with 差, otherwise the first. Raises on 毒."""

    def __init__(self, manifest, broken):
        super().__init__(manifest)
        self.bad, self.poison = ord("差"), ord("好" if broken else POISON)

    def forward(self, words, pieces, tags, lengths):
        if bool((pieces == self.poison).any()):
            raise ValueError("a poisoned row")
        bad = (pieces == self.bad).flatten(1).any(1).float()
        return self.manifest, torch.stack([4 - 8 * bad, 8 * bad - 4, bad * 0], dim=1)


def export_rules(
    repository, task="sentiment", labels=("positive", "negative"), *, broken=False, **more
):
    """A broken model fails on its probe too. `more` goes into the manifest."""
    segmenter = Segmenter(name="rjieba")
    probe = Probe(text="好", answer=labels[0])
    manifest = ClassifierManifest(
        task=task, lang="zh", segmenter=segmenter, window=64, probe=probe, labels=labels, **more
    )
    text = segment(normalise(["一般"]), segmenter)
    sample = pad(text.word_columns, cut_evenly(*text.word_bounds, manifest.window))
    return export(Rules(manifest, broken), sample, ["logits"], repository)


class AspectRules(Served):
    """A clause with 快 praises the delivery."""

    def __init__(self, manifest):
        super().__init__(manifest)
        self.fast = ord("快")

    def forward(self, words, pieces, tags, clauses, lengths):
        fast = (pieces == self.fast).any(2).flatten().float()
        logits = torch.stack([fast * 0 + 9, fast * 0, fast * 0, fast * 999], dim=1)
        return self.manifest, clauses.flatten(), logits


def export_aspect_rules(repository):
    segmenter = Segmenter(name="rjieba")
    manifest = AspectManifest(
        task="aspect",
        lang="zh",
        segmenter=segmenter,
        window=64,
        probe=Probe(text="快", answer="delivery"),
        aspects=("delivery",),
        threshold=0.5,
    )
    text = segment(normalise(["一般"]), segmenter)
    columns = {**text.word_columns, "clauses": find_clauses(text, np.arange(1)).of_words}
    sample = pad(columns, cut_evenly(*text.word_bounds, manifest.window))
    return export(AspectRules(manifest), sample, ["clauses", "logits"], repository)
