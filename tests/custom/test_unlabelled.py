"""Learning from rows that have no label."""

import huggingface_hub
import pytest
import torch
from sklearn.kernel_ridge import KernelRidge
from transformers import BertConfig, BertModel, BertTokenizer

from support.tickets import rows_of, train
from wenliu import Wenliu
from wenliu.schemas.errors import WenliuError
from wenliu.training.custom import encoder
from wenliu.training.custom.ridge import LeaveOneOut

# The names mean nothing, and only unlabelled rows say which belongs with which label.
LABELLED = rows_of({"refund": ["{}帮我退钱"], "delivery": ["{}还没发货"]})[::3]
UNLABELLED = rows_of({"": ["青鸾号{}帮我退钱", "玄武号{}还没发货"]})
ASKED = {"青鸾号": "refund", "玄武号": "delivery"}


def answers(folder):
    with Wenliu(model_repo=folder / "models") as wenliu:
        results = [each["intent"] for each in wenliu.analyze(ASKED, "intent")]
    return {text: result["label"] for text, result in zip(ASKED, results, strict=True)}


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setitem(encoder.DEFAULTS, "zh", "nobody/not-in-the-cache")


def test_with_no_network_it_learns_from_blank_rows_and_says_what_it_left_out(tmp_path):
    # With the names crossed over, so that no knowledge of them can give these answers.
    crossed = rows_of({"": ["玄武号{}帮我退钱", "青鸾号{}还没发货"]})
    ended = train(tmp_path, "intent", LABELLED + crossed, teacher=None)
    assert answers(tmp_path) == {"青鸾号": "delivery", "玄武号": "refund"}
    assert "nobody/not-in-the-cache, could not be downloaded, so it is left out" in ended.stderr
    assert "It also learnt from 40 unlabelled texts. It had no teacher." in ended.stdout


def test_a_teacher_in_a_folder_teaches_and_is_not_served(tmp_path):
    characters = sorted({c for text, _ in LABELLED + UNLABELLED for c in text})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters]
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    torch.manual_seed(0)
    bert = BertModel(BertConfig(vocab_size=len(tokens), intermediate_size=16, **sizes))
    for part in bert, BertTokenizer(vocab={token: n for n, token in enumerate(tokens)}):
        part.save_pretrained(tmp_path / "tiny-bert")
    ended = train(tmp_path, "intent", LABELLED + UNLABELLED, teacher=tmp_path / "tiny-bert")
    (tmp_path / "tiny-bert").rename(tmp_path / "gone")
    assert answers(tmp_path) == ASKED
    assert "Its teacher was tiny-bert." in ended.stdout


def test_a_label_with_one_text_is_learnt_and_named(tmp_path):
    ended = train(tmp_path, "intent", [("能开发票吗", "invoice"), *LABELLED, *UNLABELLED[::4]])
    assert "only one text with each of these labels: 'invoice' (line 2)." in ended.stderr
    with Wenliu(model_repo=tmp_path / "models") as wenliu:
        assert wenliu.analyze("能开发票吗", "intent")[0]["intent"]["label"] == "invoice"


def test_a_named_teacher_that_cannot_be_loaded_is_an_error(tmp_path):
    with pytest.raises(WenliuError, match="Cannot load --teacher nobody/absent"):
        train(tmp_path, "intent", LABELLED, teacher="nobody/absent")


def test_leaving_one_out_equals_fitting_without_the_row():
    random = torch.Generator().manual_seed(0)
    features, targets = torch.randn(12, 5, generator=random), torch.randn(12, 3, generator=random)
    targets -= targets.mean(0)
    refitted = KernelRidge(alpha=1).fit(features[1:], targets[1:]).predict(features[:1].numpy())
    scores = LeaveOneOut(features @ features.T)(targets)
    assert scores[:1].numpy() == pytest.approx(refitted, abs=1e-4)
