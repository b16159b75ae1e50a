"""The last step: weigh all that is known of an edit, and of its rivals nearby."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from wenliu.text import TAGS
from wenliu.training.typo.screen import COMMONEST, Action

# The values of each category: the action, two characters, and three tags with places in a word.
CATEGORIES = (len(Action), COMMONEST, COMMONEST, *[len(TAGS) * 5] * 3)


class Described(NamedTuple):
    """M edits, by ascending place."""

    features: Tensor  # [M, features]
    categories: Tensor  # [M, len(CATEGORIES)]
    places: Tensor  # [M] those of different rows lie over two apart


def word_categories(tags: Tensor, boundaries: Tensor) -> Tensor:
    return tags.long() * 5 + boundaries


class Ranker(nn.Module):
    offsets: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(self, features: int, counted: int, hidden: int = 96, dropout: float = 0.2) -> None:
        """The first `counted` features need no network."""
        super().__init__()
        self.register_buffer("offsets", torch.tensor([0, *CATEGORIES[:-1]]).cumsum(0))
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("deviation", torch.ones(features))
        self.categories = nn.Embedding(sum(CATEGORIES), 8)
        nn.init.normal_(self.categories.weight, std=0.05)
        self.layers = nn.Sequential(
            nn.Linear(features + 8 * len(CATEGORIES), hidden),
            nn.SiLU(),
            nn.Dropout(dropout),
            nn.Linear(hidden, 48),
            nn.SiLU(),
        )
        self.alone = nn.Linear(48, 1)
        self.by_counts = nn.Sequential(nn.Linear(counted, 32), nn.SiLU(), nn.Linear(32, 1))
        self.among_rivals = nn.Sequential(nn.Linear(48 + 6, 32), nn.SiLU(), nn.Linear(32, 1))

    def shortlist(self, counted: Tensor) -> Tensor:
        """Each edit's log odds from those features alone, which say if the network need run."""
        size = counted.size(1)
        odds: Tensor = 3 * self.by_counts((counted - self.mean[:size]) / self.deviation[:size]) - 4
        return odds[:, 0]

    def forward(self, edits: Described) -> tuple[Tensor, Tensor]:
        """Each edit's log odds: on its own, and given the best edits within two places.

        One error makes its neighbours look wrong too, but their edits mend less.
        """
        features = (edits.features - self.mean) / self.deviation
        categories = self.categories(edits.categories + self.offsets).flatten(1)
        states = self.layers(torch.cat([features, categories], dim=1))
        alone = 3 * self.alone(states) - 4

        strength = functional.softplus(alone.detach() + 4) / 4
        best = strength.new_zeros(int(edits.places[-1]) + 5)
        best.scatter_reduce_(0, edits.places + 2, strength[:, 0], "amax")
        rivals = best[edits.places[:, None] + torch.arange(5, device=best.device)]
        change = self.among_rivals(torch.cat([states, strength, rivals], dim=1))
        return alone[:, 0], (alone + 3 * change)[:, 0]


def edit_probabilities(odds: Tensor, places: Tensor) -> Tensor:
    """The edits at one place exclude each other, and leaving it as it is."""
    weights = odds.clamp(max=12).exp()
    totals = weights.new_ones(int(places[-1]) + 1).index_add(0, places, weights)
    return weights / totals[places]
