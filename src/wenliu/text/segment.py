"""Cut normalised text into tagged words."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from operator import itemgetter

import numpy as np
import rjieba

from wenliu.schemas.manifest import Segmenter
from wenliu.tensors.arrays import Array, bounds, positions
from wenliu.text.normalise import Normalised, Script, normalise
from wenliu.text.phrases import Tag, keeping_phrases
from wenliu.text.python_jieba import PythonJieba

# Exported models index this list, so it may only grow at its end. 0 is padding, 1 any other tag.
# English has no tagger that works offline, so its tags are the word's shape.
TAGS = tuple(
    """<pad> x a ad ag an b c d df dg e eng f g h i j k l m mg mq n ng nr nrfg nrt ns nt nz o p q r
    rg rr rz s t tg u ud ug uj ul uv uz v vd vg vi vn vq y z zg lower title upper""".split()  # noqa: SIM905
)
PIECES = 4
_PLAIN_RJIEBA = Segmenter(name="rjieba")


class _TagIds(dict[str, int]):
    def __missing__(self, tag: str) -> int:
        return 1


_TAG_IDS = _TagIds((tag, index) for index, tag in enumerate(TAGS))
_POWERS = np.array([pow(0x9E3779B97F4A7C15, n + 1, 1 << 64) for n in range(64)], np.uint64)
# Clitics split as in the Penn Treebank, so that `don't` and a corpus's `do n't` are the same.
_ENGLISH_TOKEN = re.compile(r"(?s)[a-z]+(?=n't)|n't|'(?:s|re|ve|ll|d|m)\b|[a-zß-ɏ0-9]+|<br/?>|.")


@dataclass(frozen=True)
class Segmented:
    """Tokens that tile a normalised batch. Its words are the tokens other than white space."""

    text: Normalised
    segmenter: Segmenter
    token_lengths: Array  # [tokens]
    token_tags: Array  # [tokens] uint8 indices into `TAGS`

    @cached_property
    def character_columns(self) -> dict[str, Array]:
        """What a character model reads. Boundaries: 1 inside a word, 2 first, 3 last, 4 both."""
        starts, ends = bounds(self.token_lengths)
        boundaries = np.ones(len(self.text.characters), np.uint8)
        boundaries[starts] += 1
        boundaries[ends - 1] += 2
        tags = np.repeat(self.token_tags, self.token_lengths)
        return {"characters": self.text.characters, "tags": tags, "boundaries": boundaries}

    @cached_property
    def word_columns(self) -> dict[str, Array]:
        """What a word model reads: a stable hash, parts of the word for rare ones, and the tag."""
        starts, lengths, tags = self._words
        characters = self.text.characters
        weights = _POWERS.take(positions(self.token_lengths) & (len(_POWERS) - 1))
        sums = np.concatenate(
            [np.zeros(1, np.uint64), np.cumsum(characters.astype("u8") * weights)]
        )
        hashes = (sums[starts + lengths] - sums[starts]).view(np.int64)
        split = _affixes if self.segmenter.name == "english" else _leading_characters
        return {"words": hashes, "pieces": split(characters, starts, lengths), "tags": tags}

    @cached_property
    def word_bounds(self) -> tuple[Array, Array]:
        """Where each text starts and ends in `word_columns`."""
        starts = self._words[0]
        return np.searchsorted(starts, self.text.starts), np.searchsorted(starts, self.text.ends)

    @property
    def word_offsets(self) -> Array:
        """Where each word starts in its text as sent."""
        offsets: Array = self.text.offsets[self._words[0]]
        return offsets

    def word_strings(self) -> list[list[str]]:
        joined = self.text.joined()
        starts, lengths, _ = self._words
        words = [joined[s : s + n] for s, n in zip(starts.tolist(), lengths.tolist(), strict=True)]
        return [words[start:end] for start, end in zip(*self.word_bounds, strict=True)]

    @cached_property
    def _words(self) -> tuple[Array, Array, Array]:
        starts, _ = bounds(self.token_lengths)
        visible = np.flatnonzero(self.text.scripts[starts] < Script.SPACE)
        return starts[visible], self.token_lengths[visible], self.token_tags[visible]


def segment(text: Normalised, segmenter: Segmenter, *, tagged: bool = True) -> Segmented:
    """Unless `tagged`, the words are the same, and their tags may be left 0 to save time."""
    if segmenter.name == "english":
        lengths = _lengths(_ENGLISH_TOKEN.findall(text.joined()))
        return Segmented(text, segmenter, lengths, _shapes(text.scripts, lengths))
    if segmenter == _PLAIN_RJIEBA and not tagged:
        lengths = _lengths(rjieba.cut(text.joined()))
        return Segmented(text, segmenter, lengths, np.zeros(len(lengths), np.uint8))
    pairs = _tagger(segmenter)(text.joined())
    lengths = _lengths(map(itemgetter(0), pairs))
    tags = bytes(map(_TAG_IDS.__getitem__, map(itemgetter(1), pairs)))
    return Segmented(text, segmenter, lengths, np.frombuffer(tags, np.uint8))


def _lengths(tokens: Iterable[str]) -> Array:
    return np.fromiter(map(len, tokens), np.int64)


@lru_cache(maxsize=8)
def _tagger(segmenter: Segmenter) -> Tag:
    if segmenter == _PLAIN_RJIEBA:
        return rjieba._DEFAULT_JIEBA.tag
    tagger = rjieba.Jieba() if segmenter.name == "rjieba" else PythonJieba()
    words = normalise(segmenter.dictionary).strings() if segmenter.dictionary else ()
    for word in words:
        tagger.add_word(word, None, "nz")
    return keeping_phrases(tagger.tag, words)


def _shapes(scripts: Array, lengths: Array) -> Array:
    starts, ends = bounds(lengths)
    first, last = scripts[starts], scripts[ends - 1]
    shapes = {
        "upper": (first == Script.UPPER) & (last == Script.UPPER) & (lengths > 1),
        "title": first == Script.UPPER,
        "lower": first == Script.LOWER,
        "m": first == Script.DIGIT,
    }
    ids = [_TAG_IDS[shape] for shape in shapes]
    return np.select(list(shapes.values()), ids, _TAG_IDS["x"]).astype(np.uint8)


def _leading_characters(characters: Array, starts: Array, lengths: Array, n: int = PIECES) -> Array:
    """[words, n] code points, 0 past the word's end."""
    leading = np.empty((len(starts), n), np.int32)
    for step in range(n):
        leading[:, step] = characters.take(starts + step, mode="clip") * (lengths > step)
    return leading


def _affixes(characters: Array, starts: Array, lengths: Array) -> Array:
    """[words, 4] positive hashes of the first 4 and 6, and the last 2 and 3 letters."""
    spans = [(starts, 4), (starts, 6)]
    spans += [(starts + np.maximum(lengths - size, 0), size) for size in (2, 3)]
    hashes = [
        _leading_characters(characters, start, lengths, size).astype("u8") @ _POWERS[size:][:size]
        for start, size in spans
    ]
    affixes: Array = np.stack(hashes, axis=1) >> np.uint64(33)
    return affixes.astype(np.int32)
