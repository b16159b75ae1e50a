"""All that the detector is built from, gathered and counted once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from scipy.sparse import csr_array

from wenliu.tensors.arrays import Array
from wenliu.training.datasets import Row
from wenliu.training.typo import corpus
from wenliu.training.typo.alphabet import Alphabet
from wenliu.training.typo.confusions import fit_confusions
from wenliu.training.typo.corpus import Source
from wenliu.training.typo.injection import Kind, Typist
from wenliu.training.typo.ngrams import count_tables

ALPHABET_SIZE = 5600
TABLE_BITS = 24


@dataclass(frozen=True)
class Dataset:
    clean: dict[str, Source]
    real: dict[str, Source]  # the errors of "learners" and of "natives"
    alphabet: Alphabet
    confusions: csr_array
    typist: Typist
    tables: Array


def gather(data: Path) -> Dataset:
    barred = corpus.reserved(data)
    real = {
        writers: corpus.corrected_source(corpus.training_rows(data, splits, barred))
        for writers, splits in (("learners", corpus.LEARNERS), ("natives", corpus.NATIVES))
    }
    clean = {split: corpus.clean_source(data, split, barred) for split in corpus.CLEAN}
    clean |= {writers: corpus.corrections(source) for writers, source in real.items()}
    folds = defaultdict(list)
    for source in clean.values():
        for number, (sentence, fold) in enumerate(zip(source.sentences, source.folds, strict=True)):
            # Taiwan writes the particle 着 as 著, and OpenCC leaves that.
            folds[fold].append(sentence.text if number % 3 else sentence.text.replace("着", "著"))
    texts = [folds[fold] for fold in range(corpus.FOLDS)]
    alphabet = Alphabet.count(map("".join, texts), ALPHABET_SIZE)

    confusions = _confusions(data, alphabet, real.values())
    words = corpus.dictionary_words()
    counted = {word: count // 4 + 1 for word, count in words.items()}
    tables = count_tables(alphabet, texts, counted, TABLE_BITS)
    return Dataset(clean, real, alphabet, confusions, Typist(alphabet, confusions, words), tables)


def other_kinds(data: Path, texts: Sequence[str], count: int = 3000) -> list[Row]:
    """Rows of `text` and `corrected`: some of `texts`, each with one error that is not `wrong`."""
    alphabet = Alphabet.count(texts, ALPHABET_SIZE)
    real = corpus.corrected_source(corpus.training_rows(data, corpus.LEARNERS, frozenset()))
    typist, dice = Typist(alphabet, _confusions(data, alphabet, [real]), {}), Random(0)
    shares = dict.fromkeys((Kind.REDUNDANT, Kind.MISSING, Kind.SWAPPED), 1.0)
    return [
        {"text": typist.mistype(text, 1, dice, shares).text, "corrected": text}
        for text in dice.sample(texts, min(count, len(texts)))
    ]


def _confusions(data: Path, alphabet: Alphabet, real: Iterable[Source]) -> csr_array:
    errors = [
        (mark.intended, sentence.text[mark.place])
        for source in real
        for sentence in source.sentences
        for mark in sentence.marks
    ]
    return fit_confusions(alphabet, errors, corpus.similar_characters(data))
