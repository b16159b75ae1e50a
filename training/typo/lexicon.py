"""libime's word model and pinyin lexicon, as the detector's tables need them."""

import lzma
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from wenliu.schemas.errors import WenliuError
from wenliu.training.datasets import load
from wenliu.training.typo.alphabet import FIRST_HAN, Alphabet
from wenliu.training.typo.hashing import hashed
from wenliu.training.typo.misspellings import misspellings
from wenliu.training.typo.ngrams import Counted
from wenliu.training.typo.words import LONGEST_WORD, WordModel, pair_hashes, word_hashes

# The model's probabilities become the counts that a text of this many words would have.
CORPUS_WORDS = 6e7
UNSEEN_WORD = -8.0


@dataclass(frozen=True)
class Lexicon:
    """Numbers are log10. A row of `pairs` or `triples` holds indices into `words`."""

    words: list[str]
    syllables: list[tuple[str, ...]]  # empty where the lexicon lacks the word
    probabilities: Tensor
    backoffs: Tensor
    pairs: Tensor
    pair_probabilities: Tensor  # of the second word, given the first
    triples: Tensor
    triple_probabilities: Tensor

    @cached_property
    def homophones(self) -> dict[tuple[str, ...], list[tuple[str, float]]]:
        """For two syllables, the words that an input method offers, with their probabilities."""
        offered = defaultdict(list)
        probabilities = self.probabilities.tolist()
        for index in self.probabilities.argsort(descending=True, stable=True).tolist():
            if len(self.syllables[index]) == 2:
                word = self.words[index], 10 ** probabilities[index]
                offered[self.syllables[index]].append(word)
        return offered

    def fill(self, model: WordModel, alphabet: Alphabet) -> None:
        hashes, usable = spell(alphabet, self.words)
        model.add_words(hashes[usable], (self.probabilities + self.backoffs)[usable])
        kept = usable[self.pairs].all(1)
        (first, second), given = self.pairs[kept].t(), self.pair_probabilities[kept]
        bonuses = given - self.probabilities[second] - self.backoffs[first]
        priorities = (self.probabilities[first] + given + 20) * 10
        model.add_pairs(pair_hashes(hashes[first], hashes[second]), bonuses, priorities)

    def ngrams(self, alphabet: Alphabet) -> Counted:
        """The expected counts of character n-grams, inside words and across them."""
        lengths = torch.tensor(list(map(len, self.words)))
        ids = torch.from_numpy(alphabet.plain[alphabet.ids("".join(self.words))])
        ends = lengths.cumsum(0)
        starts, owners = ends - lengths, torch.repeat_interleave(lengths)
        found: list[Counted] = []

        def count(places: Sequence[Tensor], probabilities: Tensor, chosen: Tensor) -> None:
            hashes = hashed([ids[each[chosen]] for each in places])
            found.append((hashes, CORPUS_WORDS * 10 ** probabilities[chosen]))

        at = torch.arange(len(ids))
        count([at, at + 1], self.probabilities[owners], at + 1 < ends[owners])
        count([at, at + 1, at + 2], self.probabilities[owners], at + 2 < ends[owners])
        first, second = self.pairs.t()
        joint = self.probabilities[first] + self.pair_probabilities
        last, following = ends[first] - 1, starts[second]
        count([last, following], joint, lengths[first] > 0)
        count([last - 1, last, following], joint, lengths[first] > 1)
        count([last, following, following + 1], joint, lengths[second] > 1)

        codes, order = (first * len(lengths) + second).sort()
        first, second, third = self.triples.t()
        opening = torch.searchsorted(codes, first * len(lengths) + second).clamp(max=len(codes) - 1)
        joint = joint[order[opening]] + self.triple_probabilities
        count([ends[first] - 1, starts[second], starts[third]], joint, lengths[second] == 1)
        hashes, counts = zip(*found, strict=True)
        return torch.cat(hashes), torch.cat(counts)


def spell(alphabet: Alphabet, words: Sequence[str]) -> tuple[Tensor, Tensor]:
    """Each word's hash in a `WordModel`, and whether that can hold it."""
    backwards = "".join(word[::-1][:LONGEST_WORD].ljust(LONGEST_WORD, "\0") for word in words)
    ids = torch.from_numpy(alphabet.plain[alphabet.ids(backwards)]).view(-1, LONGEST_WORD).long()
    lengths = torch.tensor(list(map(len, words)))
    return word_hashes((ids + (ids > 0)).t()), (ids >= FIRST_HAN).sum(1) == lengths


def read_lexicon(data: Path) -> Lexicon:
    """Without the well-known misspellings, which the model's own text was full of."""
    misspelt = {wrong for wrong, _ in misspellings("always")}
    entries = sorted(load(data, "libime_lm/dict"), key=lambda row: row["weight"])
    syllables = {row["text"]: tuple(row["pinyin"]) for row in entries}
    unigrams = dict.fromkeys(syllables, (UNSEEN_WORD, 0.0))
    longer: dict[int, tuple[list[int], list[float]]] = {2: ([], []), 3: ([], [])}
    indices: dict[str, int] = {}
    for words, probability, backoff in _read_arpa(data / "libime_lm/lm_sc.arpa.xz"):
        if len(words) == 1:
            unigrams[words[0]] = probability, backoff
            continue
        indices = indices or {w: n for n, w in enumerate(w for w in unigrams if w not in misspelt)}
        found = [indices[word] for word in words if word in indices]
        if len(found) == len(words) and "".join(words) not in misspelt:
            longer[len(words)][0].extend(found)
            longer[len(words)][1].append(probability)
    return Lexicon(
        list(indices),
        [syllables.get(word, ()) for word in indices],
        torch.tensor([unigrams[word][0] for word in indices]),
        torch.tensor([unigrams[word][1] for word in indices]),
        torch.tensor(longer[2][0]).view(-1, 2),
        torch.tensor(longer[2][1]),
        torch.tensor(longer[3][0]).view(-1, 3),
        torch.tensor(longer[3][1]),
    )


def _read_arpa(file: Path) -> Iterator[tuple[list[str], float, float]]:
    if not file.exists():
        raise WenliuError(f"{file} is missing. `wenliu data libime_lm` downloads it.")
    with lzma.open(file, "rt", encoding="utf-8") as lines:
        for line in lines:
            if len(cells := line.split("\t")) > 1:
                yield cells[1].split(), float(cells[0]), float(cells[2]) if cells[2:] else 0.0
