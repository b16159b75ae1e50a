"""All that the typo models are built from, gathered once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from random import Random

from scipy.sparse import csr_array

from wenliu.training.datasets import Row, fingerprints
from wenliu.training.typo import corpus
from wenliu.training.typo.alphabet import Alphabet
from wenliu.training.typo.confusions import fit_prior, with_errors
from wenliu.training.typo.errors import Writers
from wenliu.training.typo.injection import Kind, Marked, Typist, mark_pair
from wenliu.training.typo.lexicon import Lexicon, read_lexicon
from wenliu.training.typo.misspellings import misspellings

ALPHABET_SIZE = 6000
# Of the search queries, one in so many trains the ranker. The others are clean text, corrected.
RANKED_QUERIES = 5
_WRITERS = {
    "learners": Writers.LEARNERS,
    "natives": Writers.NATIVES,
    "queries": Writers.NATIVES,
    "distilled": Writers.NATIVES,
    "customers": Writers.CUSTOMERS,
    "written": Writers.SOMETIMES,
}
# How often an error counts among the confusions. Customers' are few, and matter most.
_EMPHASIS = {Writers.CUSTOMERS: 3, Writers.ALWAYS: 2}


@dataclass(frozen=True)
class Dataset:
    clean: dict[str, list[str]]  # sentences by source, shuffled
    real: dict[str, list[Marked]]  # by writers; none of them is in `clean`, but for the queries
    alphabet: Alphabet
    prior: csr_array
    lexicon: Lexicon

    def errors(self, real: Mapping[str, Sequence[Marked]]) -> dict[Writers, list[Marked]]:
        """The faulty ones of these sentences, and the well-known misspellings."""
        found: dict[Writers, list[Marked]] = {writers: [] for writers in Writers}
        for name, sentences in real.items():
            found[_WRITERS[name]] += [sentence for sentence in sentences if sentence.marks]
        found[Writers.SOMETIMES] += [mark_pair(*pair) for pair in misspellings("sometimes")]
        found[Writers.ALWAYS] += [mark_pair(*pair) for pair in misspellings("always")]
        return found

    def confusions(self, real: Mapping[str, Sequence[Marked]]) -> csr_array:
        errors = self.errors(real).items()
        sentences = [s for writers, some in errors for s in some * _EMPHASIS.get(writers, 1)]
        return with_errors(self.prior, self.alphabet, confused_pairs(sentences))

    @cached_property
    def corrected(self) -> dict[str, list[str]]:
        return {name: [each.corrected() for each in some] for name, some in self.real.items()}

    @cached_property
    def typist(self) -> Typist:
        listed = misspellings("always") + misspellings("sometimes")
        homophones = self.lexicon.homophones.values()
        return Typist(self.alphabet, self.confusions(self.real), homophones, listed)


def gather(data: Path, alphabet: Alphabet | None = None) -> Dataset:
    """Give the `alphabet` of a model that is to be trained further."""
    pairs = corpus.training_pairs(data)
    ranked = {**pairs, "queries": pairs["queries"][::RANKED_QUERIES]}
    barred = corpus.reserved(data).union(*map(fingerprints, ranked.values()))
    clean = {split: corpus.clean_sentences(data, split, barred) for split in corpus.CLEAN}
    for sentences in clean.values():
        Random(0).shuffle(sentences)
    real = {writers: corpus.marked_sentences(rows) for writers, rows in pairs.items()}
    lexicon = read_lexicon(data)
    words = [word for word in lexicon.words if len(word) > 1]
    alphabet = alphabet or Alphabet.count([*map("".join, clean.values()), *words], ALPHABET_SIZE)
    errors = confused_pairs(sentence for sentences in real.values() for sentence in sentences)
    prior = fit_prior(alphabet, errors, corpus.similar_characters(data))
    return Dataset(clean, real, alphabet, prior, lexicon)


def confused_pairs(sentences: Iterable[Marked]) -> list[tuple[str, str]]:
    """Each wrong character's (intended, typed)."""
    return [
        (mark.intended, text[mark.place])
        for text, marks in sentences
        for mark in marks
        if mark.kind is Kind.WRONG
    ]


def other_kinds(texts: Sequence[str], count: int = 3000) -> list[Row]:
    """Rows of `text` and `corrected`: some of `texts`, each with one error that is not `wrong`."""
    alphabet = Alphabet.count(texts, ALPHABET_SIZE)
    errors = confused_pairs(mark_pair(*pair) for pair in misspellings("always"))
    typist, dice = Typist(alphabet, fit_prior(alphabet, errors, {})), Random(0)
    shares = dict.fromkeys((Kind.REDUNDANT, Kind.MISSING, Kind.SWAPPED), 1.0)
    return [
        {"text": typist.mistype(text, 1, dice, shares).text, "corrected": text}
        for text in dice.sample(texts, min(count, len(texts)))
    ]
