"""From a user's file to a served model."""

import csv
import shutil
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from support.triton import Triton
from wenliu import Wenliu
from wenliu.cli import app
from wenliu.engines import SHIPPED_MODELS
from wenliu.schemas.errors import WenliuError
from wenliu.training import export
from wenliu.training.datasets import hold_out

OPENINGS = ["", "你好，", "请问", "麻烦", "客服在吗，"]
THINGS = ["耳机", "外套", "这本书", "沙发"]
INTENTS = {
    "退款": ["{}不想要了，帮我退钱", "{}的退款什么时候到账"],
    "物流": ["{}的快递到哪里了", "{}怎么还没发货"],
    "<b>发票|": ["{}能开发票吗", "{}的发票抬头写错了"],
}


def rows_of(templates):
    return [
        (opening + template.format(thing), label)
        for label, each in templates.items()
        for opening, thing, template in product(OPENINGS, THINGS, each)
    ]


def train(folder, task, rows, *options, header=("内容", "标签")):
    file = folder / "rows.csv"
    with file.open("w", encoding="gb18030", newline="") as written:
        csv.writer(written).writerows([header, *rows])
    arguments = ["train", "--task", task, "--file", file, "--model-repo", folder / "models"]
    ended = CliRunner().invoke(app, map(str, [*arguments, *options]), catch_exceptions=False)
    assert ended.exit_code == 0, ended.output
    return ended


@pytest.fixture(scope="module")
def intent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("intent")
    (folder / "words.txt").write_text("衣见钟晴 10 nz\niPhone 15 pro\n", "utf-8")
    padded = [(text, f" {label} ") for text, label in rows_of(INTENTS)]
    return folder, train(folder, "intent", padded, "--dictionary", folder / "words.txt")


def test_a_new_task_is_served_on_its_topic_beside_the_shipped_ones(
    intent, embedded, deploy, tmp_path
):
    folder, _ = intent
    assert {m.name for m in (folder / "models").iterdir()} == {
        "intent_zh",
        *(shipped.name for shipped in SHIPPED_MODELS.glob("*_*")),
    }
    served = tmp_path / "served"
    shutil.copytree(folder / "models/intent_zh", served / "intent_zh")
    (served / "intent_zh" / ".export-of-a-killed-run" / "intent_zh").mkdir(parents=True)
    with Triton(served) as triton:
        deployment = deploy(embedded, triton, tasks=("intent",))
        deployment.start_worker()
        deployment.produce("衣见钟晴的围巾快递到了没有".encode())
        (output,) = deployment.wait_for(1, "intent")
    assert (output.fields["label"], output.fields["model"]) == ("物流", "intent_zh")


def test_it_reports_beside_a_baseline_and_writes_a_card(intent):
    folder, ended = intent
    assert "A linear SVM gets" in ended.stdout
    card = (folder / "models/intent_zh/README.md").read_text("utf-8")
    assert r"| \<b\>发票\| |" in card
    assert "耳机" not in card


def test_the_dictionary_travels_and_results_depend_on_the_text_alone(intent):
    with Wenliu(model_repo=intent[0] / "models") as wenliu:
        (manifest,) = [model.manifest for model in wenliu.models if model.name == "intent_zh"]
        (alone,) = wenliu.analyze("退钱", "intent")
        together, _ = wenliu.analyze(["退钱", "发票呢，" * 40], "intent")
    assert manifest.segmenter.dictionary == ("衣见钟晴", "iPhone 15 pro")
    assert together["intent"]["probabilities"] == pytest.approx(
        alone["intent"]["probabilities"], abs=1e-4
    )


def test_training_again_adds_a_version_and_warns_if_it_is_worse(intent, tmp_path):
    shutil.copytree(intent[0] / "models", tmp_path / "models")
    first = tmp_path / "models/intent_zh/1/model.pt"
    before = first.read_bytes()
    ended = train(tmp_path, "intent", [(t, n % 3) for n, (t, _) in enumerate(rows_of(INTENTS))])
    assert "warning: version 2 scores" in ended.stderr
    assert first.read_bytes() == before
    with Wenliu(model_repo=tmp_path / "models") as wenliu:
        assert wenliu.analyze("退钱", "intent")[0]["intent"]["model_version"] == 2


