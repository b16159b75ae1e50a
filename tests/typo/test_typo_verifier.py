import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from tiny_typo import CLEAN, FAULTY, SENTENCES, save_bert, tiny_detector
from transformers import AutoTokenizer, BertForMaskedLM, BertModel, GPT2Config

from support.triton import Triton
from wenliu import Wenliu
from wenliu.api import open_analyzer
from wenliu.cli.verifier import export_verifier
from wenliu.engines.in_process import InProcessEngine
from wenliu.schemas.errors import WenliuError
from wenliu.settings import ModelSettings
from wenliu.training.export import export
from wenliu.training.loop import Schedule, fit, to_tensors
from wenliu.training.typo import blending, tuning, verifier
from wenliu.training.typo.alphabet import code_points
from wenliu.training.typo.bert import Bert
from wenliu.training.typo.injection import mark_pair
from wenliu.training.typo.predictions import predict

TEXTS = [sentence.text for sentence in FAULTY]


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return str(save_bert(tmp_path_factory.mktemp("bert")))


@pytest.fixture(scope="module")
def repository(tmp_path_factory, bert):
    repository = tmp_path_factory.mktemp("verified") / "models"
    tiny = tiny_detector()
    export(tiny.served, tiny.sample, tiny.outputs, repository)
    verifier.export_verifier(Bert(bert), verifier.Adapter.shipped(), repository)
    return repository


def settings(repository, verify=True):
    return ModelSettings(model_repo=repository, verify_typos=verify, typo_threshold=0)


def errors(wenliu, texts):
    return [result["typo"]["errors"] for result in wenliu.analyze(texts, "typo")]


def probabilities(found):
    return [error["probability"] for each in found for error in each]


def test_the_scripted_bert_equals_hugging_faces(bert):
    tokenizer = AutoTokenizer.from_pretrained(bert)
    inputs = tokenizer(["今天12，天[MASK]很好", "[MASK]书"], padding=True, return_tensors="pt")
    logits = BertForMaskedLM.from_pretrained(bert)(**inputs).logits
    ours = Bert(bert).eval()
    at_masks = logits[inputs["input_ids"] == tokenizer.mask_token_id]
    characters = torch.tensor(code_points("今天12,天汽很好" + "图书".ljust(9, "\0"))).view(2, 9)
    masked = torch.arange(9) == torch.tensor([[6], [0]])
    found = ours(characters, torch.tensor([9, 2]), masked, masked)
    expected = at_masks[:, ours.tokens[ours.han]].log_softmax(1)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


def test_the_verifier_judges_wrong_characters_and_keeps_the_other_kinds(repository):
    with Wenliu(models=settings(repository, verify=False)) as wenliu:
        fast = [max(each, key=lambda e: e["probability"]) for each in errors(wenliu, TEXTS)]
    with Wenliu(models=settings(repository)) as wenliu:
        verified = errors(wenliu, TEXTS)
        assert errors(wenliu, ["666"]) == [[]]
    assert [each["kind"] for each in fast] == ["wrong", "swapped", "redundant", "missing"]
    assert [one in found for one, found in zip(fast, verified, strict=True)] == [0, 1, 1, 1]


@pytest.fixture(scope="module")
def tuned(bert):
    """An adapter that has learnt one correction, of which the detector knows nothing."""
    torch.manual_seed(0)
    model = Bert(bert)
    changes = tuning.LowRank(model)
    changes.attach(model)
    sentences = [mark_pair("他已经到家个", CLEAN[2]), *SENTENCES]
    (batch,) = tuning.batches(sentences, np.random.default_rng(0))
    loss = partial(tuning.loss, model)
    schedule = Schedule(epochs=1, learning_rate=0.03)
    fit(changes, lambda *_: [to_tensors(batch, model)] * 150, loss, lambda: 0, schedule)
    base = verifier.checksum(model)
    return replace(verifier.Adapter.shipped(), base=base, changes=changes.state_dict())


