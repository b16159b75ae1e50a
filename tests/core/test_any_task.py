"""Ordinary inputs, on the shipped models."""

import json

import jsonschema
import pytest

from wenliu import Wenliu
from wenliu.schemas.json_schemas import FOLDER
from wenliu.tasks import labels_of

RARE = "".join(chr(0x3400 + (37 * n) % 6000) for n in range(5000))


@pytest.fixture(scope="module")
def wenliu():
    with Wenliu() as shipped:
        yield shipped


def verdicts(results):
    return [(r.get("label"), r.get("has_error"), r.get("skipped")) for r in results.values()]


def probabilities(results):
    return [
        p for r in results.values() for p in r.get("probabilities", {0: r["probability"]}).values()
    ]


@pytest.mark.parametrize(
    ("reason", "texts"),
    [
        ("empty", ["", "   ", "\n"]),
        (
            "unsupported_language",
            ["配送が遅くて残念でした", "배송이 너무 느려요", "Доставка ужасная"],
        ),
    ],
)
def test_what_no_model_can_read_is_skipped_and_harms_no_other(wenliu, reason, texts):
    *skipped, last = wenliu.analyze([*texts, "质量太差了"])
    assert [verdicts(each) for each in skipped] == [[(None, None, reason)] * 3] * len(texts)
    assert last["sentiment"]["label"] == "negative"


def test_batch_mates_change_no_probability(wenliu):
    (alone,) = wenliu.analyze("还行…")
    together, _ = wenliu.analyze(["还行…", "房间很大，早餐一般。" * 50])
    assert probabilities(together) == pytest.approx(probabilities(alone), abs=1e-4)


@pytest.mark.parametrize(
    "pair",
    [
        ("這件外套質量很差，不會再買了", "这件外套质量很差，不会再买了"),
        ("ＵＳＢ接口是３．０的吗", "USB接口是3.0的吗"),
    ],
)
def test_traditional_and_full_width_text_is_answered_as_its_plain_form(wenliu, pair):
    variant, plain = wenliu.analyze(pair)
    assert verdicts(variant) == verdicts(plain)
    assert probabilities(variant) == pytest.approx(probabilities(plain), abs=1e-4)


@pytest.mark.parametrize("text", ["iPhone 15 Pro Max 续航太差", "质量不错\ud83d", RARE], ids=len)
def test_unusual_chinese_is_still_analysed(wenliu, text):
    (results,) = wenliu.analyze(text)
    assert [r["model"] for r in results.values()] == ["question_zh", "sentiment_zh", "typo_zh"]


def test_results_fit_their_json_schemas(wenliu):
    texts = ["", "네", "Who is it?", "长江有多长", "快递很快", "我跟高兴认识你"]
    for results in wenliu.analyze(texts, wenliu.every_task):
        for task, result in results.items():
            name = task if task in ("typo", "aspect") else "classification"
            schema = json.loads((FOLDER / f"{name}-result.schema.json").read_text())
            jsonschema.validate(result, schema | {"additionalProperties": False})


def test_metrics_and_summaries_get_no_escape_sequence_from_a_models_label():
    assert labels_of({"label": "\x1b[2J退款"}) == [r"\x1b[2J退款"]
