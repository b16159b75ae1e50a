"""Tell when a text fits none of a classifier's labels.

Probabilities cannot: they add up to 1 over the labels, however little the text has to do with any.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from wenliu.schemas.manifest import Gate
from wenliu.tensors.arrays import Array
from wenliu.training.classifiers.ngrams import hashed_ngrams
from wenliu.training.custom.scorers import ODDS_PER_MARGIN, Keywords

_FAMILIARITY = 1.5  # the weight of the share of known n-grams, beside the best label's margin
_SKIPPED = 0.06  # of the validation texts
# A text that fits so well is answered, even if the file's own texts are all but copies.
_GOOD_FIT = 0.8


class Misfit(nn.Module):
    """Its gate is high where no label has a good margin, and few n-grams are in the file."""

    def __init__(self, keywords: Keywords) -> None:
        """`keywords` has learnt labelled texts only, as unlabelled ones may be about anything."""
        super().__init__()
        self.keywords, self.familiarity, self.odds = keywords, _FAMILIARITY, ODDS_PER_MARGIN

    def forward(self, words: Tensor, pieces: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        margins = self.keywords(words, pieces, tags, lengths)[:, :-1] / self.odds
        ngrams = self.keywords.ngrams
        terms = ngrams.terms
        slots = hashed_ngrams(words, pieces, ngrams.with_pieces, terms.size(0), ngrams.inner_pairs)
        known = ((terms[slots] != 0) & (slots != 0)).sum(1) / (slots != 0).sum(1).clamp(min=1)
        misfit = -margins.amax(1) - self.familiarity * known
        return functional.pad(misfit[:, None], [margins.size(1), 0])


def unsure_gate(misfits: Array) -> Gate:
    """From the gate's logits on validation texts, which all have a label."""
    most = max(float(np.quantile(misfits, 1 - _SKIPPED)), -_GOOD_FIT)
    return Gate(reason="unsure", threshold=torch.tensor(most).sigmoid().item())
