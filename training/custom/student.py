"""The served model: the question paper's BiLSTM, blended with a linear model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import nn

from wenliu.schemas.manifest import MultiLabelManifest
from wenliu.training.classifiers.calibration import blend
from wenliu.training.classifiers.dataset import Dataset, all_texts
from wenliu.training.classifiers.encoding import encode
from wenliu.training.classifiers.fitting import train
from wenliu.training.classifiers.served import Ensemble, Scorer
from wenliu.training.classifiers.validation import Validation
from wenliu.training.custom.abstention import Misfit
from wenliu.training.custom.adaptation import Adapted
from wenliu.training.custom.scorers import Keywords, Offset
from wenliu.training.custom.vectors import PretrainedVectors
from wenliu.training.loop import Schedule
from wenliu.training.networks.question import QuestionSettings

# The network reads about this many words in all, which takes a minute or two on one core.
_WORDS_READ = 4_000_000
_MOST_EPOCHS = 16


@dataclass(frozen=True)
class Student:
    parts: Validation  # of which `training` and `all` are learnt, and `validation` is scored
    guesses: Mapping[str, Dataset]  # the teacher's, from the labels of each part that is learnt
    vectors: PretrainedVectors
    adapted: Adapted | None
    abstain: bool

    def fit(self) -> tuple[Ensemble, Ensemble]:
        """One model that has not seen the validation rows, and one to serve, which has."""
        network = self._network()
        held_out = self._blended([network, *self._linear("training")], "training")
        complete = self._ensemble([network, *self._linear("all")], "all")
        complete.weights.copy_(held_out.weights)
        return held_out, complete

    @property
    def _multi_label(self) -> bool:
        return isinstance(self.parts.manifest, MultiLabelManifest)

    @property
    def _outputs(self) -> int:
        return len(self.parts.manifest.labels) + 1

    def _with_guesses(self, part: str) -> list[Dataset]:
        return [self.parts.datasets[part], *([self.guesses[part]] if self.guesses else [])]

    def _network(self) -> Scorer:
        torch.manual_seed(0)
        width = self.vectors.width
        settings = QuestionSettings(width, tag_width=16, hidden=64, pooling="max", dropout=0.3)
        scorer = Scorer(self.vectors, settings.network(self._outputs))
        datasets = self._with_guesses("training")
        texts = encode(all_texts(datasets), self.parts.manifest.segmenter)
        words = int(texts.lengths.sum())
        epochs = int(np.clip(_WORDS_READ // words, 2, _MOST_EPOCHS))
        train(
            scorer,
            datasets,
            self.parts.only("validation"),
            Schedule(epochs, 5e-3, weight_decay=0.05),
            batch_words=int(np.clip(words // 40, 1, 2048)),  # some forty steps, however few
            encoded=texts,
        )
        return scorer

    def _keywords(self, datasets: Sequence[Dataset]) -> Keywords:
        texts = encode(all_texts(datasets), self.parts.manifest.segmenter)
        targets = np.concatenate([each.outputs(self._outputs - 1)[:, :-1] for each in datasets])
        return Keywords(self.vectors, texts, targets, multi_label=self._multi_label)

    def _linear(self, part: str) -> list[nn.Module]:
        keywords = self._keywords(self._with_guesses(part))
        return [keywords, self.adapted.relabelled(part)] if self.adapted else [keywords]

    def _ensemble(self, scorers: Sequence[nn.Module], part: str) -> Ensemble:
        """The scorers of the labels, and after them those that only shift or gate."""
        extras: list[nn.Module] = [Offset(self._outputs)] * self._multi_label
        if self.abstain:
            extras.append(Misfit(self._keywords([self.parts.datasets[part]])))
        return Ensemble([*scorers, *extras], self._outputs).eval()

    def _blended(self, scorers: Sequence[nn.Module], part: str) -> Ensemble:
        ensemble, validation = self._ensemble(scorers, part), self.parts.only("validation")
        if self._multi_label:
            weights = _independent_weights(scorers, validation)[:, None, None]
        else:
            weights = blend(scorers, validation).weights
        ensemble.weights[: len(weights)] = weights
        ensemble.weights[: 2 + self._multi_label, :, -1] = 0  # these have not learnt when to skip
        return ensemble


def _independent_weights(scorers: Sequence[nn.Module], validation: Validation) -> torch.Tensor:
    """Each scorer's weight, and then a bias, that calibrate the odds of each label on its own."""
    logits = [validation.logits(scorer, "validation")[:, :-1].ravel() for scorer in scorers]
    flags = validation.datasets["validation"].outputs(len(validation.manifest.labels))[:, :-1]
    if flags.all():
        return torch.tensor([1 / len(scorers)] * len(scorers) + [0.0])
    model = LogisticRegression().fit(np.column_stack(logits), flags.ravel())
    return torch.tensor([*model.coef_[0], *model.intercept_]).float()
