"""Fill a detector's tables: the parts that are counted, not trained."""

from collections.abc import Iterable, Mapping, Sequence

from wenliu.training.typo import corpus
from wenliu.training.typo.alphabet import Alphabet
from wenliu.training.typo.dataset import Dataset
from wenliu.training.typo.detector import Detector
from wenliu.training.typo.injection import Marked
from wenliu.training.typo.ngrams import count_ngrams, sentence_ids


def count_language(detector: Detector, dataset: Dataset, clean: Mapping[str, list[str]]) -> None:
    """The n-grams of these sentences by source, and the lexicon."""
    alphabet, lexicon = dataset.alphabet, dataset.lexicon
    everything = sentence_ids(alphabet, (s for sentences in clean.values() for s in sentences))
    informal = sentence_ids(alphabet, (s for name in corpus.INFORMAL for s in clean[name]))
    detector.screen.ngrams.add(count_ngrams(everything), lexicon.ngrams(alphabet))
    detector.informal_ngrams.add(count_ngrams(informal))
    detector.screen.use_lexicon(alphabet, lexicon, everything)
    lexicon.fill(detector.words, alphabet)


def count_more(
    detector: Detector,
    alphabet: Alphabet,
    sentences: Iterable[str],
    informal: bool,
    weight: int = 1,
) -> None:
    counted = count_ngrams(sentence_ids(alphabet, sentences), weight)
    detector.screen.ngrams.add(counted)
    if informal:
        detector.informal_ngrams.add(counted)


def count_errors(
    detector: Detector, dataset: Dataset, real: Mapping[str, Sequence[Marked]]
) -> None:
    """Know these real errors and the well-known misspellings, and no others."""
    detector.screen.use_confusions(dataset.confusions(real))
    detector.errors.table.slots.zero_()
    for writers, sentences in dataset.errors(real).items():
        detector.errors.add(dataset.alphabet, sentences, writers)
