"""Files as people really save them."""

import csv
import gzip
import io
import json

import pytest
import xlwt
from hypothesis import assume, given
from hypothesis import strategies as st

from support.workbooks import rewritten, workbook
from wenliu.files import read_examples, read_rows, read_terms
from wenliu.schemas.errors import BadMessage, WenliuError

ROWS = [("什么时候发货", "1"), ('他说"退款", 然后;走了\n第二行', "2"), ("发票抬头写错了", "1")]


def table(rows=ROWS, header=("text", "label"), **dialect):
    written = io.StringIO()
    csv.writer(written, **dialect).writerows([header, *rows])
    return written.getvalue()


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


def requests(file, text_field=None, encoding=None):
    return [
        (row.line, request.reason if isinstance(request, BadMessage) else request.text)
        for row in read_rows(file, columns={"text": text_field}, encoding=encoding)
        for request in [row.request()]
    ]


def texts(file, **settings):
    return [text for _, text in requests(file, **settings)]


def outcomes(file):
    return [row.request() for row in read_rows(file)]


def old_workbook(rows):
    book, saved = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("评论")
    for line, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            sheet.write(line, column, cell)
    book.save(saved)
    return saved.getvalue()


OBJECTS = [{"text": text, "label": label} for text, label in ROWS]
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
    "padded title.csv": "评论,\n" + table(),
    "dated.csv": "导出时间,2024-03-01\n" + table(header=("内容", "标签")),
    "joined.csv": table(ROWS[:1]) + table(ROWS[1:]),
    "array.json": json.dumps(OBJECTS),
    "indented.json": json.dumps(OBJECTS, indent=1).encode("utf-8-sig"),
    "piped array": json.dumps(OBJECTS, indent=1),
    "jq.json": "\n".join(json.dumps(each, indent=1) for each in OBJECTS),
    "old.xls": old_workbook([("text", "label"), *[(text, int(n)) for text, n in ROWS]]),
    "hidden.xlsx": workbook([("text", "label"), ("旧的", 1)], [("text", "label"), *ROWS], hide=0),
    "months.xlsx": workbook([("text", "label"), *ROWS[:2]], [("label", "text"), ROWS[2][::-1]]),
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


@pytest.mark.parametrize(
    "content",
    [
        "工单号,用户反馈,类型\n1001,太慢了,投诉\n1002,怎么退货,问题\n1003,很好,表扬",
        "工单号,用户反馈,类型\nA1,怎么退货,问题\nA2,很好,表扬",
        "工单号,用户反馈,类型\n\nA1,太慢了,\n\nA2,怎么退货,问题\n\nA3,很好,表扬",
        ",用户反馈,类型\n0,太慢了,投诉\n\n1,怎么退货,问题\n2,很好,表扬",
        "用户反馈\n太慢了\n问题\n很好",
        "用户反馈,类型\n用了两天就坏了而且没人管,投诉\n问题,咨询\n包装很严实物流也很快,表扬\n很好,表扬",
    ],
    ids=["numbered", "first row", "double-spaced", "after a gap", "one column", "as a text"],
)
def test_a_cell_that_reads_like_a_header_does_not_make_its_row_one(save, content):
    file = save("tickets.csv", content)
    with pytest.raises(WenliuError, match=r"line 1: no text column .*用户反馈"):
        requests(file)
    assert texts(file, text_field="用户反馈")[-1] == "很好"


@pytest.mark.parametrize(
    "head",
    [
        "店铺,旗舰店\n导出人,张三\n用户,评论",
        "店铺,旗舰店\n日期,2024-03-01\n用户,评论",
        "基本信息,反馈\n用户,内容",
        "三月汇总\n导出时间 2024-03-01\n评论",
    ],
    ids=["notes", "dated notes", "two levels", "one column"],
)
def test_the_header_may_stand_below_lines_as_wide_as_the_table(save, head):
    written = ["用了两天就坏了而且没人管", "包装很严实物流也很快"]
    user = "李四," * ("," in head)
    assert texts(save("notes.csv", "\n".join([head, *(user + t for t in written)]))) == written


def test_a_later_row_with_more_known_words_does_not_replace_the_header(save):
    assert texts(save("a.csv", "内容,类型\n太慢,投诉\n问题,分类\n")) == ["太慢", "问题"]


@pytest.mark.parametrize("last", ['屏幕是15"', '15"的屏幕', "没有引号"])
def test_a_stray_quotation_mark_does_not_merge_rows(save, last):
    written = ["不错", '"好评返现太烦', "质量差", "很好", last]
    lines = [f"{number},{text}" for number, text in enumerate(written)]
    assert texts(save("inches.csv", "\n".join(["id,text", *lines]))) == written


@pytest.mark.parametrize(
    "rows",
    [
        [("张三", '"好评返现太烦'), ("李四", "质量差"), ("王五", '屏幕是15"')],
        [("差评", '"好评返现太烦'), ("好评", "很好"), ("差评", '这也叫正品"')],
    ],
    ids=["inches", "labels"],
)
def test_a_stray_quotation_mark_does_not_merge_rows_that_have_no_ids(save, rows):
    file = save("stray.csv", "\n".join(map(",".join, [("other", "text"), *rows])))
    assert texts(file) == [text for _, text in rows]