def test_a_tuned_corrector_finds_the_same_as_an_adapter_and_as_a_published_model(
    repository, bert, tuned, tmp_path
):
    merged, published = Bert(bert), BertForMaskedLM.from_pretrained(bert)
    verifier.export_verifier(merged, tuned, shutil.copytree(repository, tmp_path / "adapted"))
    for ours, theirs in zip(merged.layers, published.bert.encoder.layer, strict=True):
        theirs.attention.self.query, theirs.attention.self.value = ours.query, ours.value
        theirs.intermediate.dense, theirs.output.dense = ours.feed[0], ours.feed[2]
    published.save_pretrained(shutil.copytree(bert, tmp_path / "corrector"))
    export_verifier(
        shutil.copytree(repository, tmp_path / "published"), str(tmp_path / "corrector")
    )

    found = []
    for folder in (tmp_path / "adapted", tmp_path / "published", repository):
        with Wenliu(models=settings(folder)) as wenliu:
            found += errors(wenliu, "他已经到家个")
    assert found[0] == found[1] != found[2]
    assert (5, "了") in [(error["start"], error["suggestions"][0]) for error in found[0]]


def test_a_verified_error_is_the_same_in_a_longer_text(repository):
    sentences = [f"{text}。" for text in TEXTS]
    with Wenliu(models=settings(repository)) as wenliu:
        alone = [errors(wenliu, sentence)[0] for sentence in sentences]
        joined = errors(wenliu, "".join(sentences * 40))
    assert probabilities(joined) == pytest.approx(probabilities(alone) * 40, abs=1e-4)


def test_triton_serves_the_verifier(repository):
    with Wenliu(models=settings(repository)) as wenliu:
        expected = errors(wenliu, [*TEXTS, "他已经到家了"])
    with (
        Triton(repository) as triton,
        Wenliu(models=settings(None), triton=triton.address) as wenliu,
    ):
        served = errors(wenliu, [*TEXTS, "他已经到家了"])
    assert probabilities(served) == pytest.approx(probabilities(expected), abs=1e-4)


async def test_readiness_runs_the_verifier(repository, monkeypatch):
    engine, called = InProcessEngine(repository), []
    infer = engine.infer
    monkeypatch.setattr(
        engine, "infer", lambda m, inputs: called.append(m.name) or infer(m, inputs)
    )
    await (await open_analyzer(engine, settings(repository))).probe()
    await engine.close()
    assert called[-2:] == ["typo_zh", "typo_verifier_zh"]


def test_a_fitted_adapter_answers_in_the_product_as_it_did_in_fitting(repository, bert, tmp_path):
    model = Bert(bert)
    rows = [
        {"text": TEXTS[0], "corrected": "今天的天气很好"},
        {"text": TEXTS[2], "corrected": "他已经到家了"},
        *({"text": text} for text in TEXTS),
    ]
    examples = blending.extract(repository, verifier.Features(model), rows)
    blend = blending.fit_blend([examples])
    refitted = shutil.copytree(repository, tmp_path / "models")
    verifier.export_verifier(model, verifier.Adapter(0, {}, blend.state_dict(), 0), refitted)
    with Wenliu(models=settings(refitted)) as wenliu:
        served = predict(wenliu, rows)
    assert (~examples.targets()[:, 0]).sum() == 1
    assert served.answers(0.1) == examples.predictions(blend).answers(0.1)
    assert [edit.replacement for edit in served.answers(0.3)[0]] == ["气"]


def test_the_command_makes_a_repository_that_can_be_served_as_it_is(bert, tmp_path):
    export_verifier(tmp_path / "models", bert)
    with Wenliu(models=settings(tmp_path / "models")) as wenliu:
        assert {"typo_zh", "typo_verifier_zh"} <= {model.name for model in wenliu.models}
        assert errors(wenliu, TEXTS[0])[0]


def test_verifying_without_a_verifier_names_the_command():
    with pytest.raises(WenliuError, match="wenliu export-verifier"):
        Wenliu(models=ModelSettings(verify_typos=True))


@pytest.mark.parametrize("cause", ["Cannot load", "needs BERT", "no masked-language-model head"])
def test_an_unfit_language_model_is_refused_before_anything_is_written(bert, tmp_path, cause):
    folder = tmp_path / "source"
    folder.mkdir()
    if cause == "needs BERT":
        GPT2Config().save_pretrained(folder)
    elif cause != "Cannot load":
        BertModel.from_pretrained(bert).save_pretrained(save_bert(folder))
    with pytest.raises(WenliuError, match=cause):
        export_verifier(tmp_path / "models", str(folder))
    assert not (tmp_path / "models").exists()
