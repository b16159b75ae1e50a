"""Texts as a linear model reads them: n-grams, and the mean word vector."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array, hstack
from sklearn.metrics.pairwise import linear_kernel
from torch import Tensor
from torch.nn import functional

from wenliu.schemas.manifest import Segmenter
from wenliu.training.classifiers.encoding import Encoded, encode
from wenliu.training.classifiers.ngrams import NgramFeatures
from wenliu.training.custom.vectors import MeanVector, PretrainedVectors

WINDOW = 512
VECTOR_LENGTH = 0.5  # beside n-grams of length 1


@dataclass(frozen=True)
class Features:
    ngrams: NgramFeatures
    mean_vector: MeanVector
    means: Tensor  # [windows, width], in the order of the n-grams' rows

    @classmethod
    def of(cls, texts: Encoded, vectors: PretrainedVectors, most_ngrams: int) -> "Features":
        ngrams = NgramFeatures.of(
            texts, WINDOW, most=most_ngrams, with_pieces=True, inner_pairs=True
        )
        mean_vector = MeanVector(vectors)
        batches = (inputs for _, inputs in texts.batches(texts.windows(WINDOW)))
        pairs = ((torch.from_numpy(x["words"]), torch.from_numpy(x["pieces"])) for x in batches)
        means = torch.cat([mean_vector(*pair) for pair in pairs])
        mean_vector.centre = means.mean(0)
        return cls(ngrams, mean_vector, functional.normalize(means - mean_vector.centre))

    def matrix(self) -> csr_array:
        matrix = hstack([self.ngrams.matrix, VECTOR_LENGTH * self.means.numpy()], format="csr")
        matrix.indices, matrix.indptr = np.int32(matrix.indices), np.int32(matrix.indptr)
        return matrix


def similarities(texts: Sequence[str], segmenter: Segmenter, vectors: PretrainedVectors) -> Tensor:
    """[texts, texts] products of the features of each text's first window, at most about 1."""
    features = Features.of(encode([text[:WINDOW] for text in texts], segmenter), vectors, 500_000)
    _, firsts = np.unique(features.ngrams.owners, return_index=True)
    means = VECTOR_LENGTH * features.means[firsts]
    products = torch.from_numpy(linear_kernel(features.ngrams.matrix[firsts])).float()
    return products.addmm_(means, means.T).div_(1 + VECTOR_LENGTH**2)
