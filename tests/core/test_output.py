"""`wenliu analyze --output` and `--report`, and what a terminal is shown."""

import csv
import io
import os
import pty
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest
from typer.testing import CliRunner

from support.workbooks import workbook
from wenliu.cli import app
from wenliu.files import read_rows
from wenliu.files.output import OutputTable
from wenliu.files.spool import Spool
from wenliu.reports.analysis import Summary
from wenliu.schemas.errors import WenliuError
from wenliu.tasks import columns_of, describe

HEADER = ["id", "评论", "", "sentiment"]
ROWS = [
    ["007", "很好", "=1+1", "a"],
    ["123456789012345678", "很差\r\n真的\x1b", "#N/A", "-5"],
    ["1.23457E+17", "有毒", "@x", ""],
    ["4", "", "_x000D_", "b"],
]
TYPO = {
    "task": "typo",
    "model": "typo_zh",
    "model_version": 1,
    "has_error": True,
    "probability": 0.9,
    "errors": [
        {"start": 1, "end": 2, "text": "请", "suggestions": [""]},
        {"start": 4, "end": 4, "text": "", "suggestions": ["快"]},
        {"start": 5, "end": 6, "text": "或", "suggestions": ["货", "火"]},
    ],
}


@pytest.fixture
def analyze(rules_repository, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Path("in.csv").open("w", encoding="gb18030", newline="") as file:
        csv.writer(file).writerows([HEADER, *ROWS])

    def analyze(*arguments):
        command = ["analyze", *arguments, f"--model-repo={rules_repository}"]
        return CliRunner().invoke(app, command, catch_exceptions=False)

    return analyze


def copy(source, target):
    table = OutputTable(target, 1)
    for row in Spool(read_rows(source)):
        table.add(row, {})
    table.write()


def read_csv(name):
    content = Path(name).read_bytes()
    assert content.startswith(b"\xef\xbb\xbf")
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def test_xlsx_has_the_users_cells_as_text_and_a_reason_for_each_row_left_out(analyze):
    ended = analyze("in.csv", "--output=out.xlsx")
    assert (ended.exit_code, ended.stdout) == (1, "")
    rows = list(read_rows(Path("out.xlsx")))
    assert rows[0].header == (*HEADER, "wenliu_sentiment", "sentiment_probability", "error")
    assert [[cell or "" for cell in row.cells[:4]] for row in rows] == ROWS
    assert [row.cells[4] for row in rows] == ["positive", "negative", "inference_failed", "empty"]
    assert rows[0].cells[5] > 0.99
    assert "Inference fails" in rows[2].cells[6]
    cells = [cell for row in openpyxl.load_workbook("out.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells if cell.value} == {"s", "n"}


def test_csv_has_the_users_cells_and_none_that_excel_would_run(analyze):
    analyze("in.csv", "--output=out.csv")
    _, *rows = read_csv("out.csv")
    assert [row[:2] + row[3:4] for row in rows] == [row[:2] + row[3:] for row in ROWS]
    assert [row[2] for row in rows] == ["'=1+1", "#N/A", "'@x", "_x000D_"]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (
            "in.jsonl",
            b'{"text": "a", "meta": [1]}\n{"text": \n{"n": 12345678901234567890, "text": "b"}',
            [
                ["text", "meta", "n"],
                ["a", "[1]", ""],
                ['{"text": ', "", ""],
                ["b", "", "12345678901234567890"],
            ],
        ),
        (
            "in.xlsx",
            workbook([["text", "n"], ["a", 1]], [["n", "text"], [2.5, "b"]]),
            [["text", "n", "sheet"], ["a", "1", "Sheet1"], ["b", "2.5", "Sheet2"]],
        ),
        ("in.csv", b"text,n\na,1,2\nb", [["text", "n", ""], ["a", "1", "2"], ["b", "", ""]]),
        ("in.csv", "text,n\n＝1＋1,2".encode(), [["text", "n"], ["'＝1＋1", "2"]]),
    ],
    ids=["objects", "sheets", "ragged", "wide-formula"],
)
def test_rows_of_different_shapes_make_one_table(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content)
    copy(tmp_path / name, tmp_path / "out.csv")
    assert read_csv(tmp_path / "out.csv") == expected


def test_columns_are_wide_enough_to_read_and_no_wider_than_a_window(tmp_path):
    (tmp_path / "in.csv").write_text(f"店铺,text\n{'店' * 10},{'长' * 500}", "utf-8")
    copy(tmp_path / "in.csv", tmp_path / "out.xlsx")
    columns = openpyxl.load_workbook(tmp_path / "out.xlsx").active.column_dimensions
    assert 20 < columns["A"].width < columns["B"].width < 100


def test_a_cell_too_long_for_excel_is_noted(tmp_path):
    (tmp_path / "in.txt").write_text("a" * 40_000)
    copy(tmp_path / "in.txt", tmp_path / "out.xlsx")
    (row,) = read_rows(tmp_path / "out.xlsx")
    assert (len(row.text), "A cell is cut" in row.cells[1]) == (32_767, True)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--output=in.csv", "it is the input"),
        ("--output=link.csv", "it is the input"),
        ("--output=out.txt", "must end in .xlsx or .csv"),
        ("--report=absent/out.html", "No such file"),
    ],
)
def test_a_bad_destination_is_refused_before_any_work(analyze, option, cause):
    Path("link.csv").hardlink_to("in.csv")
    with pytest.raises(WenliuError, match=cause):
        analyze("in.csv", option)


