import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wenliu.tasks.typo.windows import passages, sentences
from wenliu.tensors.arrays import positions
from wenliu.text import Script, normalise


def places(windows):
    return np.repeat(windows.starts, windows.lengths) + positions(windows.lengths)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("他说：“好。”我走了", ["他说:“好。”", "我走了"]),
        ("真的吗？！对（是的）吧", ["真的吗?!", "对(是的)吧"]),
        ("第一行\r\n\n第二行。", ["第一行", "第二行。"]),
        ("OK! 3.5元。666", ["3.5元。"]),
    ],
)
def test_sentences_keep_their_closing_marks_and_need_a_han_character(text, expected):
    normalised = normalise([text])
    spans, joined = sentences(normalised), normalised.joined()
    found = [joined[s : s + n] for s, n in zip(spans.starts, spans.lengths, strict=True)]
    assert found == expected


@given(st.lists(st.text("好的。！”，a \n👍", max_size=80), min_size=1, max_size=4))
def test_every_han_character_is_judged_once_in_a_window_of_its_own_text(texts):
    text = normalise(texts)
    windows, judged = passages(sentences(text), 16)
    covered = places(judged)
    han = covered[text.scripts[covered] == Script.HAN]
    assert han.tolist() == np.flatnonzero(text.scripts == Script.HAN).tolist()
    assert (windows.lengths <= 16).all()
    assert np.isin(covered, places(windows)).all()
    assert (windows.starts >= text.starts[windows.owners]).all()
    assert (windows.starts + windows.lengths <= text.ends[windows.owners]).all()
