"""The typo model's text: clean sentences and real errors, each in a fold, and what is held out."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from random import Random

from wenliu.tasks.typo.windows import sentences
from wenliu.text import normalise
from wenliu.training.datasets import Row, fingerprint, fingerprints, load, reserved_for_testing
from wenliu.training.typo.injection import Marked, mark_pair

FOLDS = 12
EDITED = (
    "corpus_gov_reports",
    "corpus_laws",
    "corpus_peoples_daily_1998",
    "corpus_wikipedia",
    "corpus_xinwen_lianbo",
)
INFORMAL = ("corpus_kdconv/all", "online_shopping_10_cats/all", "weibo2018/train")
QUESTIONS = ("hit_questions/train", "questions_unlabelled/cmrc2018", "questions_unlabelled/xquad")
CLEAN = (*(f"{name}/all" for name in (*EDITED, "corpus_sogou_news")), *INFORMAL, *QUESTIONS)
LEFT_OUT = "corpus_peoples_daily_1998/all"
LEARNERS = ("sighan13/train", "sighan14/train", "sighan15/train")
NATIVES = ("cscd_ns/dev",)
CONFUSION_SETS = ("sighan13_simplified", "pycorrector", "wang2018")
# Rows are dealt out in blocks, as neighbours are often passages of one essay.
BLOCK = 25


@dataclass(frozen=True)
class Source:
    """Sentences, and the fold of each."""

    sentences: list[Marked]
    folds: list[int]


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


def is_validation_row(split: str, number: int) -> bool:
    return number // BLOCK % (4 if split in NATIVES else 10) == 3


def validation_rows(data: Path, splits: Sequence[str]) -> list[Row]:
    """Real errors that the fast stage neither trains on nor counts."""
    rows = (r for s in splits for n, r in enumerate(load(data, s)) if is_validation_row(s, n))
    return [row for row in rows if reserved_for_testing(data).isdisjoint(fingerprints([row]))]


def validation_sets(data: Path, left_out: int) -> tuple[list[Row], list[Row], list[Row]]:
    """Rows by learners, rows by natives, and this many clean sentences of `LEFT_OUT`."""
    learners = validation_rows(data, LEARNERS)
    # Nearly all of the learners' rows have errors, so their corrections stand in for clean ones.
    learners += [{"text": row["corrected"]} for row in learners]
    strange = clean_source(data, LEFT_OUT, frozenset()).sentences
    clean = [
        {"text": sentence.text}
        for sentence in Random(0).sample(strange, min(left_out, len(strange)))
    ]
    return learners, validation_rows(data, NATIVES), clean


def reserved(data: Path) -> frozenset[str]:
    """The fingerprints of all that training must not see."""
    held_out = validation_rows(data, LEARNERS + NATIVES) + load(data, "mucgec/dev")
    held_out += [{"text": text} for corpus in EDITED for text in held_out_sentences(data, corpus)]
    return reserved_for_testing(data) | fingerprints(held_out)


def clean_source(data: Path, split: str, barred: frozenset[str]) -> Source:
    """A split's distinct sentences. A fold takes a whole topic, or else the whole split.

    So every training sentence is as far from its table as a user's text will be from the full one.
    """
    rows = [
        row
        for number, row in enumerate(load(data, split))
        if not is_test_document(row, number) and fingerprint(row["text"]) not in barred
    ]
    topics = [row.get("topic") or row.get("category") or "" for row in rows]
    folds = {topic: (CLEAN.index(split) + n) % FOLDS for n, topic in enumerate(sorted(set(topics)))}
    found = {
        sentence: folds[topics[owner]]
        for owner, _, sentence in sentences_of([row["text"] for row in rows])
        if fingerprint(sentence) not in barred
    }
    return Source(list(map(Marked, found)), list(found.values()))


def corrected_source(rows: Sequence[Row]) -> Source:
    """The sentences of `text`, marked where `corrected` differs."""
    typed, meant = (
        normalise([row[key] for row in rows]).strings() for key in ("text", "corrected")
    )
    found, folds = [], []
    for owner, start, sentence in sentences_of(typed):
        if len(typed[owner]) == len(meant[owner]):
            found.append(mark_pair(sentence, meant[owner][start : start + len(sentence)]))
            folds.append(owner // BLOCK % FOLDS)
    return Source(found, folds)


def training_rows(data: Path, splits: Sequence[str], barred: frozenset[str]) -> list[Row]:
    rows = (row for split in splits for row in load(data, split))
    return [row for row in rows if barred.isdisjoint(fingerprints([row]))]


def corrections(source: Source) -> Source:
    """The same sentences, as they were meant."""
    fixed = []
    for text, marks in source.sentences:
        characters = list(text)
        for mark in marks:
            characters[mark.place] = mark.intended
        fixed.append(Marked("".join(characters)))
    return Source(fixed, source.folds)


def similar_characters(data: Path) -> dict[str, list[tuple[str, str]]]:
    """The published confusion sets, as pairs under the name of their relation."""
    pairs: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for name in CONFUSION_SETS:
        for row in load(data, f"confusion/{name}"):
            pairs[f"{name} {row['kind']}"] += [(row["char"], other) for other in row["similar"]]
    return pairs


def dictionary_words() -> dict[str, int]:
    """jieba's words, and their counts in its own corpus."""
    lines = files("jieba").joinpath("dict.txt").read_text("utf-8").splitlines()
    words, counts, _ = zip(*map(str.split, lines), strict=True)
    return dict(zip(normalise(words).strings(), map(int, counts), strict=True))


def sentences_of(texts: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """Normalised sentences, each after the index of its text and its place there."""
    text = normalise(texts)
    spans, joined = sentences(text), text.joined()
    places = spans.starts - text.starts[spans.owners]
    columns = (column.tolist() for column in (spans.owners, places, spans.starts, spans.lengths))
    for owner, place, start, length in zip(*columns, strict=True):
        yield owner, place, joined[start : start + length]
