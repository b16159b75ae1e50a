"""Files as people really save them."""

import csv
import gzip
import io
import json

import openpyxl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from wenliu.files import read_requests, read_rows, read_terms
from wenliu.schemas.errors import BadMessage, WenliuError
from wenliu.settings import FileSettings

ROWS = [("什么时候发货", "1"), ('他说"退款", 然后;走了\n第二行', "2"), ("发票抬头写错了", "1")]


def table(rows=ROWS, header=("text", "label"), **dialect):
    written = io.StringIO()
    csv.writer(written, **dialect).writerows([header, *rows])
    return written.getvalue()


def workbook(*sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def save(name, content):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return save


def labelled(file, **columns):
    rows = read_rows(file, ("text", "label"), columns)
    return [(row.fields["text"], str(row.fields["label"])) for row in rows]


def requests(file, **settings):
    return [
        (line, request.reason if isinstance(request, BadMessage) else request.text)
        for line, request in read_requests(file, FileSettings(**settings))
    ]


VARIANTS = {
    "clean.csv": table(),
    "bom.csv": table().encode("utf-8-sig"),
    "excel.CSV": table(header=("内容", "标签")).encode("gb18030"),
    "unicode.tsv": table(delimiter="\t").encode("utf-16"),
    "semicolons.csv": table(delimiter=";"),
    "hint.csv": "sep=;\r\n" + table(delimiter=";"),
    "titled.csv": "评论\n导出于 2024, 三月\n\n" + table(header=(" Text ", "LABEL")) + ",\n\n",
    "zipped.csv.gz": gzip.compress(table().encode()),
    "rows.jsonl": "\r\n\n".join(json.dumps({"Text": t, "标签": int(n)}) for t, n in ROWS),
    "book.xlsx": workbook(
        [["说明"]], [["工单"], [], [None, "评论", "类别"], *[[None, t, float(n)] for t, n in ROWS]]
    ),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_each_way_of_saving_gives_the_same_rows(save, name):
    assert labelled(save(name, VARIANTS[name])) == ROWS


@given(
    st.lists(st.text('好a,;\t"\n|', min_size=1).filter(str.strip), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
)
def test_whatever_a_csv_writer_quotes_comes_back(save, texts, separator):
    assume(separator != "\t" or not any("\t" in text for text in texts))  # that is ambiguous
    rows = [(text, "x") for text in texts]
    assert labelled(save("any.csv", table(rows, delimiter=separator))) == rows


def test_a_text_keeps_its_leading_spaces_as_offsets_count_them(save):
    assert requests(save("spaces.csv", "id,text\n1,  好\n")) == [(2, "  好")]


def test_columns_can_be_named(save):
    file = save("named.csv", table(header=("客户留言", "队列")))
    assert labelled(file, text="客户留言", label="队列") == ROWS
    with pytest.raises(
        WenliuError, match=r"named.csv, line 1: no text column .*客户留言.*--text-field"
    ):
        labelled(file)


def test_a_single_column_may_hold_unquoted_commas(save):
    assert requests(save("one.csv", "评论\n好, 很好\n差\n")) == [(2, "好, 很好"), (3, "差")]


def test_a_text_that_looks_like_a_header_is_still_a_text(save):
    assert [text for _, text in requests(save("a.csv", "text\n很好\n问题,没有\n不错"))] == [
        "很好",
        "问题,没有",
        "不错",
    ]


def test_a_tsv_without_quoting_keeps_its_quotation_marks(save):
    rows = [('"好评返现太烦', "1"), ("质量差", "2"), ('屏幕是15"', "1"), ('"正品"是假的', "2")]
    assert labelled(save("raw.tsv", "\n".join(map("\t".join, [("text", "label"), *rows])))) == rows


def test_bad_lines_are_named_and_the_rest_are_read(save):
    lines = ["第一行", "", '{"text": 5}', "a" * 3_000_000, "好" * 100_001, "最后\x85一行"]
    assert requests(save("bad.txt", "\r\n".join(lines).encode() + b"\n\xff\n\xdf\x80")) == [
        (1, "第一行"),
        (3, "invalid_request"),
        (4, "value_too_large"),
        (5, "text_too_long"),
        (6, "最后\x85一行"),
        (7, "invalid_utf8"),
        (8, "\u07c0"),
    ]


def test_a_row_with_stray_cells_or_quotes_is_refused_not_misread(save):
    file = save("stray.csv", 'text,label\n好,很好,1\n"好"的,1\n差,2\n')
    assert requests(file) == [(2, "invalid_request"), (3, "invalid_request"), (4, "差")]


def test_traditional_excels_big5_is_not_taken_for_gb18030(save):
    texts = ["這件外套質量很差，不會再買了", "請問什麼時候發貨"]
    assert requests(save("big5.txt", "\n".join(texts).encode("cp950"))) == list(enumerate(texts, 1))


def test_an_encoding_can_be_named(save):
    assert requests(save("big5.txt", "質量很差".encode("big5")), encoding="big5") == [
        (1, "質量很差")
    ]


@pytest.mark.parametrize("name", ["fake.xlsx", "fake.csv.gz", "old.xls"])
def test_an_unreadable_file_is_named(save, name):
    with pytest.raises(WenliuError, match=f"Cannot read .*{name}"):
        requests(save(name, "text\n"))


def test_a_json_array_is_refused_with_the_remedy(save):
    with pytest.raises(WenliuError, match="Give one object a line"):
        requests(save("array.json", '[\n{"text": "好"}\n]'))


def test_terms_survive_a_bom_crlf_and_spaces(save):
    file = save("allow.txt", "\ufeff衣见钟晴\r\n\r\n 无印 良品 \r\n")
    assert read_terms(file) == ("衣见钟晴", "无印 良品")
