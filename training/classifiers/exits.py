"""Choose, on validation texts, how sure a cheap stage must be to answer a text itself."""

from collections.abc import Sequence

import numpy as np
import torch

from wenliu.tasks.classifier.task import interpret
from wenliu.training.classifiers.served import Cascade, Stage
from wenliu.training.classifiers.skim import Skim
from wenliu.training.classifiers.validation import Validation

ACCURACY_COST = 0.001  # what the n-grams' exit may lose
_NGRAM_MARGINS = (1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 5.0)
_SKIM_MARGINS = np.arange(1, 5.1, 0.25).tolist()


def with_ngram_exit(stages: Sequence[Stage], validation: Validation) -> list[Stage]:
    """They were fitted on labels and have merits of their own, so accuracy decides."""

    def score(stages: Sequence[Stage]) -> float:
        return validation.score(validation.all_logits(Cascade(stages)))

    first, last = stages
    least = score(stages) - ACCURACY_COST
    options = ([first._replace(exit_above=margin), last] for margin in _NGRAM_MARGINS)
    return next((each for each in options if score(each) >= least), [first, last])


def with_skim_exit(stages: Sequence[Stage], skim: Skim, validation: Validation) -> list[Stage]:
    """It only stands in for the last stage's network, so it may change no answer."""

    def answers(stages: Sequence[Stage]) -> list[object]:
        logits = np.concatenate([*validation.all_logits(Cascade(stages)).values()])
        return [(f["label"], f.get("fine_label")) for f in interpret(validation.manifest, logits)]

    *earlier, last = stages
    wanted = answers(stages)
    others, own = last.weights[:-1], last.weights[-1:]
    final = last._replace(weights=torch.cat([others, torch.zeros_like(own), own]))
    for margin in _SKIM_MARGINS:
        longer = [*earlier, last._replace(scorer=skim, exit_above=margin), final]
        if answers(longer) == wanted:
            return longer
    return list(stages)
