"""From a user's file to a served model."""

import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.tickets import INTENTS, THINGS, rows_of, run, save, train
from support.triton import Triton
from wenliu import Wenliu
from wenliu.engines import SHIPPED_MODELS
from wenliu.schemas.errors import WenliuError
from wenliu.training import export
from wenliu.training.custom.examples import prepare
from wenliu.training.datasets import hold_out


@pytest.fixture(scope="module")
def intent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("intent")
    (folder / "words.txt").write_text("衣见钟晴 10 nz\niPhone 15 pro\n", "utf-8")
    padded = [(text, f" {label} ") for text, label in rows_of(INTENTS)]
    rows = [*padded, ("冰箱的快递到哪里了", "退款")]
    return folder, train(folder, "intent", rows, "--abstain", "--dictionary", folder / "words.txt")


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


def test_the_manifest_and_card_record_the_answers_on_validation(intent):
    with Wenliu(model_repo=intent[0] / "models") as wenliu:
        (recorded,) = [m.manifest.validation for m in wenliu.models if m.name == "intent_zh"]
    assert recorded.shares.keys() == INTENTS.keys()
    assert sum(recorded.shares.values()) == pytest.approx(1, abs=1e-3)
    card = (intent[0] / "models/intent_zh/README.md").read_text("utf-8")
    assert f"{recorded.confidence:.1%}" in card
    assert f"| 退款 | {recorded.shares['退款']:.1%} |" in card


def test_the_wrong_label_is_doubted_and_no_other(intent):
    listed = re.findall(r"^  line .*", intent[1].stdout, re.MULTILINE)
    assert listed == ["  line 122: 退款, perhaps 物流: 冰箱的快递到哪里了"]


def test_a_worse_version_is_exported_only_by_force_and_can_be_deleted(intent, tmp_path):
    shutil.copytree(intent[0] / "models", tmp_path / "models")
    folder = tmp_path / "models/intent_zh"
    before = {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    shuffled = [(text, [*INTENTS][n % 3]) for n, (text, _) in enumerate(rows_of(INTENTS)[::7])]
    with pytest.raises(WenliuError, match=r"not exported.*--force"):
        train(tmp_path, "intent", shuffled)
    assert {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()} == before

    assert "the new version is worse" in train(tmp_path, "intent", shuffled, "--force").stderr
    assert (folder / "1/model.pt").read_bytes() == before[folder / "1/model.pt"]
    with Wenliu(model_repo=tmp_path / "models") as wenliu:
        assert wenliu.analyze("退钱", "intent")[0]["intent"]["model_version"] == 2

    assert "version 2" in (folder / "2/README.md").read_text("utf-8")
    shutil.rmtree(folder / "2")
    cards = "".join(card.read_text("utf-8") for card in folder.rglob("README.md"))
    assert re.findall(r"version \d", cards) == ["version 1"]


def test_a_task_named_aspect_is_never_mixed_with_the_shipped_model(intent, tmp_path):
    with pytest.raises(WenliuError, match="own aspect model"):
        train(intent[0], "aspect", rows_of(INTENTS))
    train(tmp_path, "aspect", rows_of(INTENTS)[::3])
    with Wenliu(model_repo=tmp_path / "models") as wenliu:
        result = wenliu.analyze("我想开一张发票", "aspect")[0]["aspect"]
    assert (result["model_version"], result["label"] in INTENTS) == (1, True)


def test_a_text_that_fits_no_label_is_skipped_as_unsure(intent):
    texts = ["今天股票跌了", "明天会下雨吗", "围巾的快递到哪了", "我想开一张发票"]
    with Wenliu(model_repo=intent[0] / "models") as wenliu:
        results = [each["intent"] for each in wenliu.analyze(texts, "intent")]
    assert [each.get("skipped") for each in results] == ["unsure", "unsure", None, None]
    assert [each["label"] for each in results] == [None, None, "物流", "<b>发票|"]


def test_evaluate_scores_a_skip_and_leaves_out_unlabelled_rows(intent, tmp_path):
    models = intent[0] / "models"
    file = save(tmp_path, [("今天股票跌了", "unsure"), ("沙发怎么还没发货", "物流"), ("在吗", "")])
    ended = run("evaluate", "--task", "intent", "--file", file, "--model-repo", models)
    assert "2 texts\n  accuracy: 100.0%\n  skipped: 50.0%" in ended.stdout
    assert "Rows left out as unlabelled: 1." in ended.stderr


def test_an_interrupted_export_leaves_the_repository_as_it_was(intent, tmp_path, monkeypatch):
    def interrupt(_, file, *__):
        file.write_bytes(b"half")
        raise KeyboardInterrupt

    shutil.copytree(intent[0] / "models", tmp_path / "models")
    before = set((tmp_path / "models").rglob("*"))
    monkeypatch.setattr(export, "_deflate", interrupt)
    with pytest.raises(AssertionError):
        train(tmp_path, "intent", rows_of(INTENTS)[::7], "--force")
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

    # The first version has learnt all these rows, and is judged by its answers before it had.
    again = train(tmp_path, "typo", clean, header=["text"])
    assert re.search(r"It scores (\S+) and version 2 scores \1, on the same", again.stdout)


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
        ("intent", [("好", "a"), ("差", "b"), ("行", "")], "only one text .*'a' .*'b' "),
        ("intent", [("好", "a"), (" ", "b")], "line 3: The text is missing"),
        ("intent", [("好", ""), ("差", " ")], "no row has a label"),
        ("intent", [("好", "质量"), ("差", "质量,退款")], "line 3: '质量,退款' .* --multi-label"),
        ("intent", [("好", "质量，物流"), ("差", "退款、质量")], "line 2: .* --multi-label"),
        ("../up", [("好", "a")], "A task names a topic"),
        ("typo", [("好", "")], "needs 20 different texts"),
    ],
)
def test_unusable_files_are_refused_before_any_training(tmp_path, task, rows, cause):
    with pytest.raises(WenliuError, match=cause):
        train(tmp_path, task, rows)
    assert not (tmp_path / "models").exists()


def test_a_repository_that_cannot_be_written_is_found_before_the_file_is_read(tmp_path):
    (tmp_path / "file").touch()
    places = "--file", tmp_path / "absent.csv", "--model-repo", tmp_path / "file/models"
    with pytest.raises(WenliuError, match=r"Cannot write to .*file: Not a directory"):
        run("train", "--task", "intent", *places)


def test_a_comma_may_be_part_of_a_labels_name(tmp_path, capsys):
    labels = ["有质保吗，多久", "退款"] * 2
    rows = [{"text": f"第{n}条", "label": label, "line": n} for n, label in enumerate(labels)]
    assert prepare(tmp_path, rows, None, multi_label=False).classes == ("有质保吗，多久", "退款")
    assert "read as one label: '有质保吗，多久'" in capsys.readouterr().err


@given(st.lists(st.tuples(st.integers(0, 30), st.sampled_from(["", "！", " "]))))
def test_copies_fall_on_one_side_and_every_class_on_both(drawn):
    rows = [{"text": f"第{n}条{mark}", "label": n % 3, "n": n} for n, mark in drawn]
    training, validation = hold_out(rows, 15, lambda row: row["label"])
    assert len(training) + len(validation) == len(rows)
    assert {row["n"] for row in training}.isdisjoint(row["n"] for row in validation)
    for label in range(3):
        if len({row["n"] for row in rows if row["label"] == label}) > 1:
            assert all(label in {row["label"] for row in side} for side in (training, validation))
