"""Dictionary words that jieba cannot match, as it first cuts at spaces and punctuation."""

import re
from collections.abc import Callable, Iterable

from ahocorasick import STORE_LENGTH, Automaton

Tag = Callable[[str], list[tuple[str, str]]]

_ONE_BLOCK = re.compile(r"[\u4e00-\u9fd5a-z0-9+#&._]*")
_INSIDE_A_WORD = re.compile(r"(?<=[a-z0-9])[a-z0-9]")


def keeping_phrases(tag: Tag, words: Iterable[str]) -> Tag:
    """A tagger that gives each such word as one token, and the text between them to `tag`."""
    phrases = Automaton(STORE_LENGTH)  # its cost does not grow with the dictionary
    for word in words:
        if not _ONE_BLOCK.fullmatch(word):
            phrases.add_word(word)
    if not len(phrases):
        return tag
    phrases.make_automaton()

    def tag_with_phrases(text: str) -> list[tuple[str, str]]:
        spans = [(last + 1 - length, last + 1) for last, length in phrases.iter(text)]
        pairs, done = [], 0
        for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= done and not any(_INSIDE_A_WORD.match(text, at) for at in (start, end)):
                pairs += [*tag(text[done:start]), (text[start:end], "nz")]
                done = end
        return pairs + tag(text[done:])

    return tag_with_phrases
