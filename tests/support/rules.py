"""A classifier with fixed rules, so that delivery tests know every answer and start quickly."""

import torch

from wenliu.schemas.manifest import ClassifierManifest, Probe, Segmenter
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


def export_rules(repository, task="sentiment", labels=("positive", "negative"), *, broken=False):
    """A broken model fails on its probe too."""
    segmenter = Segmenter(name="rjieba")
    probe = Probe(text="好", answer=labels[0])
    manifest = ClassifierManifest(
        task=task, lang="zh", segmenter=segmenter, window=64, probe=probe, labels=labels
    )
    text = segment(normalise(["一般"]), segmenter)
    sample = pad(text.word_columns, cut_evenly(*text.word_bounds, manifest.window))
    return export(Rules(manifest, broken), sample, ["logits"], repository)