@pytest.mark.parametrize("other", [1, "张三", "Alice"])
@pytest.mark.parametrize(
    "text", ["Great\nFast, cheap\nLight, pretty", "优点\n快,便宜\n轻,好看", "不错\n2天到,很快"]
)
def test_a_cell_of_several_lines_with_commas_stays_one_cell(save, text, other):
    assert texts(save("lines.csv", table([(other, text)], ("other", "text")))) == [text]
    text = "\n".join(reversed(text.split("\n")))
    assert texts(save("lines.csv", table([(text, other)], ("text", "other")))) == [text]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *[(text, "cp1252") for text in ("Doesn’t fit", "Wouldn’t buy again. I’m sad", "£5 café")],
        *[(text, "cp1252") for text in ("“Great”…", "He said “wow”—no")],
        *[(text, "gbk") for text in ("谢谢", "太小", "all good here, " * 20 + "很好")],
        *[(text, "gbk") for text in ("哦哦", "哦 谢谢", "啥啊?", "亲订单")],
        *[(text, "utf-8") for text in ("Доставка ужасная", "café", "5μm filter")],
    ],
)
def test_a_short_file_is_read_in_its_own_encoding(save, text, encoding):
    assert texts(save("short.txt", f"{text}\r\n".encode(encoding))) == [text]


def test_utf8_is_still_read_after_a_long_start_in_ascii(save):
    assert texts(save("late.txt", "all good here, thanks\n" * 4000 + "很好"))[-1] == "很好"


def test_rows_of_further_sheets_have_ids_of_their_own(save):
    file = save("two.xlsx", workbook([["评论"], ["好"]], [["评论"], ["差"]]))
    assert [(each.id, each.text) for each in outcomes(file)] == [(2, "好"), ("Sheet2:2", "差")]


def test_a_sheet_with_other_columns_is_announced(save, caplog):
    assert texts(save("faq.xlsx", workbook([["评论"], ["好"]], [["问题"], ["在吗"]]))) == ["好"]
    assert "sheet 'Sheet2' is left out" in caplog.text


def test_a_formula_gives_its_stored_value_or_says_that_it_has_none(save):
    book = workbook([["text"], ["=B2"], ["=B3"], ["好"]])
    stored = '<c r="A2" t="str"><f>B2</f><v>很好</v>'
    first, second, third = outcomes(save("f.xlsx", rewritten(book, '<c r="A2">.*?<v ?/>', stored)))
    assert (first.text, third.text) == ("很好", "好")
    assert "A3 is a formula with no stored value" in second.detail


def test_excels_escapes_are_read_as_the_characters(save):
    file = save("escapes.xlsx", workbook([["text"], ["好_x000D_\n差_xD83D__xDE00_"]]))
    assert texts(file) == ["好\r\n差😀"]


def test_a_long_id_is_exact_or_refused_as_rounded(save):
    book = workbook([["id", "text"], [77, "好"], [1.234567890123457e17, "差"]])
    exact, rounded = outcomes(save("ids.xlsx", rewritten(book, ">77<", ">123456789012345678<")))
    assert exact.id == "123456789012345678"
    assert "rounded" in rounded.detail


def test_a_16_digit_id_in_an_old_workbook_is_exact_or_refused(save):
    rows = [("id", "text"), (2024061812345678, "好"), (9924061812345679, "差")]
    exact, rounded = outcomes(save("ids.xls", old_workbook(rows)))
    assert exact.id == "2024061812345678"
    assert "rounded" in rounded.detail


@pytest.mark.parametrize("broken", ["</sheetData>", "<sheets>", "</row>"])
def test_a_workbook_with_broken_xml_is_named(save, broken):
    with pytest.raises(WenliuError, match=r"Cannot read .*broken.xlsx"):
        requests(save("broken.xlsx", rewritten(workbook([["text"], ["好"]]), broken, "<")))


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


def test_a_row_with_stray_cells_is_refused_not_misread(save):
    file = save("stray.csv", 'text,label\n好,很好,1\n"好"的,很好,1\n差,2\n')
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


def test_a_json_array_may_be_longer_than_a_message_and_hold_bad_items(save):
    items = ["好", 5, *[{"text": "a" * 90_000}] * 12, {"text": "差\ud83d"}]
    read = requests(save("long.json", json.dumps(items)))
    assert read[:2] + read[-1:] == [(1, "好"), (2, "invalid_request"), (15, "差\ufffd")]


def test_a_label_with_a_control_character_is_refused_by_its_line(save):
    file = save("escape.csv", table([("好", "a"), ("差", "\x1b[2Jb")]))
    with pytest.raises(WenliuError, match=r"line 3: The label '\\x1b\[2Jb' holds a control"):
        read_examples(file, ("text", "label"), {}, None)


def test_terms_survive_a_bom_crlf_and_spaces(save):
    file = save("allow.txt", "\ufeff衣见钟晴\r\n\r\n 无印 良品 \r\n")
    assert read_terms(file) == ("衣见钟晴", "无印 良品")
