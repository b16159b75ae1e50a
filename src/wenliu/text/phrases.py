"""Dictionary words that jieba cannot match, as it first cuts at spaces and punctuation."""

import re
from collections.abc import Callable, Iterable

Tag = Callable[[str], list[tuple[str, str]]]

_ONE_BLOCK = re.compile(r"[\u4e00-\u9fd5a-z0-9+#&._]*")


def keeping_phrases(tag: Tag, words: Iterable[str]) -> Tag:
    """A tagger that gives each such word as one token, and the text between them to `tag`."""
    phrases = sorted({w for w in words if not _ONE_BLOCK.fullmatch(w)}, key=len, reverse=True)
    if not phrases:
        return tag
    edge = r"(?!(?<=[a-z0-9])[a-z0-9])"  # not inside a Latin word or a number
    pattern = re.compile(f"{edge}({'|'.join(map(re.escape, phrases))}){edge}")

    def tag_with_phrases(text: str) -> list[tuple[str, str]]:
        parts = enumerate(pattern.split(text))
        return [pair for n, part in parts for pair in ([(part, "nz")] if n % 2 else tag(part))]

    return tag_with_phrases
