"""The typo models' text: clean sentences, real errors, and what is held out of both."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from wenliu.tasks.typo.differences import differences
from wenliu.tasks.typo.windows import sentences
from wenliu.text import normalise
from wenliu.training import annotations
from wenliu.training.datasets import Row, fingerprint, fingerprints, load, reserved_for_testing
from wenliu.training.typo.injection import Kind, Mark, Marked
from wenliu.training.typo.misspellings import without_chat_errors, without_misspellings

EDITED = (
    "corpus_gov_reports",
    "corpus_laws",
    "corpus_peoples_daily_1998",
    "corpus_wikipedia",
    "corpus_xinwen_lianbo",
)
PROOFREAD = (*(f"{name}/all" for name in EDITED), "corpus_sogou_news/all")
CUSTOMERS = ("corpus_jddc/all", "support_chat/all", "cic/train", "eprstmt/unlabelled")
INFORMAL = (
    *CUSTOMERS,
    "online_shopping_10_cats/all",
    "cosmetics_aspects/all",
    "corpus_kdconv/all",
    "weibo2018/train",
    "ewect/train",
    "ewect/virus_train",
)
QUESTIONS = ("hit_questions/train", "questions_unlabelled/cmrc2018", "qspell/all")
CLEAN = (*PROOFREAD, *INFORMAL, *QUESTIONS)
# No model that the ranker weighs has seen this source, as it will not have seen a user's text.
LEFT_OUT = "corpus_peoples_daily_1998/all"
# Sets of real errors, and one in how many of their blocks is for validation.
PAIRS = {
    "learners": (("sighan13/train", "sighan14/train", "sighan15/train"), 10),
    "natives": (("cscd_ns/dev",), 4),
    "queries": (("qspell/all",), 20),
}
CONFUSION_SETS = ("sighan13_simplified", "pycorrector", "wang2018")
# Rows are dealt out in blocks, as neighbours are often passages of one essay.
BLOCK = 25


def is_test_document(row: Row, number: int) -> bool:
    """One document in 40 is kept out of training and counting, to measure false alarms."""
    return zlib.crc32(str(row.get("doc", number // BLOCK)).encode()) % 40 == 0


def held_out_sentences(data: Path, corpus: str) -> list[str]:
    """The sentences, as written, of a corpus's test documents."""
    rows = load(data, f"{corpus}/all")
    text = normalise([row["text"] for n, row in enumerate(rows) if is_test_document(row, n)])
    spans = sentences(text)
    firsts, lasts = text.offsets[spans.starts], text.offsets[spans.starts + spans.lengths - 1]
    found = zip(spans.owners, firsts, lasts + 1, strict=True)
    return list(dict.fromkeys(text.originals[owner][start:end] for owner, start, end in found))


def annotated_rows(data: Path, split: annotations.Split, *sources: str) -> list[Row]:
    """Model-labelled chats and reviews, of these sources or of all."""
    return [
        {"text": row.text, "corrected": row.corrected}
        for source in sources or annotations.SOURCES
        for row in annotations.load_annotated(data, source, split)
    ]


def validation_sets(data: Path) -> dict[str, list[Row]]:
    """Real errors that no model trains on or counts."""
    sets = {
        writers: [
            row
            for split in splits
            for number, row in enumerate(load(data, split))
            if number // BLOCK % every == 3
            and reserved_for_testing(data).isdisjoint(fingerprints([row]))
        ]
        for writers, (splits, every) in PAIRS.items()
    }
    # Nearly all of the learners' rows have errors, so their corrections stand in for clean ones.
    sets["learners"] += [{"text": row["corrected"]} for row in sets["learners"]]
    sets["chat"] = annotated_rows(data, "dev", "support_chat")
    sets["reviews"] = annotated_rows(data, "dev", "eprstmt")
    return sets


@cache
def reserved(data: Path) -> frozenset[str]:
    """The fingerprints of all that training must not see."""
    rows = [row for rows in validation_sets(data).values() for row in rows]
    rows += load(data, "mucgec/dev") + annotated_rows(data, "test")
    turns = load(data, "support_chat/all")
    rows += [turn for turn in turns if annotations.conversation_split(turn) != "train"]
    rows += [{"text": text} for corpus in EDITED for text in held_out_sentences(data, corpus)]
    return reserved_for_testing(data) | fingerprints(rows)


def training_pairs(data: Path) -> dict[str, list[Row]]:
    """Rows of `text` and `corrected`, under the name of their writers."""
    sets = {
        writers: [row for split in splits for row in load(data, split)]
        for writers, (splits, _) in PAIRS.items()
    }
    sets["customers"] = annotated_rows(data, "train") + annotations.load_proofread(data)
    sets["written"] = annotations.load_written_typos()
    return {
        writers: [row for row in rows if reserved(data).isdisjoint(fingerprints([row]))]
        for writers, rows in sets.items()
    }


def clean_sentences(data: Path, split: str, barred: frozenset[str]) -> list[str]:
    """A split's distinct sentences, normalised."""
    rows = [row for n, row in enumerate(load(data, split)) if not is_test_document(row, n)]
    # Laws repeat one another, and would crowd the rest out of the tables.
    texts = [row.get("corrected") or row["text"] for row in rows[:: 2 if "laws" in split else 1]]
    found = sentences_of([text for text in texts if fingerprint(text) not in barred])
    distinct = dict.fromkeys(sentence for *_, sentence in found)
    kept = without_misspellings([each for each in distinct if fingerprint(each) not in barred])
    return without_chat_errors(kept) if split in INFORMAL else kept


def marked_sentences(rows: Sequence[Row]) -> list[Marked]:
    """The sentences of `text`, marked where `corrected` differs.

    A sentence is left out if it needs a longer rewrite than the four kinds of error.
    """
    typed = normalise([row["text"] for row in rows]).strings()
    meant = normalise([row.get("corrected") or row["text"] for row in rows]).strings()
    found = []
    for owner, start, sentence in sentences_of(typed):
        text, corrected = typed[owner], meant[owner]
        edits = differences(text, corrected, aligned=len(text) == len(corrected))
        edits = [edit for edit in edits if start <= edit.start < start + len(sentence)]
        if all(edit.is_single for edit in edits):
            marks = (
                Mark(e.start - start, Kind[e.kind.upper()], e.replacement * (e.kind != "swapped"))
                for e in edits
            )
            found.append(Marked(sentence, tuple(marks)))
    return found


def similar_characters(data: Path) -> dict[str, list[tuple[str, str]]]:
    """The published confusion sets, as pairs under the name of their relation."""
    pairs: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for name in CONFUSION_SETS:
        for row in load(data, f"confusion/{name}"):
            pairs[f"{name} {row['kind']}"] += [(row["char"], other) for other in row["similar"]]
    return pairs


def sentences_of(texts: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """Normalised sentences, each after the index of its text and its place there."""
    text = normalise(texts)
    spans, joined = sentences(text), text.joined()
    places = spans.starts - text.starts[spans.owners]
    columns = (column.tolist() for column in (spans.owners, places, spans.starts, spans.lengths))
    for owner, place, start, length in zip(*columns, strict=True):
        yield owner, place, joined[start : start + length]
