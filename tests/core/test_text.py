"""Normalisation, language, segmentation and batching."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wenliu.schemas.manifest import Segmenter
from wenliu.tasks.aspect.task import find_clauses
from wenliu.tensors.arrays import among
from wenliu.tensors.batching import (
    TOKEN_BUDGET,
    cut_evenly,
    group_by_length,
    group_by_total,
    pack,
    pad,
)
from wenliu.text import TAGS, clauses, detect_languages, normalise, segment
from wenliu.text.python_jieba import PythonJieba

CHINESE, ENGLISH = Segmenter(name="rjieba"), Segmenter(name="english")
JIEBA = Segmenter(name="jieba")
TRICKY = st.sampled_from([*"這质量很差发货a Z'nt1.\t\r\n\0\u200b\u3000ＵＳ３，👍\ufe0fé\ud83dİ㍿"])
MARKUP = ["<br>", "<a href=", "<b", ">", "&amp;", "&#", ";", "http://", "www.", '"']
TEXTS = st.lists(st.text(TRICKY | st.characters(), max_size=20), max_size=6)


def words(text, segmenter=CHINESE):
    return segment(normalise([text]), segmenter).word_strings()[0]


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("這件外套質量很差，不會再買了", "这件外套质量很差,不会再买了"),
        ("ＵＳＢ接口是３．０的吗", "usb接口是3.0的吗"),
        ("我已经 付款\u200b了", "我已经付款了"),
        (" iPhone  15\u3000Pro 续航 ", "iphone 15 pro续航"),
        ("质量不错\ud83d", "质量不错\ufffd"),
        ('<p class="a">很<b>好</b>&hellip;<br/>', "\n很好…\n"),
        ("见https://example.com/bad?x=1&y=2，谢谢", "见🔗,谢谢"),
        ("<Harry Potter>好看，a<b且c>d &c;", "<harry potter>好看,a<b且c>d&c;"),
    ],
)
def test_variant_forms_fold_to_one(text, plain):
    assert normalise([text]).strings() == [plain]


@given(TEXTS)
def test_offsets_rise_and_point_at_the_characters_as_sent(texts):
    batch = normalise(texts)
    for text, start, end in zip(texts, batch.starts, batch.ends, strict=True):
        offsets = batch.offsets[start : end + 1].tolist()
        assert all(a < b for a, b in pairwise(offsets))
        assert offsets[-1] == len(text)
        for offset, code in zip(offsets[:-1], batch.characters[start:end], strict=True):
            assert (normalise([text[offset]]).strings()[0] or " ") == chr(code)


@given(TEXTS, st.sampled_from([CHINESE, JIEBA, ENGLISH]))
def test_a_text_is_encoded_the_same_alone_and_in_a_batch(texts, segmenter):
    batch = normalise(texts)
    together = segment(batch, segmenter)
    for row, (text, start, end) in enumerate(zip(texts, *together.word_bounds, strict=True)):
        assert detect_languages(normalise([text])) == [detect_languages(batch)[row]]
        assert (start == end) == (detect_languages(batch)[row] == "empty")
        for alone in (normalise([text]), batch.select(np.array([row]))):
            for name, column in segment(alone, segmenter).word_columns.items():
                assert np.array_equal(column, together.word_columns[name][start:end])


@given(TEXTS)
def test_words_are_the_same_without_their_tags(texts):
    tagged, cut = (segment(normalise(texts), CHINESE, tagged=each) for each in (True, False))
    assert np.array_equal(cut.token_lengths, tagged.token_lengths)


MARKED_UP = st.lists(
    st.lists(TRICKY | st.sampled_from(MARKUP), max_size=12).map("".join), max_size=5
)


def test_clauses_end_at_punctuation_but_not_inside_a_name_or_number():
    text = "<p>iPhone 15 续航3.5小时，太差！！ 👍<br>不<b>推荐</b></p>"
    found = [text[start:end] for start, end in clauses(text)]
    assert found == ["iPhone 15", "续航3.5小时", "太差", "不<b>推荐"]


@given(MARKED_UP, st.randoms())
def test_each_word_gets_the_clause_that_it_starts_in(texts, random):
    text = segment(normalise(texts), CHINESE)
    assert text.text.strings() == [normalise([each]).strings()[0] for each in texts]
    rows = np.array(random.sample(range(len(texts)), random.randint(0, len(texts))), int)
    spans, numbers = find_clauses(text, rows)
    for place, row in enumerate(rows):
        for word in range(text.word_bounds[0][row], text.word_bounds[1][row]):
            offset = text.word_offsets[word]
            within = (spans[:, 0] == place) & (spans[:, 1] <= offset) & (offset < spans[:, 2])
            assert [numbers[word]] == ((np.flatnonzero(within) + 1).tolist() or [0])


def test_hashes_and_tag_numbers_never_change_as_exported_models_hold_them():
    columns = segment(normalise(["长江有多长"]), CHINESE).word_columns
    assert columns["words"][0] == 7256927434713276178
    assert (columns["tags"][0], TAGS[columns["tags"][0]]) == (28, "ns")
    assert segment(normalise(["lovely"]), ENGLISH).word_columns["pieces"].tolist() == [
        [1672097626, 2030789592, 672971048, 154248164]
    ]


def test_english_as_typed_is_cut_like_a_tokenised_corpus():
    assert words("I don't think it's OK.", ENGLISH) == words("i do n't think it 's ok .", ENGLISH)


@pytest.mark.parametrize("name", ["rjieba", "jieba"])
def test_a_dictionary_keeps_its_words_whole(name):
    assert "长江围巾" in words("长江围巾很暖", Segmenter(name=name, dictionary=("長江圍巾",)))
    assert "长江围巾" not in words("长江围巾很暖", Segmenter(name=name))


def test_jieba_needs_no_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert [word for word, _ in PythonJieba().tag("我们明天见")] == ["我们", "明天", "见"]
    assert not list(tmp_path.iterdir())


def test_jieba_reads_long_texts_in_bounded_runs_and_loses_nothing():
    clause = "我们今天在图书馆认真研究问题,"
    assert words(clause * 40, JIEBA) == words(clause, JIEBA) * 40
    assert words("a" * 300, JIEBA) == ["a" * 128, "a" * 128, "a" * 44]


@pytest.mark.parametrize(
    ("language", "texts"),
    [
        ("empty", ["", "   ", "\n", "\u200b"]),
        ("other", ["配送が遅くて残念でした", "배송이 너무 느려요", "Доставка ужасная", "네"]),
        ("zh", ["iPhone 15 Pro Max 续航太差", "奈雪の茶很好喝", "好耶(ノ°Д°)ノ", "👍", "666"]),
        ("zh", ["看看 https://example.com/a/very/long/path", "這件外套質量很差"]),
        ("zh", ["iphone 15 pro max plus 太差", "win10 can not boot 怎么办"]),
        ("zh", ["SF1400000012345", "JD-20240618", "yyds", "laji", "OK", "https://example.com/bad"]),
        ("zh", ["a@example.com", "買了資生堂の洗面奶，很好用", "日本买的薬，效果不错", "佢好快"]),
        ("other", ["本日発送予定", "商品未着、至急確認願います", "返品希望です", "対応最悪"]),
        ("zh", ["衞生差", "裏面好污糟", "屋邨自取", "化粧品過期", "不値得", "黒心商家", "晩安"]),
        ("zh", ["ni hao", "hen hao", "bu cuo", "ninhao", "keyi"]),
        ("en", ["-bad", "--terrible", "...bad"]),
        ("empty", ["<p></p>", "<br/>&nbsp;"]),
        ("en", ["bad", "Nice.", "so-so", "order A12 is late", "très bien", "top10 hits"]),
        ("en", ["Great product, I love it", "we all loved the 豆腐 at this place"]),
    ],
)
def test_the_script_decides_the_language(language, texts):
    assert detect_languages(normalise(texts)) == [language] * len(texts)


@given(st.lists(st.integers(1, 700), min_size=1, max_size=60), st.integers(1, 300))
def test_windows_and_batches_carry_every_token_once(lengths, longest):
    ends = np.cumsum(lengths)
    windows = cut_evenly(ends - lengths, ends, longest)
    column, carried = np.arange(1, ends[-1] + 1), []
    assert np.bincount(windows.owners, windows.lengths).tolist() == lengths
    for group in group_by_length(windows.lengths):
        tokens = pad({"tokens": column}, windows[group])["tokens"]
        assert tokens.shape[1] <= longest
        assert tokens.size <= TOKEN_BUDGET
        carried += tokens[tokens > 0].tolist()
    assert sorted(carried) == column.tolist()

    packed = [pack({"tokens": column}, windows[g]) for g in group_by_total(windows.lengths, 1000)]
    assert all(each["tokens"].size == each["lengths"].sum() < 1000 + longest for each in packed)
    assert sorted(np.concatenate([each["tokens"][0] for each in packed])) == column.tolist()


@given(st.lists(st.integers(0, 30)), st.lists(st.integers(0, 20)))
def test_among_is_isin(values, chosen):
    values, chosen = np.array(values, int), np.array(chosen, int)
    assert np.array_equal(among(values, chosen), np.isin(values, chosen))


@pytest.mark.parametrize("name", ["rjieba", "jieba"])
def test_a_dictionary_word_may_hold_spaces_and_punctuation(name):
    segmenter = Segmenter(name=name, dictionary=("iPhone 15", "iPhone 15 Pro", "哈利·波特"))
    texts = ["买了IPHONE 15 pro和哈利·波特", "iPhone 15", "iPhone 150"]
    assert segment(normalise(texts), segmenter).word_strings() == [
        ["买", "了", "iphone 15 pro", "和", "哈利·波特"],
        ["iphone 15"],
        ["iphone", "150"],
    ]
