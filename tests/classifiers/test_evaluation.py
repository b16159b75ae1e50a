"""`wenliu evaluate` and `wenliu train`, as commands."""

import pytest
from tiny_classifiers import OTHERS, REVIEWS, TINY
from typer.testing import CliRunner

from support.datasets import write_split
from wenliu.cli import app
from wenliu.schemas.errors import WenliuError
from wenliu.training.evaluation.classifier import calibration_error
from wenliu.training.export import export


@pytest.fixture(scope="module")
def evaluate(tmp_path_factory):
    repository = tmp_path_factory.mktemp("evaluation") / "models"
    for tiny in (TINY["sentiment"](), TINY["aspect"]()):
        export(tiny.served, tiny.sample, tiny.outputs, repository)

    def run(*arguments):
        command = ["evaluate", "--model-repo", repository, *arguments]
        return CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)

    return run


def test_a_benchmark_is_scored_beside_the_baseline_and_drawn(evaluate, tmp_path):
    rows = [{"text": text, "label": label} for text, label in REVIEWS.items()]
    splits = {
        "test": [*rows[:3], {**rows[3], "label": "positive"}],
        "train": [{**row, "text": row["text"] + "啊"} for row in rows],
    }
    for name, split in splits.items():
        write_split(tmp_path, f"chnsenticorp/{name}", split)

    result = evaluate("--data", tmp_path, "--lang", "zh", "--plots", tmp_path / "plots")
    assert "accuracy: 75.0% (linear baseline 75.0%)" in result.stdout
    table = [line.split() for line in result.stdout.splitlines()]
    assert ["positive", "4", "100.0%", "75.0%", "85.7%", "85.7%", "1", "3"] in table
    assert "weibo2018/test is not in" in result.stderr
    assert (tmp_path / "plots/sentiment_chnsenticorp.png").read_bytes().startswith(b"\x89PNG")


def test_a_users_file_is_scored(evaluate, tmp_path):
    (tmp_path / "mine.csv").write_text("评论,结论\n很好, positive \n太差了,negative\n", "gb18030")
    result = evaluate(
        "--task", "sentiment", "--file", tmp_path / "mine.csv", "--label-field", "结论"
    )
    assert "accuracy: 100.0%" in result.stdout


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (("1", "0"), ()),
        (("1", "-1"), ()),
        (("好评", "差评"), ()),
        (("POSITIVE", "Negative"), ()),
        (("5", "1"), ("--map-label", "5=positive", "--map-label", "1=negative")),
    ],
)
def test_a_users_label_names_are_mapped(evaluate, tmp_path, names, options):
    (tmp_path / "mine.csv").write_text("text,label\n很好,{}\n太差了,{}\n".format(*names), "utf-8")
    result = evaluate("--task", "sentiment", "--file", tmp_path / "mine.csv", *options)
    assert "accuracy: 100.0%" in result.stdout
    assert f"'{names[0]}' is read as positive" in result.stdout


def test_a_skip_is_a_wrong_answer_and_is_listed_with_a_table_of_thresholds(evaluate, tmp_path):
    content = (
        f"text,label\n很好,positive\n{OTHERS[0]},positive\n{OTHERS[1]},中性\n太差了,negative\n"
    )
    (tmp_path / "mine.csv").write_text(content, "utf-8")
    result = evaluate("--task", "sentiment", "--file", tmp_path / "mine.csv")
    assert "accuracy: 75.0%" in result.stdout
    assert "skipped: 50.0%" in result.stdout
    assert f"line 3: no_opinion, not positive: {OTHERS[0]}" in result.stdout
    table = [line.split() for line in result.stdout.splitlines()]
    assert ["0.5", "75.0%", "50.0%", "100.0%", "66.7%"] in table


@pytest.mark.parametrize(("threshold", "skipped"), [(0, "0.0%"), (1, "100.0%")])
def test_the_threshold_decides_what_is_skipped(evaluate, tmp_path, threshold, skipped):
    (tmp_path / "mine.csv").write_text(f"text,label\n很好,1\n{OTHERS[0]},1\n", "utf-8")
    options = "--file", tmp_path / "mine.csv", "--sentiment-threshold", threshold
    assert f"skipped: {skipped}" in evaluate("--task", "sentiment", *options).stdout


def test_aspects_are_scored_on_a_users_file(evaluate, tmp_path):
    content = "text,label\n快递很快，质量太差,物流、product\n好的,\n快递太慢,price\n"
    (tmp_path / "mine.csv").write_text(content, "utf-8")
    result = evaluate("--task", "aspect", "--file", tmp_path / "mine.csv")
    assert "aspects: precision 0.667, recall 0.667, F1 0.667" in result.stdout
    assert "line 4: delivery, not price: 快递太慢" in result.stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            "text,label\n很好,5\n",
            "the model's: negative, no_opinion, positive. .* --map-label",
        ),
        ("text,label\n很好,\n太差了,\n", "has no labels"),
        ("text,label\n", "holds no rows"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(evaluate, tmp_path, content, cause):
    (tmp_path / "mine.csv").write_text(content, "utf-8")
    with pytest.raises(WenliuError, match=cause):
        evaluate("--task", "sentiment", "--file", tmp_path / "mine.csv")


def test_calibration_error_weighs_each_bins_gap_by_its_size():
    confidences, right = [1.0, 1.0, 1.0, 0.55, 0.55], [1, 1, 0, 1, 1]
    assert calibration_error(confidences, right) == pytest.approx(3 / 5 * 1 / 3 + 2 / 5 * 0.45)


def test_training_without_the_data_says_how_to_get_it(tmp_path):
    command = ["train", "question_zh", "--data", str(tmp_path), "--work", str(tmp_path / "work")]
    with pytest.raises(WenliuError, match="`wenliu data` downloads"):
        CliRunner().invoke(app, command, catch_exceptions=False)