def test_an_interrupted_run_leaves_the_earlier_output_and_nothing_else(analyze, monkeypatch):
    def interrupt(file, content):
        file.write_text("half")
        raise KeyboardInterrupt

    Path("out.csv").write_text("earlier")
    monkeypatch.setattr(Path, "write_bytes", interrupt)
    assert analyze("in.csv", "--output=out.csv").exit_code == 130
    assert sorted(map(str, Path().iterdir())) == ["in.csv", "out.csv"]
    assert Path("out.csv").read_text() == "earlier"


def test_corrected_applies_each_first_suggestion():
    assert columns_of(TYPO, "👍请请尽发或") == {
        "typo": "error",
        "typo_probability": 0.9,
        "typo_changes": "请→∅ ∅→快 或→货",
        "corrected": "👍请尽快发货",
    }
    assert describe(TYPO, "👍请请尽发或").splitlines()[-1] == "或→货 “👍请请尽发或”"


def test_the_report_counts_and_quotes_and_loads_nothing(analyze):
    analyze("--text=<script>很差</script>", "in.csv", "--report=out.html")
    page = Path("out.html").read_text("utf-8")
    for part in (
        "analysed: 4",
        "1 inference_failed",
        "negative · 2",
        "1 empty",
        "&lt;script&gt;很差",
    ):
        assert part in page
    assert [part for part in ("<script", "src=", "<link", "\x1b") if part in page] == []


def test_the_report_ranks_typos_by_the_texts_that_have_them():
    summary = Summary("a.csv")
    summary.add("👍请请尽发或", [TYPO])
    summary.add("快点给我发或", [{**TYPO, "errors": TYPO["errors"][2:]}])
    first, *_ = summary.tasks["typo"].by_sentiment[None].ranked()
    assert first == ("或→货", 2, ["👍请请尽发或", "快点给我发或"])
    assert "快点给我发或" in summary.html()


def test_the_report_splits_aspects_by_sentiment_and_quotes_the_complaining_clause():
    found = [("delivery", "positive", 0, 4), ("product", "negative", 5, 9)]
    aspects = [dict(zip(("aspect", "sentiment", "start", "end"), f, strict=True)) for f in found]
    summary = Summary("a.csv")
    summary.add("物流很快，质量太差", [{"task": "aspect", "model": None, "aspects": aspects}])
    assert summary.complaints() == [("product", 1, ["质量太差"])]
    assert "delivery · 1" in summary.html()


def test_a_terminal_is_shown_words_and_no_escape_from_the_text(rules_triton):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "wenliu", "analyze", "--text=[red]很差\x1b[2J"]
    subprocess.run([*command, f"--triton={rules_triton.address}"], stdout=theirs, check=True)
    shown = os.read(ours, 4096).decode()
    os.close(ours), os.close(theirs)
    assert r"[red]很差\x1b[2J" in shown
    assert "negative 100%" in shown
