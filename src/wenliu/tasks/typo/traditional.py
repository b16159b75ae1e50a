"""Traditional characters. The models read Simplified, where 發 and 髮 are both 发."""

import re
from functools import cache, lru_cache

import numpy as np
from opencc import OpenCC

from wenliu.tasks.typo.stages import KINDS, NO_CANDIDATES, Candidates
from wenliu.tensors.arrays import Array, among, bounds
from wenliu.text import TAGS, Normalised, Segmented

# Forms that differ in meaning, after the character that stands for them all. Forms that are
# written for one another by region or taste, such as 台 and 臺, are not here.
_FORMS = {
    group[0]: group[1:]
    for group in """
    发發髮 干乾幹干 后後后 面麵面 只隻只 松鬆松 历歷曆 钟鐘鍾 系係繫系 制製制 准準准 斗鬥斗
    丑醜丑 谷穀谷 范範范 征徵征 冲沖衝 几幾几 获獲穫 脏臟髒 胡鬍胡 须鬚須 表錶表 板闆板
    """.split()  # noqa: SIM905
}
# OpenCC leaves a character plain in words that it does not know, so for most that proves nothing.
_SURE_WHEN_PLAIN = "干后系范"
_AMBIGUOUS = np.array([*map(ord, _FORMS)])
# Names take any form, and `x` is a word that the segmenter only guessed.
_UNSURE_TAGS = [TAGS.index(tag) for tag in ("x", "nr", "nrfg", "nrt", "ns", "nt", "nz")]
_PHRASE = 3  # the neighbours that tell 头发's 髮 from 发货's 發
_PROBABILITY = 0.9
_NOT_HAN = re.compile("[^\u4e00-\u9fff]+")


def traditional_leaning(text: str) -> int:
    """Positive if Taiwan's character set holds more of the text than the mainland's does."""
    han = _NOT_HAN.sub("", text)
    return len(han.encode("cp950", "ignore")) - len(han.encode("gb2312", "ignore"))


def in_traditional(text: Normalised, start: int, end: int, replacement: str) -> str:
    """Taiwan's form of what is to stand in place of the normalised characters `start:end`."""
    before = _string(text, max(start - _PHRASE, 0), start).rpartition("\n")[2]
    after = _string(text, end, end + _PHRASE).partition("\n")[0]
    return _convert(before + replacement + after)[len(before) : len(before) + len(replacement)]


def wrong_forms(text: Segmented, rows: Array) -> Candidates:
    """The characters that are another Traditional form than their word takes, as in 髮貨."""
    normalised = text.text
    places = np.flatnonzero(among(normalised.characters, _AMBIGUOUS))
    owners = np.searchsorted(normalised.ends, places)
    chosen = dict.fromkeys(owners[among(owners, rows)].tolist())
    traditional = [row for row in chosen if traditional_leaning(normalised.originals[row]) > 0]
    if not traditional:
        return NO_CANDIDATES

    starts, ends = bounds(text.token_lengths)
    words = np.searchsorted(ends, places, side="right")
    sure = (text.token_lengths[words] > 1) & ~np.isin(text.token_tags[words], _UNSURE_TAGS)
    columns = np.stack([owners, places, starts[words], ends[words]], axis=1)
    found = [
        each
        for each in columns[sure & np.isin(owners, traditional)].tolist()
        if _is_wrong(normalised, *each)
    ]
    owners, places, starts, ends = np.array(found, np.int64).reshape(-1, 4).T
    # Each is suggested for itself, which `edits` then writes in the right form.
    suggestions = np.repeat(normalised.characters[places, None], 3, axis=1)
    kinds = np.full(len(places), KINDS.index("wrong"))
    probabilities, confidences = np.full(len(places), _PROBABILITY), np.zeros(suggestions.shape)
    return Candidates(owners, places, starts, ends, kinds, probabilities, suggestions, confidences)


def _is_wrong(text: Normalised, owner: int, place: int, start: int, end: int) -> bool:
    plain, typed = chr(text.characters[place]), text.originals[owner][text.offsets[place]]
    meant = _convert(_string(text, start, end))[place - start]
    # A form is only sure if the word alone and the word among its neighbours agree on it.
    return (
        typed != meant
        and {typed, meant} <= set(_FORMS[plain])
        and (meant != plain or plain in _SURE_WHEN_PLAIN)
        and meant == in_traditional(text, place, place + 1, plain)
    )


def _string(text: Normalised, start: int, end: int) -> str:
    return "".join(map(chr, text.characters[start:end].tolist()))


@lru_cache(maxsize=4096)
def _convert(simplified: str) -> str:
    return str(_converter().convert(simplified))


@cache
def _converter() -> OpenCC:
    return OpenCC("s2tw")
