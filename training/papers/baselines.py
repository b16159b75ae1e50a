"""The sentiment paper's linear baselines, and a linear probe of its word vectors.

The baselines read the presence of words and word pairs. They follow Wang and Manning 2012, whose
figures the paper quotes.
"""

from itertools import pairwise

import numpy as np
import torch
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from wenliu.tensors.arrays import Array, bounds
from wenliu.training.classifiers.vectors import WordVectors
from wenliu.training.papers.study import Split

_INTERPOLATION = 0.25  # β


def svm(split: Split) -> Array:
    training, labels, test = _features(split)
    answers: Array = LinearSVC(C=0.1, random_state=0).fit(training, labels).predict(test)
    return answers


def mnb(split: Split) -> Array:
    training, labels, test = _features(split)
    answers: Array = MultinomialNB().fit(training, labels).predict(test)
    return answers


def nbsvm(split: Split) -> Array:
    """An SVM on naive Bayes log-count ratios; with more than two classes, one for each."""
    training, labels, test = _features(split)

    def margins(chosen: Array) -> Array:
        inside, outside = (1 + training[rows].sum(0) for rows in (chosen, ~chosen))
        ratios = np.log(inside / inside.sum()) - np.log(outside / outside.sum())
        model = LinearSVC(random_state=0).fit((training * ratios).tocsr(), chosen)
        (weights,) = model.coef_
        weights = (1 - _INTERPOLATION) * np.abs(weights).mean() + _INTERPOLATION * weights
        margin: Array = test @ (ratios * weights) + _INTERPOLATION * model.intercept_
        return margin

    classes = np.unique(labels)
    if len(classes) == 2:
        return (margins(labels == 1) > 0).astype(int)
    answers: Array = classes[np.argmax([margins(labels == n) for n in classes], axis=0)]
    return answers


@torch.no_grad()
def probe(vectors: WordVectors, split: Split) -> Array:
    """Logistic regression on each text's mean vector: what the vectors know without a network."""
    table = vectors.words(torch.arange(vectors.word_rows.size))

    def means(part: str) -> Array:
        texts = split.parts.texts[part]
        rows, starts = vectors.lexicon.rows(texts), bounds(texts.lengths)[0]
        return torch.nn.functional.embedding_bag(
            torch.from_numpy(rows), table, torch.from_numpy(starts).long()
        ).numpy()

    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=1000))
    model.fit(means("training"), split.parts.datasets["training"].labels)
    answers: Array = model.predict(means("test"))
    return answers


def _features(split: Split) -> tuple[csr_array, Array, csr_array]:
    def texts(part: str) -> list[list[int]]:
        encoded = split.parts.texts[part]
        words = encoded.columns["words"].tolist()
        return [words[start:end] for start, end in zip(*bounds(encoded.lengths), strict=True)]

    vectoriser = CountVectorizer(analyzer=lambda text: [*zip(text), *pairwise(text)], binary=True)
    training = csr_array(vectoriser.fit_transform(texts("training")))
    test = csr_array(vectoriser.transform(texts("test")))
    return training, split.parts.datasets["training"].labels, test
