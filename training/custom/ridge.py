"""Kernel ridge regression, which can answer each text from all the others in one step."""

import torch
from torch import Tensor


class LeaveOneOut:
    """Scores each row as a model that was fitted on every other row would."""

    def __init__(self, similarities: Tensor, penalty: float = 1.0) -> None:
        self._inverse = torch.cholesky_inverse(_factor(similarities, penalty))

    def __call__(self, targets: Tensor) -> Tensor:
        errors = self._inverse @ (targets - targets.mean(0))
        return targets - errors / self._inverse.diagonal()[:, None]


def ridge_scores(similarities: Tensor, targets: Tensor, penalty: float) -> Tensor:
    """Scores for every row, from a model that is fitted on the first rows, which have `targets`."""
    known, mean = len(targets), targets.mean(0)
    weights = torch.cholesky_solve(targets - mean, _factor(similarities[:known, :known], penalty))
    return similarities[:, :known] @ weights + mean


def _factor(similarities: Tensor, penalty: float) -> Tensor:
    penalised = similarities.clone()
    penalised.diagonal().add_(penalty)
    factor: Tensor = torch.linalg.cholesky(penalised)
    return factor
