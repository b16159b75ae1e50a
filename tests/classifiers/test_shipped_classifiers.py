"""The shipped question, sentiment and aspect models, on ordinary messages."""

import pytest

from wenliu import Wenliu
from wenliu.training.classifiers.patterns import everyday


@pytest.fixture(scope="module")
def wenliu():
    with Wenliu() as shipped:
        yield shipped


@pytest.fixture(scope="module")
def answer(wenliu):
    def label_or_skip(task, *texts):
        results = (answers[task] for answers in wenliu.analyze(texts, task))
        return [result["label"] or result["skipped"] for result in results]

    return label_or_skip


def aspects(wenliu, text):
    found = wenliu.analyze(text, "aspect")[0]["aspect"]["aspects"]
    return [(text[one["start"] : one["end"]], one["aspect"], one["sentiment"]) for one in found]


def test_aspects_mark_their_clauses_in_the_text_as_sent(wenliu):
    assert aspects(wenliu, "👍 快遞很快，<b>質量太差</b>！發票怎麼開") == [
        ("快遞很快", "delivery", "positive"),
        ("質量太差", "product", "negative"),
        ("發票怎麼開", "invoice", "neutral"),
    ]


@pytest.mark.parametrize("text", ["好的", "？？", "👍", "很好"])
def test_a_bare_reply_has_no_aspect(wenliu, text):
    assert aspects(wenliu, text) == []


def test_aspects_are_found_to_the_end_of_a_long_text(wenliu):
    found = aspects(wenliu, "物流很快，" * 300 + "客服态度很差")
    assert len(found) == 301
    assert found[-1] == ("客服态度很差", "service", "negative")


def test_aspect_runs_only_where_it_is_named(wenliu):
    assert list(wenliu.analyze("快递很快")[0]) == ["question", "sentiment", "typo"]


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
        ("快递到哪里了", "question", "LOC"),
        ("发了没", "question", "DES"),
        ("没有了，谢谢", "sentiment", "no_opinion"),
        ("好的", "sentiment", "no_opinion"),
        ("坏了可以保修吗", "sentiment", "no_opinion"),
        ("充电的时候冒烟了", "sentiment", "negative"),
        ("此用户没有填写评价。", "sentiment", "no_opinion"),
        ("SF1400000012345", "sentiment", "no_opinion"),
        ('<a href="https://example.com/bad">链接</a>', "sentiment", "no_opinion"),
        ("yyds", "sentiment", "positive"),
    ],
)
def test_ordinary_messages_get_the_right_answer(answer, text, task, expected):
    assert answer(task, text) == [expected]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("长江有多长", "NUM"),
        ("Where do I drop off the rental keys", "LOC"),
        ("The train reaches Boston at 10:05", "not_a_question"),
    ],
)
def test_a_question_mark_is_not_needed_and_not_enough(answer, text, expected):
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
