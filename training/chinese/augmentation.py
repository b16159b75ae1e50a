"""The public chats as they were before they were anonymised, and as others would type them."""

import re
from collections.abc import Sequence
from random import Random
from string import ascii_uppercase, digits

from wenliu.text import clauses

_PLACEHOLDER = re.compile(r"#E-\w\[数字x\]|\[(\w+?)x\]|\[ORDERID_\d+\]")
_PAUSE = re.compile(r"[，,。.！!~ ]+")
_FILLERS = {
    "姓名": "王先生 李女士 小张 刘伟 陈静 阿杰",
    "地址": "朝阳区 杭州 人民路 成都 浦东新区 幸福小区",
    "日期": "3月5号 11-11 2024-06-18 8号",
    "时间": "10:30 下午3点 21:05:44",
    "站点": "网站 商城",
    "链接": "https://example.com/item",
}


class Augmenter:
    def __init__(self) -> None:
        self._random = Random(0)

    def filled(self, text: str) -> str:
        """With made-up values in place of [数字x] and its like, if that keeps its clauses."""
        filled = _PLACEHOLDER.sub(self._value, text)
        return filled if len(clauses(filled)) == len(clauses(text)) else text

    def retyped(self, text: str) -> str:
        """Filled, with other punctuation, and sometimes with a code or link pasted beside it."""
        random = self._random
        pause = random.choice(["", "", "，", "。"])
        text = _PAUSE.sub(pause, self.filled(text)) or text
        text += random.choice(["", "", "", "。", "！", "~", "..."])
        if random.random() < 0.1:
            text = random.choice(["", " ", "，"]).join(random.sample([text, self.code()], 2))
        return text

    def joined(self, texts: Sequence[str], asides: Sequence[str]) -> list[str]:
        """Each text before or after another message."""
        random = self._random
        pairs = (random.sample([text, random.choice(asides)], 2) for text in texts)
        return [random.choice("，，。 ").join(pair) for pair in pairs]

    def code(self) -> str:
        """A link, or an order, tracking or model number."""
        random = self._random
        if random.random() < 0.15:
            return _FILLERS["链接"]
        letters = "".join(random.choices(ascii_uppercase, k=random.choice([0, 0, 1, 2, 2, 3])))
        label = random.choice(["", "", "", "单号", "订单号：", "型号"])
        return label + letters + random.choice(["", "", "-"]) + self._digits(4, 18)

    def _value(self, placeholder: re.Match[str]) -> str:
        kind = placeholder[1]
        if placeholder[0].startswith("#"):
            return self._random.choice("😊🌹😂🙏")
        if kind in _FILLERS:
            return self._random.choice(_FILLERS[kind].split())
        return self._digits(1, 3) if kind in ("数字", "金额") else self._digits(11, 12)

    def _digits(self, fewest: int, most: int) -> str:
        return "".join(self._random.choices(digits, k=self._random.randint(fewest, most)))
