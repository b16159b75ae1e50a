"""The recipe and the evaluation, on a data folder of a few made-up rows."""

import lzma
import re
from dataclasses import replace
from functools import partial
from random import Random

import pytest
import torch
from tiny_typo import SIZES, save_bert

from support.datasets import write_split
from wenliu import Wenliu
from wenliu.schemas.errors import WenliuError
from wenliu.settings import FileSettings, ModelSettings, TritonSettings
from wenliu.training import annotations
from wenliu.training.evaluation.options import Evaluation
from wenliu.training.evaluation.typos import ANNOTATED, BENCHMARKS
from wenliu.training.recipes import typo_zh
from wenliu.training.typo import corpus, dataset, detector, distillation, exports
from wenliu.training.typo.predictions import Predictions

WORDS = "我们 今天 已经 天气 图书馆 研究 问题 认真 可以 作业 学习 完成 现在 再见".split()  # noqa: SIM905
PAIRS = [split for splits, _ in corpus.PAIRS.values() for split in splits]
ARPA = "-2\t我们\t-1\n-3\t已经\t0\n-3\t学习\t0\n-1\t我们 已经\n-1\t我们 已经 学习\n"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, dice = tmp_path_factory.mktemp("data"), Random(0)

    write = partial(write_split, folder)

    def texts(count):
        return ["".join(dice.sample(WORDS, 6)) + "。" for _ in range(count)]

    tests = [f"{name}/test" for name in BENCHMARKS]
    for split in (*PAIRS, *tests):
        rows = [{"text": text.replace("已", "以"), "corrected": text} for text in texts(120)]
        write(split, rows)
    leaked, doubtful = {"text": rows[0]["corrected"]}, {"text": "今天的甜气很好。", "doc": 1}
    for split in (each for each in corpus.CLEAN if each not in PAIRS):
        clean = ({"text": text, "doc": n} for n, text in enumerate(texts(80)))
        write(split, [leaked, doubtful, *clean])
    write("mucgec/dev", [{"text": "我们研究究问题", "references": ["我们研究问题"]}])
    for name in corpus.CONFUSION_SETS:
        write(f"confusion/{name}", [{"char": "天", "kind": "shape", "similar": "今"}])
    write("libime_lm/dict", [{"text": "已经", "pinyin": ["yi", "jing"], "weight": 0}])
    (folder / "libime_lm/lm_sc.arpa.xz").write_bytes(lzma.compress(ARPA.encode()))

    labelled = {split: texts(30) for split in ("train", "dev", "test")}
    write("support_chat/all", [{"text": text, "doc": n} for n, text in enumerate(texts(80))])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(annotations, "conversation_split", lambda t: [*labelled][t["doc"] % 3])
        patch.setattr(
            annotations,
            "load_annotated",
            lambda _, __, split: [
                annotations.Annotated(text.replace("再", "在"), "", "", (), text)
                for text in labelled[split]
            ],
        )
        patch.setattr(annotations, "load_proofread", lambda _: [])
        written = annotations.load_written_typos()[:20]
        patch.setattr(annotations, "load_written_typos", lambda: written)
        yield folder


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(typo_zh, "SIZES", SIZES)
    monkeypatch.setattr(exports, "Sizes", lambda: SIZES)
    monkeypatch.setattr(typo_zh, "EPOCH_CHARACTERS", 10_000)
    monkeypatch.setattr(detector, "LEAST_GAIN", -9.0)
    monkeypatch.setattr(detector, "LEAST_DOUBT", -9.0)
    for name in ("NETWORK", "SCREEN", "RANKER"):
        monkeypatch.setattr(typo_zh, name, replace(getattr(typo_zh, name), epochs=2))
    monkeypatch.setattr(typo_zh, "pretrained_vectors", lambda _, ids, n: torch.zeros(len(ids), n))


def evaluate(text_field=None, **options):
    files = FileSettings(text_field=text_field)
    Evaluation(ModelSettings(task=["typo"]), TritonSettings(), files, **options).run()


