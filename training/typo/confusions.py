"""Which character people type for which: real errors, smoothed by sound and shape."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from pypinyin import Style, pinyin
from scipy.sparse import csr_array
from sklearn.linear_model import PoissonRegressor

from wenliu.training.typo.alphabet import FIRST_HAN, Alphabet

# Sounds that accents merge. A syllable's blurred form is the result of all these rewrites.
ACCENT = (("([zcs])h", r"\1"), ("ng$", "n"), ("^[nr]", "l"), ("^f", "h"), ("v", "u"))
# Learners also mix up aspiration, j/q/x with z/c/s, and the glides.
LEARNER = (
    *ACCENT,
    ("^p", "b"),
    ("^t", "d"),
    ("^k", "g"),
    ("^[jqxcs]", "z"),
    ("(?<=.)[iu](?=[aeo])", ""),
    ("(?<=z)u$", "i"),
    ("o$", "e"),
)
# On a phone's keypad, each key stands for several letters: 免 and 年 are both 6426.
KEYPAD = tuple((f"[{keys}]", keys[0]) for keys in "abc def ghi jkl mno pqrs tuv wxyz".split())  # noqa: SIM905
# A pair seen once is often an accident.
DISCOUNT = 0.75
# Both are written for the particle, by region.
VARIANTS = "着著"


def fit_prior(
    alphabet: Alphabet,
    errors: Iterable[tuple[str, str]],
    similar: Mapping[str, Iterable[tuple[str, str]]],
) -> csr_array:
    """The errors to expect of each [intended, typed] pair of ids, from its sound and shape alone.

    `errors` holds real (intended, typed) pairs, and `similar` pairs under the name of their
    relation. A Poisson regression on relations and frequencies is fitted to the errors.
    """
    size = len(alphabet)
    observed = _pair_codes(alphabet, errors)
    relations = [*_sound_relations(alphabet)]
    for pairs in similar.values():
        codes = _pair_codes(alphabet, pairs)
        relations.append(np.concatenate([codes, codes % size * size + codes // size]))
    codes = np.unique(np.concatenate([observed, *relations]))
    codes = np.setdiff1d(codes, _pair_codes(alphabet, [VARIANTS, VARIANTS[::-1]]))
    intended, typed = np.divmod(codes, size)
    seen = np.bincount(
        np.searchsorted(codes, observed[np.isin(observed, codes)]), minlength=len(codes)
    )

    related = np.stack([np.isin(codes, relation) for relation in relations], axis=1)
    frequency = np.log(alphabet.counts / alphabet.counts.mean())
    features = np.column_stack([related, frequency[intended], frequency[typed]])
    known = related.any(axis=1)
    regression = PoissonRegressor(alpha=1e-6, solver="newton-cholesky")
    regression.fit(features[known], np.minimum(seen[known], 5))
    expected = 0.6 * regression.predict(features[known])
    return csr_array((expected, (intended[known], typed[known])), shape=(size, size))


def with_errors(
    confusions: csr_array, alphabet: Alphabet, errors: Iterable[tuple[str, str]]
) -> csr_array:
    """Add real (intended, typed) pairs to the errors that are expected."""
    real = (pair for pair in errors if set(pair) != set(VARIANTS))
    codes, seen = np.unique(_pair_codes(alphabet, real), return_counts=True)
    return confusions + csr_array((seen - DISCOUNT, divmod(codes, len(alphabet))), confusions.shape)


def likely_intended(
    confusions: csr_array, count: int
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """For each typed character, the likeliest intended ones and their expected errors [V, count].

    Spare places hold id 0.
    """
    by_typed = csr_array(confusions.T)
    ids = np.zeros((by_typed.shape[0], count), np.int64)
    expected = np.zeros(ids.shape, np.float32)
    for typed, (start, end) in enumerate(zip(by_typed.indptr, by_typed.indptr[1:], strict=False)):
        best = start + np.argsort(-by_typed.data[start:end], kind="stable")[:count]
        ids[typed, : len(best)] = by_typed.indices[best]
        expected[typed, : len(best)] = by_typed.data[best]
    return ids, expected


def _pair_codes(alphabet: Alphabet, pairs: Iterable[Iterable[str]]) -> NDArray[np.int64]:
    first, second = alphabet.ids("".join(map("".join, pairs))).astype(np.int64).reshape(-1, 2).T
    usable = (first >= FIRST_HAN) & (second >= FIRST_HAN) & (first != second)
    codes: NDArray[np.int64] = (first * len(alphabet) + second)[usable]
    return codes


def _sound_relations(alphabet: Alphabet) -> Iterable[NDArray[np.int64]]:
    """Pairs that share a tone and syllable, a syllable, any reading, a blurred one, or its keys."""
    readings = {
        han: pinyin(han, style=Style.TONE3, heteronym=True)[0]
        for han in alphabet.characters[FIRST_HAN:]
    }
    toneless = (r"\d", "")
    for rewrites, depth in (
        ((), 1),
        ((toneless,), 1),
        ((toneless,), 2),
        ((toneless, *ACCENT), 1),
        ((toneless, *LEARNER), 1),
        ((toneless, *KEYPAD), 1),
    ):
        groups = defaultdict(list)
        for han, syllables in readings.items():
            for sound in {rewrite(syllable, rewrites) for syllable in syllables[:depth]}:
                groups[sound].append(han)
        pairs = [pair for group in groups.values() for pair in combinations(group, 2)]
        yield _pair_codes(alphabet, pairs + [pair[::-1] for pair in pairs])


def rewrite(syllable: str, rewrites: Iterable[tuple[str, str]]) -> str:
    for pattern, replacement in rewrites:
        syllable = re.sub(pattern, replacement, syllable)
    return syllable
