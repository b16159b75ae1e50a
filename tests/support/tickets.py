"""A user's file of support tickets, and `wenliu train` on it."""

import csv
from itertools import product

from typer.testing import CliRunner

from wenliu.cli import app

OPENINGS = ["", "你好，", "请问", "麻烦", "客服在吗，"]
THINGS = ["耳机", "外套", "这本书", "沙发"]
INTENTS = {
    "退款": ["{}不想要了，帮我退钱", "{}的退款什么时候到账"],
    "物流": ["{}的快递到哪里了", "{}怎么还没发货"],
    "<b>发票|": ["{}能开发票吗", "{}的发票抬头写错了"],
}


def rows_of(templates):
    return [
        (opening + template.format(thing), label)
        for label, each in templates.items()
        for opening, thing, template in product(OPENINGS, THINGS, each)
    ]


def save(folder, rows, header=("内容", "标签")):
    file = folder / "rows.csv"
    with file.open("w", encoding="gb18030", newline="") as written:
        csv.writer(written).writerows([header, *rows])
    return file


def run(*arguments):
    ended = CliRunner().invoke(app, map(str, arguments), catch_exceptions=False)
    assert ended.exit_code == 0, ended.output
    return ended


def train(folder, task, rows, *options, header=("内容", "标签"), teacher="none"):
    """Tests download nothing, so there is no teacher unless one is given."""
    places = "--file", save(folder, rows, header), "--model-repo", folder / "models"
    return run("train", "--task", task, *places, *options, *["--teacher", teacher] * bool(teacher))
