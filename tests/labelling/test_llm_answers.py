"""Reading the table of labels, and the LLM's answers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wenliu.labelling.labels import label_in, read_labels
from wenliu.schemas.errors import WenliuError

LABELS = ("refund", "refund status", "物流", "1")


@pytest.mark.parametrize(
    ("answer", "label"),
    [
        (" refund\n", "refund"),
        ("refund status", "refund status"),
        ('"refund"', "refund"),
        ("“物流”", "物流"),
        ("`refund`", "refund"),
        ('{"label": "\\u7269\\u6d41", "reason": "refund"}', "物流"),
        ('{"标签": 1}', "1"),
        ('```json\n{"label": "refund"}\n```', "refund"),
        ("<think>Is it 物流?\nNo.</think>\n\nrefund", "refund"),
        ("Is it 物流? No.</think>refund", "refund"),
    ],
)
def test_a_label_may_be_quoted_in_json_or_after_reasoning(answer, label):
    assert label_in(answer, LABELS) == label


@pytest.mark.parametrize(
    "answer",
    [
        *("", "refund_status", "refunds", "not refund", "refund, 物流", "refund\n物流", '"refund'),
        *("<think>refund", "<think>refund</think>", '["refund"]', '{"label": ["refund"]}'),
        *(
            '{"label": "other", "else": "refund"}',
            "{}",
            "true",
            pytest.param("[" * 9999, id="deep"),
        ),
    ],
)
def test_nothing_else_is_a_label(answer):
    assert label_in(answer, LABELS) is None


@pytest.mark.parametrize(
    ("answer", "label"),
    [
        ("Negative", "negative"),
        ('{"label": "ＮＥＧＡＴＩＶＥ"}', "negative"),
        ("“vip(续费)”", "VIP（续费）"),
        ("IT", "IT"),
        ('"it"', "it"),
        ("It", None),
    ],
)
def test_case_and_width_matter_only_where_they_tell_labels_apart(answer, label):
    assert label_in(answer, ("negative", "VIP（续费）", "IT", "it")) == label


@given(st.lists(st.sampled_from([*LABELS, *'"{}:, `\n', '"label"', "</think>", "```", "x"])))
def test_whatever_is_accepted_is_one_of_the_labels(parts):
    assert label_in("".join(parts), LABELS) in (*LABELS, None)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "label,description\nrefund,退钱\n1.0,\n"),
        ("a.csv", "标签表\n\n说明;标签\n退钱; refund \n;1\n"),
        ("a.csv", "```csv\nlabel,description\nrefund,退钱\n1,\n```\n"),
        ("a.jsonl", '{"label": "refund", "description": "退钱"}\n{"label": 1}\n'),
    ],
)
def test_labels_are_read_from_any_table(tmp_path, name, content):
    (tmp_path / name).write_text(content, "utf-8")
    assert read_labels(tmp_path / name) == {"refund": "退钱", "1": ""}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("refund,退钱\nother,别的\n", "needs a header with the columns label and description"),
        ("label,meaning\nrefund,退钱\n", "line 2: No column is called description"),
        ("label,description\nrefund,退钱\n,别的\n", "line 3: The label is missing"),
        ("label,description\nrefund,退钱\nrefund,别的\n", "line 3: .* is described twice"),
        ("label,description\nrefund,退钱\n", "at least two labels"),
    ],
)
def test_a_bad_table_of_labels_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "labels.csv").write_text(content, "utf-8")
    with pytest.raises(WenliuError, match=cause):
        read_labels(tmp_path / "labels.csv")
