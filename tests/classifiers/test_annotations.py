"""Our own labels, and what keeps test texts out of training."""

from importlib.resources import files

import pytest

from support.datasets import write_split
from wenliu.tasks.aspect.task import SENTIMENTS
from wenliu.text import clauses
from wenliu.training import annotations
from wenliu.training.annotations import ASPECTS, SOURCES, load_annotated, load_written, text_hash
from wenliu.training.chinese.augmentation import Augmenter
from wenliu.training.chinese.teacher import OPINIONS


def test_labels_join_their_texts_by_hash_and_conversations_stay_whole(tmp_path, monkeypatch):
    label = {"sentiment": "negative", "question": "not_a_question", "split": "test"}
    label |= {"aspects": "0:4:delivery:negative", "typos": "2:3:货 4:4:了"}
    tables = {"support_chat": [{"hash": text_hash("没发或呢"), **label}]}
    monkeypatch.setattr(annotations, "_table", tables.get)
    monkeypatch.setattr(annotations, "_conversations", lambda: {"1": "test", "2": "train"})
    turns = [("没发或呢", 1), ("没发或呢", 1), ("没发或呢", 2), ("没有标签", 1)]
    rows = [{"text": text, "doc": doc, "role": "customer"} for text, doc in turns]
    write_split(tmp_path, "support_chat/all", rows)

    first, second = load_annotated(tmp_path, "support_chat", "test")
    assert first == second
    assert (first.corrected, first.aspects) == ("没发货呢了", ((0, 4, "delivery", "negative"),))


@pytest.mark.parametrize("source", SOURCES)
def test_labels_of_public_sets_hold_no_text(source):
    lines = (files(annotations) / f"{source}.tsv").read_text("utf-8").splitlines()
    assert all(line.rpartition("\t")[0].isascii() for line in lines)


def test_written_messages_have_known_labels_on_whole_clauses():
    for row in load_written():
        assert row.sentiment in OPINIONS
        for start, end, aspect, sentiment in row.aspects:
            assert (start, end) in clauses(row.text)
            assert aspect in ASPECTS
            assert sentiment in SENTIMENTS


def test_placeholders_are_filled_unless_that_changes_the_clauses():
    filled = Augmenter().filled("[姓名x]，等了[数字x]天#E-s[数字x]")
    assert "x" not in filled
    assert len(clauses(filled)) == 2
    assert Augmenter().filled("[数字x].[数字x]元") == "[数字x].[数字x]元"


def test_proofread_labels_find_their_texts_by_hash(tmp_path, monkeypatch):
    for source, splits in SOURCES.items():
        for split in splits:
            write_split(
                tmp_path, f"{source}/{split}", [{"text": t} for t in ("发或了了", "好", "嗯")]
            )
    typos = {"发或了了": "1:2:货 3:4:", "好": ""}
    table = [{"hash": text_hash(text), "typos": cell} for text, cell in typos.items()]
    monkeypatch.setattr(annotations, "_table", lambda _: table)
    assert annotations.load_proofread(tmp_path) == [
        {"text": "发或了了", "corrected": "发货了"},
        {"text": "好", "corrected": "好"},
    ]


def test_each_written_typo_changes_its_sentence_in_place():
    for row in annotations.load_written_typos():
        assert row["text"] != row["corrected"]
        assert len(row["text"]) == len(row["corrected"])
