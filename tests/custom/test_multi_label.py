"""A model that gives a text several labels, wherever its results go."""

import csv
import json
import shutil

import jsonschema
import pytest

from support.tickets import rows_of, run, save, train
from support.triton import Triton
from wenliu import Wenliu
from wenliu.formats import avro
from wenliu.schemas.errors import WenliuError
from wenliu.schemas.json_schemas import FOLDER
from wenliu.tasks import describe

TOPICS = {
    "质量": ["{}用了两天就坏了"],
    "退款": ["{}不要了，帮我退钱"],
    "物流": ["{}的快递到哪里了"],
    "质量,退款": ["{}坏了，帮我退钱"],
    "退款， 物流": ["{}的快递还没到，退钱"],
}
BOTH, ONE, NEITHER = "围巾坏了，帮我退钱", "围巾的快递到哪里了", "今天股票跌了"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("topics")
    rows = rows_of(TOPICS)
    blanked = [(text, label * (n % 4 > 0)) for n, (text, label) in enumerate(rows)]
    ended = train(folder, "topics", blanked, "--multi-label", "--abstain")
    assert "Unlabelled rows left out, as --multi-label uses none: 25." in ended.stderr
    shutil.copytree(folder / "models/topics_zh", folder / "alone/topics_zh")
    return folder / "alone"


@pytest.fixture(scope="module")
def results(models):
    with Wenliu(model_repo=models) as wenliu:
        return [each["topics"] for each in wenliu.analyze([BOTH, ONE, NEITHER, ""])]


def test_a_text_gets_each_of_its_labels_and_a_skipped_one_none(results):
    assert [sorted(each["labels"]) for each in results] == [["质量", "退款"], ["物流"], [], []]
    assert [each.get("skipped") for each in results] == [None, None, "unsure", "empty"]
    both = results[0]
    assert both["label"] == both["labels"][0]
    assert both["probability"] == max(both["probabilities"].values())
    assert describe(both, BOTH).count("%") == 2


def test_results_fit_the_json_schema_and_survive_avro(results):
    schema = json.loads((FOLDER / "classification-result.schema.json").read_text())
    for result in results:
        jsonschema.validate(result, schema | {"additionalProperties": False})
        parsed = avro.parse(avro.RESULT_SCHEMAS[avro.kind_of(result)])
        assert avro.restore_result(avro.decode(avro.encode_result(result), parsed)) == result


def test_the_labels_reach_the_topic(models, embedded, deploy):
    with Triton(models) as triton:
        deployment = deploy(embedded, triton, tasks=("topics",))
        deployment.start_worker()
        deployment.produce(BOTH.encode())
        (output,) = deployment.wait_for(1, "topics")
    assert sorted(output.fields["labels"]) == ["质量", "退款"]


def test_a_sheet_lists_the_labels_and_the_report_counts_each(models, tmp_path):
    file = save(tmp_path, [[BOTH], [NEITHER]], header=["text"])
    written = "--output", tmp_path / "out.csv", "--report", tmp_path / "out.html"
    run("analyze", file, "--model-repo", models, *written)
    both, neither = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert (sorted(both["topics"].split(", ")), neither["topics"]) == (["质量", "退款"], "unsure")
    report = (tmp_path / "out.html").read_text("utf-8")
    assert [name for name in ("质量 · 1", "退款 · 1", "unsure") if name not in report] == []


def test_evaluate_scores_sets_of_labels(models, tmp_path):
    rows = [{"text": BOTH, "label": ["退款", "质量"]}, {"text": ONE, "label": "物流,退款"}]
    (file := tmp_path / "rows.json").write_text(json.dumps(rows))
    printed = run("evaluate", "--task", "topics", "--file", file, "--model-repo", models).stdout
    assert "every label right: 50.0%" in printed
    assert "precision 1.000, recall 0.750" in printed
    assert "line 2: 物流, not 物流+退款" in printed


def test_a_file_with_no_row_to_spare_for_validation_is_refused(tmp_path):
    rows = [("坏了，退钱", "售后,退款"), ("坏了，换货", "售后,换货"), ("在吗", "")]
    with pytest.raises(WenliuError, match="too few rows have a label"):
        train(tmp_path, "topics", rows, "--multi-label")


def test_a_shipped_task_keeps_the_form_of_its_results(tmp_path):
    with pytest.raises(WenliuError, match="for a task of your own"):
        train(tmp_path, "sentiment", rows_of(TOPICS), "--multi-label")
