"""`jieba` itself, as the papers used it, behind the interface of `rjieba`."""

import re
import warnings

from wenliu.schemas.errors import needs_extra

# jieba is quadratic in a run without a break, so it gets a line, or some clauses, at a time.
_STRETCH = re.compile(r".{0,127}\n|.{0,127}[,。!?;]|.{1,128}")


class PythonJieba:
    def __init__(self) -> None:
        with (
            needs_extra("jieba", "A model that was trained with jieba"),
            warnings.catch_warnings(action="ignore"),  # about its own imports and escapes
        ):
            import jieba.posseg

        # Left to itself, it would load a cache from the shared temporary folder, or write one.
        words = jieba.Tokenizer()
        words.FREQ, words.total = words.gen_pfdict(words.get_dict_file())
        words.initialized = True
        self._tagger = jieba.posseg.POSTokenizer(words)
        self.add_word = words.add_word

    def tag(self, text: str) -> list[tuple[str, str]]:
        pairs = (pair for stretch in _STRETCH.findall(text) for pair in self._tagger.cut(stretch))
        return [(pair.word, pair.flag) for pair in pairs]
