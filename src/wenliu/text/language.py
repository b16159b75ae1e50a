"""Decide each text's language from its scripts."""

import re
import unicodedata
from typing import Literal

import numpy as np

from wenliu.text.markup import blank_markup
from wenliu.text.normalise import Normalised, Script

Detected = Literal["empty", "other", "en", "zh"]
_DETECTED: tuple[Detected, ...] = ("empty", "other", "en", "zh")
_FUNCTION_WORD = re.compile(
    r"(?i)(?<!\S)(?:the|an?|i|we|you|it|my|this|that|is|was|are|and|but|of|to|at|in|for|with|"
    r"what|how|who|where|when|why|do|does|did)(?=\s)"
)
# Letters that are no part of a code, such as SF14002 or AB-12, or of an e-mail address.
_WORD = re.compile(r"(?<![\w@])(?<!\w[.-])[a-z]{2,}+(?![\w@]|[.-]\w*+[\d@])")
# What Chinese writers type in Latin letters: initials (yyds), interjections, and words in pinyin.
_CHINESE_IN_LATIN = re.compile(
    r"y*[b-df-hj-np-tv-xz]+|awsl|ok+|o+h*|e+[mn]+|(?:h[ae]){2,}|(?:zh|x[iu]|qi)\w*|(?:bu)?cuo"
    r"|(?:nin?|hen|bu)?(?:hao(?:de|ping)?)?|keyi|laji|lese|niubi|shabi|chaping|geili|kengdie"
    r"|zaima|wuyu"
)
_PARTICLES = frozenset("的了吗嗎呢吧啊很是这這们們")
_HAN = "".join(map(chr, range(0x4E00, 0xA000)))
_SIMPLIFIED, _TRADITIONAL, _KANJI = (
    set(_HAN.encode(name, "ignore").decode(name)) for name in ("gb2312", "big5", "shift_jis")
)
# In no older Chinese character set, but usual in Hong Kong or Taiwan, or an easy slip of the pen.
_ALSO_CHINESE = set("裏衞啓綫峯邨麪麺粧菓牀羣衆説絶閲鋭録劵徳晩黒査恵値毎歩涙姫増顔")
# Hiragana, less the の of shop names, and Japan's own forms of characters, such as 発 and 済.
_JAPANESE = _KANJI - _SIMPLIFIED - _TRADITIONAL - _ALSO_CHINESE
_JAPANESE |= set(map(chr, range(0x3041, 0x3094))) - {"の"}
_CHINESE = (_SIMPLIFIED - _KANJI) | _PARTICLES
_IS_JAPANESE = np.zeros(0xA001, bool)
_IS_JAPANESE[list(map(ord, _JAPANESE))] = True


def detect_languages(text: Normalised) -> list[Detected]:
    """Texts with no words, such as `666`, `👍` or an order number, go to the Chinese models."""
    scripts = text.scripts
    han = text.count(scripts == Script.HAN)
    latin = text.count((scripts == Script.LOWER) | (scripts == Script.UPPER))
    # The letters of a kaomoji, (ノ°Д°)ノ, stand among symbols; those of a word do not.
    plain = np.concatenate([[True], scripts != Script.SYMBOL, [True]])
    in_word = plain[:-2] & plain[2:]
    foreign = text.count((scripts == Script.FOREIGN) & in_word)
    japanese = text.count(_IS_JAPANESE.take(text.characters, mode="clip") & in_word)

    empty = text.count(scripts != Script.NEWLINE) == 0
    other = (3 * foreign > han + latin) & (foreign > np.minimum(han + latin, 1))
    for row in np.flatnonzero((japanese > 0) & ~other).tolist():
        other[row] = _is_japanese(text.originals[row])
    english = np.zeros(len(han), bool)
    for row in np.flatnonzero(latin > 4 * han).tolist():
        english[row] = _is_english(blank_markup(text.originals[row]), has_han=han[row] > 0)
    first_true = np.stack([empty, other, english, np.ones_like(empty)]).argmax(0)
    return [_DETECTED[index] for index in first_true.tolist()]


def _is_japanese(text: str) -> bool:
    """One Japanese form among many characters is a name or a slip in Chinese text."""
    japanese = sum(character in _JAPANESE for character in text)
    chinese = sum(character in _CHINESE for character in text)
    return japanese > 2 * chinese and 12 * japanese >= len(text)


def _is_english(text: str, *, has_han: bool) -> bool:
    if has_han:  # English that quotes Chinese has grammar; a product name in Chinese does not.
        return len(_FUNCTION_WORD.findall(text)) >= 2
    words = _WORD.finditer(unicodedata.normalize("NFKD", text).lower())
    return any(not _CHINESE_IN_LATIN.fullmatch(word[0]) for word in words)