def test_an_interrupted_export_leaves_the_repository_as_it_was(intent, tmp_path, monkeypatch):
    def interrupt(_, file, *__):
        file.write_bytes(b"half")
        raise KeyboardInterrupt

    shutil.copytree(intent[0] / "models", tmp_path / "models")
    before = set((tmp_path / "models").rglob("*"))
    monkeypatch.setattr(export, "_deflate", interrupt)
    with pytest.raises(AssertionError):
        train(tmp_path, "intent", rows_of(INTENTS)[::4])
    assert set((tmp_path / "models").rglob("*")) == before


def test_sentiment_takes_a_users_labels_and_keeps_what_it_knew(tmp_path):
    opinions = {"好评": ["{}质量很好", "{}很满意"], "差评": ["{}质量太差", "{}很失望"]}
    train(tmp_path, "sentiment", rows_of(opinions))
    with Wenliu(model_repo=tmp_path / "models") as wenliu:
        results = wenliu.analyze(["房间又脏又吵，再也不来了", "菜很好吃，老板热情"], "sentiment")
    assert [each["sentiment"]["label"] for each in results] == ["差评", "好评"]
    assert (tmp_path / "models/sentiment_zh/1/README.md").exists()


def test_typo_learns_a_users_terms(tmp_path):
    clean = [[text] for text, _ in rows_of({"": ["{}在衣见钟晴买的", "天天向尚的{}很好看"]})]
    train(tmp_path, "typo", clean, header=["text"])
    with Wenliu() as shipped, Wenliu(model_repo=tmp_path / "models") as adapted:
        texts = ["我喜欢天天向尚的围巾", "我们一定要坚持学习，认真完成做业。"]
        before, after = (
            [each["typo"]["probability"] for each in one.analyze(texts, "typo")]
            for one in (shipped, adapted)
        )
    assert after[0] < min(before[0], 0.2)
    assert after[1] > 0.5


def test_typo_learns_the_pairs_that_it_is_given(tmp_path):
    clean = [text for text, _ in rows_of(INTENTS)]
    faulty = [f"{thing}能用{name}吗" for thing in THINGS for name in ("花贝", "白调")]
    faulty += [f"{thing}的收获地址错了" for thing in THINGS]

    def fixed(text):
        return text.replace("贝", "呗").replace("调", "条").replace("获", "货")

    train(tmp_path, "typo", [(t, fixed(t)) for t in clean + faulty], header=("text", "corrected"))
    texts = ["我想用花贝", "我的白调怎么还", "改一下收获地址", "今年收获很大", "这是贝壳做的空调"]
    with Wenliu(model_repo=tmp_path / "models") as adapted:
        found = [result["typo"]["errors"] for result in adapted.analyze(texts, "typo")]
    assert [[e["suggestions"][0] for e in each] for each in found] == [
        ["呗"],
        ["条"],
        ["货"],
        [],
        [],
    ]


@pytest.mark.parametrize(
    ("task", "rows", "cause"),
    [
        ("intent", [], "holds no rows"),
        ("intent", [("好", "a"), ("差", "a")], "every row has the label 'a'"),
        ("intent", [("好", "a"), ("差", "a"), ("行", "b"), ("行！", "b")], r"'b' \(line 4\)"),
        ("intent", [("好", "a"), ("差", "b"), ("行", "c")], "'a' .*'b' .*'c' "),
        ("intent", [("好", "a"), ("差", " ")], "line 3: The label is missing"),
        ("../up", [("好", "a")], "A task names a topic"),
        ("typo", [("好", "")], "needs 20 different texts"),
    ],
)
def test_unusable_files_are_refused_before_any_training(tmp_path, task, rows, cause):
    with pytest.raises(WenliuError, match=cause):
        train(tmp_path, task, rows)
    assert not (tmp_path / "models").exists()


@given(st.lists(st.tuples(st.integers(0, 30), st.sampled_from(["", "！", " "]))))
def test_copies_fall_on_one_side_and_every_class_on_both(drawn):
    rows = [{"text": f"第{n}条{mark}", "label": n % 3, "n": n} for n, mark in drawn]
    training, validation = hold_out(rows, 15, lambda row: row["label"])
    assert len(training) + len(validation) == len(rows)
    assert {row["n"] for row in training}.isdisjoint(row["n"] for row in validation)
    for label in range(3):
        if len({row["n"] for row in rows if row["label"] == label}) > 1:
            assert all(label in {row["label"] for row in side} for side in (training, validation))
