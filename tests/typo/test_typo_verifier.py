import shutil

import pytest
import torch
from tiny_typo import FAULTY, save_bert, tiny_detector
from transformers import AutoTokenizer, BertForMaskedLM, BertModel, GPT2Config

from support.triton import Triton
from wenliu import Wenliu
from wenliu.api import open_analyzer
from wenliu.cli.verifier import export_verifier
from wenliu.engines.in_process import InProcessEngine
from wenliu.schemas.errors import WenliuError
from wenliu.settings import ModelSettings
from wenliu.training.export import export
from wenliu.training.typo import verifier
from wenliu.training.typo.adapter import extract, fit_weights
from wenliu.training.typo.alphabet import code_points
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
    verifier.export_verifier(verifier.MaskedReader(bert), verifier.Adapter.shipped(), repository)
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
    expected = logits[inputs["input_ids"] == tokenizer.mask_token_id].log_softmax(1)
    characters = torch.tensor(code_points("今天12,天汽很好" + "图书".ljust(9, "\0"))).view(2, 9)
    found = verifier.MaskedReader(bert).eval()(
        characters, torch.tensor([9, 2]), torch.tensor([6, 0])
    )
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


def test_the_verifier_rescores_the_fast_stages_candidates_and_adds_none(repository):
    with Wenliu(models=settings(repository, verify=False)) as wenliu:
        fast = errors(wenliu, TEXTS)
    with Wenliu(models=settings(repository)) as wenliu:
        verified = errors(wenliu, TEXTS)
        assert errors(wenliu, ["666"]) == [[]]
    assert [[e["start"] for e in each] for each in verified] == [[4], [7], [3], [8]]
    assert [[e["start"] for e in each] for each in fast] == [[4], [7], [3], [8]]
    assert probabilities(verified) != probabilities(fast)


def test_a_verified_error_is_the_same_in_a_longer_text(repository):
    sentences = [f"{text}\n" for text in TEXTS]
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
    assert called == ["typo_zh", "typo_verifier_zh"]


def test_a_fitted_adapter_answers_in_the_product_as_it_did_in_fitting(repository, bert, tmp_path):
    reader = verifier.MaskedReader(bert)
    rows = [
        {"text": TEXTS[0], "corrected": "今天的天气很好"},
        {"text": TEXTS[2], "corrected": "他已经到家了"},
        *({"text": text} for text in TEXTS),
    ]
    examples = extract(repository, verifier.Features(reader), rows)
    weights = fit_weights([examples])
    refitted = shutil.copytree(repository, tmp_path / "models")
    verifier.export_verifier(
        reader, verifier.Adapter(weights=weights.tolist(), threshold=0), refitted
    )
    with Wenliu(models=settings(refitted)) as wenliu:
        served = predict(wenliu, rows).typos
    assert examples.labels().sum() == 2
    assert probabilities(served) == pytest.approx(
        probabilities(examples.predictions(weights).typos), abs=1e-4
    )


def test_the_command_makes_a_repository_that_can_be_served_as_it_is(bert, tmp_path):
    export_verifier(tmp_path / "models", bert)
    with Wenliu(models=settings(tmp_path / "models")) as wenliu:
        assert {"typo_zh", "typo_verifier_zh"} <= {model.name for model in wenliu.models}
        assert errors(wenliu, "请尽快发或")[0]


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
