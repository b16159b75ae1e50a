"""The shipped question and sentiment models, on messages that they were not trained on."""

import pytest

from wenliu import Wenliu
from wenliu.training.classifiers.patterns import everyday


@pytest.fixture(scope="module")
def answer():
    with Wenliu() as wenliu:

        def label_or_skip(task, *texts):
            results = (answers[task] for answers in wenliu.analyze(texts, task))
            return [result["label"] or result["skipped"] for result in results]

        yield label_or_skip


@pytest.mark.parametrize(
    ("text", "task", "expected"),
    [
        ("这次购物我不开心", "sentiment", "negative"),
        ("客服很耐心，快递也快，售后当天就给换了新的", "sentiment", "positive"),
        ("Great product, I love it", "sentiment", "positive"),
        ("iPhone 15 Pro Max 续航太差", "sentiment", "negative"),
        ("请问什么时候发货", "sentiment", "no_opinion"),
        ("请问什么时候发货", "question", "TIME"),
        ("房间很干净，下次还来", "question", "not_a_question"),
    ],
)
def test_ordinary_messages_get_the_right_answer(answer, text, task, expected):
    assert answer(task, text) == [expected]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("长江有多长", "NUM"),
        ("Where do I drop off the rental keys", "LOC"),
        ("包裹放在门卫那里了", "not_a_question"),
        ("The train reaches Boston at 10:05", "not_a_question"),
    ],
)
def test_a_question_mark_does_not_decide(answer, text, expected):
    assert answer("question", text, f"{text}?", f"{text}？") == [expected] * 3


@pytest.mark.parametrize("lang", ["zh", "en"])
@pytest.mark.parametrize("task", ["question", "sentiment"])
def test_most_everyday_messages_are_labelled_or_skipped_rightly(answer, task, lang):
    rows = [row for row in everyday(lang) if row[task] != "?"]
    skip = {"question": "not_a_question", "sentiment": "no_opinion"}[task]
    answers = answer(task, *(row["text"] for row in rows))
    wrong = [
        row["text"]
        for row, given in zip(rows, answers, strict=True)
        if given != (skip if row[task] == "-" else row[task])
    ]
    assert len(wrong) <= 0.12 * len(rows), wrong
