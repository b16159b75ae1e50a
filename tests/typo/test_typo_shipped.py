"""The shipped detector, on the inputs that trip proofreaders up."""

import re
from itertools import pairwise

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from wenliu import Wenliu
from wenliu.engines import SHIPPED_MODELS
from wenliu.settings import ModelSettings
from wenliu.training.typo.exports import read_detector

PAID = "我已经付款了，请尽快发或"
SHOP = "衣见钟晴旗舰店的围巾到了"
LATE = "这么晚了，他一经睡觉了。"


def open_typos(**settings):
    return Wenliu(models=ModelSettings(task=["typo"], **settings))


@pytest.fixture(scope="module")
def default():
    with open_typos() as wenliu:
        yield wenliu


@pytest.fixture(scope="module")
def suspicious():
    with open_typos(typo_threshold=0) as wenliu:
        yield wenliu


def check(wenliu, text):
    return wenliu.analyze(text)[0]["typo"]


def edits(wenliu, text, shift=0):
    errors = check(wenliu, text)["errors"]
    return [(e["start"] + shift, e["end"] + shift, e["suggestions"]) for e in errors]


@pytest.mark.parametrize(
    ("text", "kind", "corrected"),
    [
        (PAID, "wrong", "我已经付款了，请尽快发货"),
        ("这个问问题很严重。", "redundant", "这个问题很严重。"),
        ("他在中华人民共国出生。", "missing", "他在中华人民共和国出生。"),
        ("我们明天去图馆书看书。", "swapped", "我们明天去图书馆看书。"),
        ("我們明天去圖館 書看書。", "swapped", "我們明天去圖書 館看書。"),
        ("我已經付款了，請盡快發或", "wrong", "我已經付款了，請盡快發貨"),
        ("她的頭法又黑又長。", "wrong", "她的頭髮又黑又長。"),
    ],
)
def test_the_first_suggestion_corrects_the_text_in_its_own_script(default, text, kind, corrected):
    result = check(default, text)
    (error,) = result["errors"]
    assert error["kind"] == kind
    assert text[: error["start"]] + error["suggestions"][0] + text[error["end"] :] == corrected
    assert result["has_error"]
    assert result["probability"] == error["probability"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("請問什麼時候髮貨", [(6, 7, ["發"])]),
        ("房間很幹淨", [(3, 4, ["乾"])]),
        ("她的頭發很長", [(3, 4, ["髮"])]),
        ("她的頭髮很乾淨，幹活也快，皇后走了三公里", []),
    ],
)
def test_a_traditional_form_must_fit_its_word(default, text, expected):
    assert edits(default, text) == expected


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "<br>"])
def test_a_line_break_inside_a_word_is_no_error(default, line_break):
    text = "我们明天一起去图书馆看书，然后回家认真完成作业"
    broken = [text[:at] + line_break + text[at:] for at in range(1, len(text))]
    assert not any(result["typo"]["has_error"] for result in default.analyze(broken))
    assert edits(default, f"{PAID}{line_break}谢谢") == edits(default, PAID)


def test_a_sentence_that_shows_no_script_follows_its_text(default):
    (error,) = check(default, "這個問題很難。我不知道他的名字，也不知道他的年另。")["errors"]
    assert error["suggestions"][0] == "齡"


@pytest.mark.parametrize(
    "text",
    [
        "客服说：“明天补发。”我就等着了👍",
        "客服說：「明天補發。」我就等著了",
        "666",
        "亲，在的，我司已经入驻了哦",
        "这件外套面料很舒服" * 60,
    ],
)
def test_clean_text_has_no_errors(default, text):
    result = check(default, text)
    assert (result["has_error"], result["errors"]) == (False, [])


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("麻烦帮我改一下收获地址", "货"),
        ("这张优惠卷怎么用不了", "券"),
        ("我的账号登陆不上去", "录"),
        ("什么时候能给我腿宽", "退款"),
        ("快递送的很快", "得"),
        ("我的快递到那里了", "哪"),
        ("取消以后在重新下单", "再"),
        ("孩子们迫不急待地打开了礼物", "及"),
    ],
)
def test_the_errors_that_customers_really_make_are_fixed(default, text, meant):
    assert "".join(suggestions[0] for *_, suggestions in edits(default, text)) == meant