def test_nothing_that_is_held_out_is_trained_on(data, small):
    gathered = dataset.gather(data)
    trained = {text for texts in gathered.clean.values() for text in texts}
    trained |= {sentence.text for sentences in gathered.real.values() for sentence in sentences}
    rows = [row for rows in corpus.validation_sets(data).values() for row in rows]
    rows += corpus.load(data, "textproof/test") + corpus.annotated_rows(data, "test")
    held_out = {text for row in rows for text in row.values()}
    held_out |= {turn["text"] for turn in corpus.load(data, "support_chat/all") if turn["doc"] % 3}
    documents = corpus.held_out_sentences(data, "corpus_laws")
    assert documents
    assert len(trained) > 1000
    assert trained.isdisjoint([*held_out, *documents])
    assert corpus.LEFT_OUT not in typo_zh.MIX


def test_only_the_accurate_stages_sure_verdicts_are_distilled():
    def typo(kind, probability):
        span = {"start": 1, "end": 2, "text": "或", "suggestions": ["货" * (kind == "wrong")]}
        return [span | {"kind": kind, "probability": probability}]

    typos = [typo("wrong", 0.9), typo("wrong", 0.5), typo("wrong", 0.1), typo("redundant", 0.9)]
    verified = Predictions([f"发或{n}" for n in range(4)], [[]] * 4, typos)
    assert dict(distillation.corrections(verified)) == {"发或0": "发货0", "发或2": "发或2"}


def test_the_recipe_exports_a_model_with_a_chosen_threshold(data, small, tmp_path, monkeypatch):
    monkeypatch.setattr(distillation, "CHINESE_BERT", str(save_bert(tmp_path / "bert")))
    typo_zh.build(data, tmp_path / "models", tmp_path / "work")
    assert "今天的甜气很好。" in torch.load(tmp_path / "work/distilled.pt")[0]
    with Wenliu(model_repo=tmp_path / "models") as wenliu:
        assert 0 < wenliu.models[0].manifest.threshold < 1
        assert wenliu.analyze("我们以经完成作业。")[0]["typo"]["model"] == "typo_zh"
    exported, alphabet, _ = exports.read_detector(tmp_path / "models")
    assert set("".join(WORDS)) <= set(alphabet.characters)
    assert exported.words.words.slots.any()


def test_evaluation_reports_every_set_and_draws_the_curve(data, tmp_path, capsys):
    evaluate(data=data, plots=tmp_path / "new", limit=10)
    printed = capsys.readouterr().out
    assert all(
        name in printed for name in (*BENCHMARKS, *ANNOTATED, *corpus.EDITED, "mucgec", "swapped")
    )
    assert (tmp_path / "new/typo.png").read_bytes().startswith(b"\x89PNG")


def test_the_advised_threshold_keeps_the_users_false_alarm_rate(tmp_path, capsys):
    texts = [
        "衣见钟晴旗舰店的围巾到了",
        "咳不容缓牌止咳糖浆",
        "默默无蚊电蚊香很好用",
        "今天天气很好",
    ]
    (tmp_path / "clean.txt").write_text("\n".join(texts), "utf-8")
    evaluate(clean=tmp_path / "clean.txt", false_alarm_rate=0.25)
    advised = float(re.search(r"--typo-threshold ([\d.]+)", capsys.readouterr().out)[1])
    with Wenliu(models=ModelSettings(task=["typo"], typo_threshold=advised)) as wenliu:
        assert sum(result["typo"]["has_error"] for result in wenliu.analyze(texts)) == 1


@pytest.mark.parametrize(
    ("header", "columns"),
    [("文本,修改后", {}), ("typed,meant", {"text_field": "typed", "label_field": "meant"})],
)
def test_a_users_own_pairs_are_scored(tmp_path, capsys, header, columns):
    (tmp_path / "pairs.csv").write_text(
        f"{header}\n请尽快发或,请尽快发货\n天气很好,天气很好", "utf-8"
    )
    evaluate(file=tmp_path / "pairs.csv", **columns)
    assert re.search(r"pairs.csv +\| 2 +\| 1.000 +\| 0.0%", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "holds no rows"), ('{"text": "好"}', "line 1: The corrected text is missing")],
)
def test_an_unusable_file_names_the_cause(tmp_path, content, cause):
    (tmp_path / "pairs.jsonl").write_text(content, "utf-8")
    with pytest.raises(WenliuError, match=cause):
        evaluate(file=tmp_path / "pairs.jsonl")
