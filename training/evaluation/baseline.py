"""The linear model that a network has to beat."""

from collections.abc import Sequence
from itertools import pairwise

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from wenliu.schemas.manifest import Segmenter
from wenliu.text import detect_languages, normalise, segment


def linear_answers(texts: Sequence[str], labels: Sequence[str], asked: Sequence[str]) -> list[str]:
    """A linear SVM on TF-IDF of word 1- and 2-grams and, in Chinese, character 1- and 2-grams."""
    normalised = normalise([*texts, *asked])
    languages = detect_languages(normalised)
    chinese = languages.count("zh") > languages.count("en")

    def ngrams(words: list[str]) -> list[str]:
        found = [*words, *map(" ".join, pairwise(words))]
        characters = "".join(words) if chinese else ""
        return [*found, *map("+".join, pairwise(characters)), *(f"+{c}" for c in characters)]

    words = segment(normalised, Segmenter(name="rjieba" if chinese else "english")).word_strings()
    vectoriser = TfidfVectorizer(analyzer=ngrams, sublinear_tf=True)
    model = LinearSVC(random_state=0).fit(vectoriser.fit_transform(words[: len(texts)]), labels)
    answers: list[str] = model.predict(vectoriser.transform(words[len(texts) :])).tolist()
    return answers
