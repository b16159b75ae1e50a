"""Endless, varied texts with the skewed lengths of real traffic. They exist only to be timed."""

import random
from collections.abc import Iterator

_THINGS = "耳机 外套 房间 早餐 电池 屏幕 快递 包装 客服 这本书 沙发 水果 电饭煲 运动鞋 前台 充电器"
_PLACES = "上海 成都 杭州的门店 机场 黄山 深圳仓库 哈尔滨 西湖 总部 火车站 南京博物院 海南"
_TIMES = "昨天 上周 今天早上 双十一那天 下单以后 用了三天 第二次买 周末 收到货的时候 过年前"
_VERDICTS = (
    "质量很好 比想象中小一些 有一股怪味 做工非常精致 和图片完全不一样 速度特别快 让人很失望 "
    "性价比挺高的 声音有点大 态度很热情 颜色不太均匀 用起来很顺手 还算过得去 坏得太快了"
)
_CLAUSES = (
    "{time}{thing}{verdict}",
    "{thing}{verdict}",
    "从{place}发过来只用了{number}个小时",
    "花了{number}块钱",
    "家里人都说{thing}{verdict}",
    "{time}联系了{place}的售后",
    "不过{thing}{verdict}",
)
_QUESTIONS = (
    "{number}号订单的{thing}什么时候能到{place}",
    "请问{place}的{thing}多少钱",
    "{thing}{verdict}是什么原因",
    "{time}在{place}买的{thing}应该找谁退",
    "{place}离最近的{number}路车站有多远",
    "{number}元的{thing}在哪里生产",
)
_ENDINGS = "，，，，。。！"


def questions(seed: int = 0) -> Iterator[str]:
    chance = random.Random(seed)
    while True:
        yield _fill(chance.choice(_QUESTIONS), chance) + chance.choice(["？", "", "?"])


def reviews(seed: int = 0) -> Iterator[str]:
    """Half have under 40 characters, and one in a hundred over 300."""
    chance = random.Random(seed)
    while True:
        clauses = chance.choices(_CLAUSES, k=1 + min(int(chance.lognormvariate(1, 1)), 150))
        yield "".join(_fill(clause, chance) + chance.choice(_ENDINGS) for clause in clauses)[:-1]


def mixed(seed: int = 0) -> Iterator[str]:
    chance, sources = random.Random(seed), (questions(seed), reviews(seed))
    while True:
        yield next(sources[chance.random() > 0.3])


_SLOTS = {"thing": _THINGS, "place": _PLACES, "time": _TIMES, "verdict": _VERDICTS}
_CHOICES = {slot: words.split() for slot, words in _SLOTS.items()}


def _fill(template: str, chance: random.Random) -> str:
    words = {slot: chance.choice(choices) for slot, choices in _CHOICES.items()}
    return template.format(number=chance.randrange(2, 1000), **words)