def test_nonsense_gets_no_more_edits_weighed_than_a_quarter_of_its_length():
    detector, _, _ = read_detector(SHIPPED_MODELS)
    for text in ("的" * 96, "人民共国" * 24, "在那做" * 32):
        ids = detector.ids(torch.tensor([[*map(ord, text)]]))
        edits = detector.propose(ids, torch.tensor([96]))
        assert edits is None or len(edits.rows) <= 28


def test_a_space_only_shifts_what_is_found(default):
    assert edits(default, "我已经 付款了，请尽快发或") == edits(default, PAID, shift=1) != []


def test_errors_in_a_long_text_are_those_of_its_sentences(default):
    filler = "包装完好，物流很快。" * 30
    apart = edits(default, LATE, len(filler)) + edits(default, PAID, len(filler + LATE))
    assert edits(default, filler + LATE + PAID) == apart
    assert len(apart) == 2


def test_probability_does_not_grow_with_length(default):
    short, long = (check(default, "包装完好，物流很快。" * n)["probability"] for n in (1, 3000))
    assert long == pytest.approx(short, abs=1e-4)


def test_every_part_of_an_unpunctuated_text_is_checked(default):
    phrase = "这件外套面料很舒服"
    texts = [phrase * n + "这件外套面料很舒福" + phrase * (59 - n) for n in range(60)]
    found = [[e["start"] for e in result["typo"]["errors"]] for result in default.analyze(texts)]
    assert found == [[9 * n + 8] for n in range(60)]


@given(st.text("满减的优惠卷发或書館29aＢ👍 \u200b\n，。\ud83d", max_size=40))
def test_edits_touch_only_han_characters_and_never_overlap(suspicious, text):
    errors = suspicious.analyze(text, lang="zh")[0]["typo"]["errors"]
    for error in errors:
        assert error["text"] == text[error["start"] : error["end"]]
        assert (error["start"] == error["end"]) == (error["kind"] == "missing")
        assert re.fullmatch(r"[一-鿿 \u200b]*", error["text"] + "".join(error["suggestions"]))
        assert 1 <= len(error["suggestions"]) <= 3
        assert error["text"] not in error["suggestions"]
    assert all(first["end"] <= second["start"] for first, second in pairwise(errors))


def test_a_url_is_never_flagged_but_the_text_after_it_is(suspicious):
    url = "https://example.com/请尽快发或?q=一经睡觉"
    starts = [start for start, *_ in edits(suspicious, f"{url} ，{PAID}")]
    assert len(url) < min(starts)


@pytest.mark.parametrize("entry", ["衣见钟晴", "衣見鐘晴", "衣见 钟晴"])
def test_the_allow_list_spares_a_name_and_nothing_else(suspicious, tmp_path, entry):
    file = tmp_path / "names.txt"
    file.write_bytes(f"\ufeff{entry}\r\n别的 名字\r\n".encode())
    text = f"{SHOP}。{PAID}"
    everything = edits(suspicious, text)
    with open_typos(allow_list=file, typo_threshold=0) as wenliu:
        assert edits(wenliu, text) == [edit for edit in everything if edit[0] >= 4] != everything
        assert check(wenliu, SHOP)["probability"] < check(suspicious, SHOP)["probability"]


def test_a_higher_threshold_drops_the_error_and_keeps_the_probability(default):
    with open_typos(typo_threshold=1) as wenliu:
        result = check(wenliu, LATE)
    assert (result["has_error"], result["errors"]) == (False, [])
    assert result["probability"] == check(default, LATE)["probability"]


def test_english_is_skipped(default):
    result = check(default, "Great product, I love it")
    assert (result["skipped"], result["has_error"]) == ("unsupported_language", None)
