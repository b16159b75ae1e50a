"""Routing, and telling a bad row from a bad model."""

import shutil
from pathlib import Path

import pytest

from support.rules import POISON, export_rules
from wenliu import Wenliu
from wenliu.analyzer import Analyzer
from wenliu.engines.in_process import InProcessEngine
from wenliu.schemas.errors import BadMessage, InferenceFailed, Unavailable, WenliuError
from wenliu.schemas.messages import Request
from wenliu.settings import ModelSettings
from wenliu.tasks.typo.task import find_verifier


async def labels(engine, *texts):
    analyzer = Analyzer(engine, await engine.models())
    outcomes = await analyzer.analyze([Request(text=text) for text in texts])
    return [o.reason if isinstance(o, BadMessage) else o[0]["label"] for o in outcomes]


async def test_rows_that_make_inference_fail_are_isolated(rules_repository):
    found = await labels(InProcessEngine(rules_repository), "好", POISON, "差", "好", POISON)
    assert found == ["positive", "inference_failed", "negative", "positive", "inference_failed"]


@pytest.mark.parametrize("texts", [["好"], ["好", "好", "好"]])
async def test_a_passing_failure_costs_no_message(rules_repository, texts):
    class Flaky(InProcessEngine):
        failed = False

        async def infer(self, model, inputs):
            if not self.failed:
                self.failed = True
                raise InferenceFailed("out of memory")
            return await super().infer(model, inputs)

    assert await labels(Flaky(rules_repository), *texts) == ["positive"] * len(texts)


async def test_a_model_that_fails_on_everything_is_an_outage(tmp_path):
    export_rules(tmp_path / "models", broken=True)
    with pytest.raises(Unavailable, match="fails even on its probe"):
        await labels(InProcessEngine(tmp_path / "models"), "好", "很好")


def test_a_new_folder_is_a_new_task_and_requests_choose_among_them(tmp_path):
    export_rules(tmp_path / "models")
    export_rules(tmp_path / "models", "mood", ("calm", "cross"))
    with Wenliu(model_repo=tmp_path / "models") as wenliu:
        assert [list(each) for each in wenliu.analyze(["好", ""])] == [["sentiment", "mood"]] * 2
        assert wenliu.analyze("差", ["mood", "mood"])[0].keys() == {"mood"}
        assert wenliu.analyze("good")[0]["mood"]["skipped"] == "unsupported_language"
        assert wenliu.analyze("good", lang="zh")[0]["mood"]["label"] == "calm"
        with pytest.raises(BadMessage, match="The tasks are sentiment, mood"):
            wenliu.analyze("好", "typo")
    with pytest.raises(WenliuError, match="No model serves typo"):
        Wenliu(model_repo=tmp_path / "models", models=ModelSettings(task=["typo"]))


async def test_a_repeated_text_is_read_once_and_each_request_gets_its_own_result(rules_repository):
    class Counting(InProcessEngine):
        rows = 0

        async def infer(self, model, inputs):
            self.rows += len(inputs["lengths"])
            return await super().infer(model, inputs)

    engine = Counting(rules_repository)
    requests = [Request(text=text, id=n) for n, text in enumerate("差好差差")]
    requests += [Request(text="差", id=4, lang="en"), Request(text="好", id=5, tasks=["sentiment"])]
    results = [each for (each,) in await Analyzer(engine, await engine.models()).analyze(requests)]
    assert engine.rows == 2
    assert [each["id"] for each in results] == list(range(6))
    labels = ["negative", "positive", "negative", "negative", None, "positive"]
    assert [each["label"] for each in results] == labels
    results[0]["probabilities"].clear()
    results[2]["probabilities"].clear()
    assert results[3]["probabilities"]


def test_the_end_of_a_long_text_counts(rules_repository):
    with Wenliu(model_repo=rules_repository) as wenliu:
        plain, changed = wenliu.analyze(["好，" * 100, "好，" * 99 + "差"])
    assert changed["sentiment"]["probability"] < plain["sentiment"]["probability"]


def test_a_backup_of_the_verifier_is_passed_over_too(tmp_path):
    released = Path(__file__).parents[1] / "released" / "0.1.0" / "models"
    shutil.copytree(released, tmp_path, dirs_exist_ok=True)
    shutil.copytree(tmp_path / "typo_verifier_zh", tmp_path / "old_verifier")
    with Wenliu(model_repo=tmp_path) as wenliu:
        assert find_verifier(wenliu.models).name == "typo_verifier_zh"


def test_a_backup_folder_does_not_answer_in_its_model_s_place(tmp_path):
    models = tmp_path / "models"
    export_rules(models, labels=("stale", "negative"))
    (models / "sentiment_zh").rename(models / "sentiment_zh_old")
    export_rules(models)
    with Wenliu(model_repo=models) as wenliu:
        assert wenliu.analyze("好")[0]["sentiment"]["label"] == "positive"
    (models / "sentiment_zh").rename(models / "sentiment_zh_new")
    with pytest.raises(WenliuError, match="sentiment_zh_new and sentiment_zh_old serve the same"):
        Wenliu(model_repo=models)
