"""A user's list of wrong forms."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wenliu import Wenliu
from wenliu.schemas.errors import WenliuError
from wenliu.settings import ModelSettings
from wenliu.tasks.typo.corrections import read_corrections

PAIRS = {
    "花贝": "花呗",
    "满减卷": "满减券",
    "運廢險": "運費險",
    "支付包": "支付宝",
    "会员价价": "会员价",
    "七天无理": "七天无理由",
    "晴钟": "钟晴",
    "衣见钟情": "衣见钟晴",
    "发佈": "发布",
    "iphone": "iPhone",
    "wechar": "WeChaT",
    "以经": "已经",
}


@pytest.fixture(scope="module")
def wenliu(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lists")
    lines = ["错误写法\t正确写法", "", *map("\t".join, PAIRS.items())]
    (folder / "pairs.tsv").write_text("\r\n".join(lines), "utf-16")
    (folder / "names.txt").write_text("以经济\n花贝", "utf-8")
    lists = {"corrections": folder / "pairs.tsv", "allow_list": folder / "names.txt"}
    with Wenliu(models=ModelSettings(task=["typo"], typo_threshold=1, **lists)) as opened:
        yield opened


def corrected(wenliu, text):
    errors = wenliu.analyze(text, lang="zh")[0]["typo"]["errors"]
    after = len(text)
    for error in reversed(errors):
        assert error["end"] <= after
        assert error["text"] == text[error["start"] : error["end"]]
        text = text[: error["start"]] + error["suggestions"][0] + text[error["end"] :]
        after = error["start"]
    return text


@pytest.mark.parametrize(("wrong", "right"), PAIRS.items())
def test_each_listed_form_is_corrected_and_its_right_form_is_not(wenliu, wrong, right):
    assert corrected(wenliu, f"请问{wrong}，{wrong}") == f"请问{right}，{right}"
    assert not wenliu.analyze(f"请问{right}")[0]["typo"]["has_error"]


def test_a_listed_form_is_certain_and_only_its_wrong_character_is_marked(wenliu):
    result = wenliu.analyze("能用花贝吗")[0]["typo"]
    assert (result["has_error"], result["probability"]) == (True, 1)
    assert result["errors"] == [
        {
            "start": 3,
            "end": 4,
            "kind": "wrong",
            "text": "贝",
            "suggestions": ["呗"],
            "probability": 1,
        }
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("可以用花貝嗎", "可以用花唄嗎"),
        ("有运废险吗", "有运费险吗"),
        ("满减 卷过期了", "满减 券过期了"),
        ("加我WeChar吧", "加我WeChaT吧"),
    ],
)
def test_a_form_matches_in_either_script_and_keeps_the_texts_own(wenliu, text, expected):
    assert corrected(wenliu, text) == expected


@pytest.mark.parametrize("text", ["坚持以经济建设为中心", "这是iphonex的壳", "新品發布會"])
def test_a_form_inside_a_longer_right_term_is_spared(wenliu, text):
    assert corrected(wenliu, text) == text


@given(st.lists(st.sampled_from([*PAIRS, *"价钟情 \n👍"]), max_size=8))
def test_edits_never_overlap(wenliu, parts):
    corrected(wenliu, "好" + "".join(parts))


def test_the_model_does_not_undo_a_correction(tmp_path):
    (tmp_path / "pairs.tsv").write_text("衣见钟情\t衣见钟晴", "utf-8")
    models = ModelSettings(task=["typo"], typo_threshold=0, corrections=tmp_path / "pairs.tsv")
    with Wenliu(models=models) as wenliu:
        assert [corrected(wenliu, text) for text in ("衣见钟情", "衣见钟晴")] == ["衣见钟晴"] * 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("优惠卷,优惠券", "a tab"),
        ("优惠卷\t", "a tab"),
        ("优惠券\t优惠券", "are the same"),
        ("花贝\t花被", "an earlier line"),
        ("长" * 101 + "\t短", "up to 100"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    (tmp_path / "pairs.tsv").write_text(f"花贝\t花呗\n\n{line}\n", "utf-8")
    with pytest.raises(WenliuError, match=f"line 3: .*{cause}"):
        read_corrections(tmp_path / "pairs.tsv")
