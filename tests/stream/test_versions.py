"""A running service follows its model repository, and measures the drift of each version."""

import shutil
from contextlib import asynccontextmanager

import pytest
from prometheus_client import REGISTRY

from support.background import eventually
from support.dev import dev
from support.rules import export_rules
from support.server import Server
from support.worker import wenliu
from wenliu.engines.watch import RepositoryWatch
from wenliu.local.mirror import Mirror
from wenliu.schemas.manifest import ValidationProfile
from wenliu.schemas.messages import Request
from wenliu.settings import ModelSettings, TritonSettings
from wenliu.workers.replicas import Replicas


@asynccontextmanager
async def in_process(repository):
    replicas = Replicas(ModelSettings(model_repo=repository), TritonSettings())
    try:
        yield replicas
    finally:
        await replicas.close()


def test_dev_takes_up_a_new_version_and_goes_back_when_it_is_deleted(tmp_path):
    export_rules(tmp_path)
    with dev("--model-repo", tmp_path) as (process, addresses):

        def answer():
            result = Server(addresses["http"]).analyze({"text": "好"}).body.get("sentiment", {})
            return result.get("model_version"), result.get("label")

        second = export_rules(tmp_path, labels=("glad", "cross"))
        eventually(lambda: answer() == (2, "glad"))
        shutil.rmtree(second)
        eventually(lambda: answer() == (1, "positive"))
        # Last, as a call to a version that is gone cancels other tasks', which can crash Triton.
        export_rules(tmp_path, "mood")
        tail = "tail", "--task=mood", "--no-follow"
        eventually(lambda: wenliu(*tail, brokers=addresses["brokers"]).returncode == 0)
        assert process.poll() is None


def test_a_model_that_cannot_be_read_hides_no_other_from_the_watch(tmp_path):
    misnamed = export_rules(tmp_path, "mood")
    misnamed.rename(misnamed.with_name("01"))
    good = export_rules(tmp_path)
    watch = RepositoryWatch(tmp_path)
    assert (watch.changes(), watch.changes()) == ([good / "model.pt"], [])


def test_a_half_copied_version_does_not_reach_triton(tmp_path, caplog):
    mirror, first = Mirror(tmp_path), export_rules(tmp_path / "own") / "model.pt"
    second = export_rules(tmp_path / "own") / "model.pt"
    second.write_bytes(second.read_bytes()[:1000])
    mirror.update([first, second])
    assert [file.parent.name for file in mirror.repository.glob("*/*/model.pt")] == ["1"]
    assert f"{second} is not served" in caplog.text


async def test_without_triton_the_newest_version_that_works_is_served(tmp_path, caplog):
    export_rules(tmp_path)
    async with in_process(tmp_path) as replicas:

        async def answer():
            await replicas.refresh()
            ((result,),) = await replicas.analyze([Request(text="好")])
            return result["model_version"], result["label"]

        assert await answer() == (1, "positive")
        second = export_rules(tmp_path, labels=("glad", "cross"))
        assert await answer() == (2, "glad")
        shutil.rmtree(second)
        export_rules(tmp_path, labels=("calm", "tense"))
        assert await answer() == (2, "calm")
        third = export_rules(tmp_path, broken=True)
        assert await answer() == (2, "calm")
        (third / "model.pt").write_text("half a file")
        assert await answer() == (2, "calm")
        assert caplog.text.count("the old ones stay") == 2
        shutil.rmtree(third)
        shutil.rmtree(second)
        assert await answer() == (1, "positive")


async def test_live_answers_are_exported_beside_those_on_validation(tmp_path):
    def metric(name, **labels):
        return REGISTRY.get_sample_value(name, {"model": "drifting_zh", "version": "1", **labels})

    usual = ValidationProfile(shares={"calm": 0.9, "no_opinion": 0.1}, confidence=0.8)
    export_rules(tmp_path, "drifting", ("calm", "tense"), validation=usual)
    async with in_process(tmp_path) as replicas:
        await replicas.analyze([Request(text=text) for text in ("好", "差", "很差", "", "Not zh")])
        labels = "calm", "tense", "no_opinion"
        assert [metric("wenliu_validation_share", label=n) for n in labels] == [0.9, 0, 0.1]
        assert [metric("wenliu_live_labels_total", label=n) for n in labels] == [1, 2, 0]
        assert metric("wenliu_live_texts_total") == metric("wenliu_live_confidence_count") == 3
        assert metric("wenliu_live_confidence_sum") == pytest.approx(3 * 0.999665)
        assert metric("wenliu_validation_confidence") == 0.8
        export_rules(tmp_path, "drifting")
        await replicas.refresh()
        assert metric("wenliu_live_texts_total") is None
        assert metric("wenliu_live_texts_total", version="2") == 0
