"""What the Chinese and English question recipes share: from their material to an export."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from wenliu.arrays import Array
from wenliu.schemas.manifest import ClassifierManifest, Gate, Probe, Segmenter
from wenliu.schemas.messages import Language
from wenliu.training.classifiers import teachers
from wenliu.training.classifiers.augmentation import variants
from wenliu.training.classifiers.encoding import Lexicon, commonest, encode
from wenliu.training.classifiers.fitting import Exam, finish, publish, teach
from wenliu.training.classifiers.lessons import Lesson, hold_out, labelled, opening, texts_of
from wenliu.training.classifiers.patterns import Patterns, everyday
from wenliu.training.classifiers.sentences import some
from wenliu.training.classifiers.served import Scorer
from wenliu.training.classifiers.vectors import Table, WordVectors
from wenliu.training.datasets import Row, load, load_for_training
from wenliu.training.loop import Schedule
from wenliu.training.networks.question import QuestionSettings

NETWORK = QuestionSettings(word_width=64, tag_width=16, hidden=64, pooling="max", dropout=0.15)
SCHEDULE = Schedule(epochs=12, learning_rate=5e-3, weight_decay=0.02)
MAY_SKIP = 0.02


@dataclass(frozen=True)
class QuestionCourse:
    lang: Language
    segmenter: Segmenter
    probe: Probe
    benchmark: str
    teacher: teachers.FineTuning
    features: Callable[[Lexicon], tuple[Tensor, Tensor | None]]  # of its words and of its pieces
    function_words: frozenset[str]
    variants: int
    unlabelled: Sequence[str]  # real questions, for the teacher
    yes_or_no: Sequence[Row]  # real questions of a kind that the teacher hardly knows
    statements: Sequence[str]
    patterns: Patterns
    dressings: Sequence[str]  # patterns that make a message of {question} and {statement}
    question_marks: str
    full_stops: str


def build_question_model(course: QuestionCourse, data: Path, repository: Path, work: Path) -> None:
    parents = {row["fine_label"]: row["label"] for row in load(data, f"{course.benchmark}/train")}
    classes = sorted(parents)
    manifest = ClassifierManifest(
        task="question",
        lang=course.lang,
        segmenter=course.segmenter,
        window=128,
        probe=course.probe,
        labels=tuple(parents[fine] for fine in classes),
        fine_labels=tuple(classes),
        gate=Gate(reason="not_a_question", threshold=0.5),
    )
    rows = load_for_training(data, f"{course.benchmark}/train")
    gold, validation = (
        labelled([{**row, "text": _bare(row["text"])} for row in side], classes, "fine_label")
        for side in hold_out(rows, 10)
    )
    unlabelled = [_bare(text) for text in course.unlabelled]
    checks = everyday(course.lang)
    exam = {
        course.benchmark: validation,
        "other questions": Lesson(unlabelled[::10]),
        "statements": Lesson(course.statements[::20], applies=False),
        "everyday statements": Lesson(
            [row["text"] for row in checks if row["question"] == "-"], applies=False
        ),
    }

    patterns = course.patterns
    written = labelled(patterns.sentences("questions", 150), classes)
    heads = labelled(patterns.head_noun_questions(30), classes, visits=0.4)
    remarks = texts_of(patterns.sentences("statements", 300))
    seen = [*gold.texts] * 10 + [*unlabelled, *written.texts, *heads.texts] * 2
    lexicon = commonest(
        encode([*seen, *remarks, *course.statements], course.segmenter), 30_000, 6000
    )
    word_features, piece_features = course.features(lexicon)

    real = commonest(
        encode([*gold.texts, *unlabelled, *course.statements], course.segmenter), 20_000, 6000
    )
    made = variants(
        [*gold.texts, *gold.texts, *(text for n, text in enumerate(unlabelled) if n % 10)],
        course.segmenter,
        real.words,
        course.features(real)[0],
        course.function_words,
        course.variants,
    )
    teacher = teachers.remembered(
        lambda: teachers.fine_tuned(
            course.teacher, gold.texts, gold.labels.tolist(), len(classes), work / "teacher.pt"
        ),
        work / "teacher_logits.pt",
    )
    questions = [
        replace(gold, visits=2),
        Lesson(unlabelled, _softened(teacher(unlabelled))),
        Lesson(made, _softened(teacher(made)), applies=None),
        labelled([{**r, "text": _bare(r["text"])} for r in course.yes_or_no], classes, visits=0.4),
        replace(written, visits=0.6),
        heads,
    ]
    asked = frozenset(
        map(opening, [*texts_of(checks), *(t for e in exam.values() for t in e.texts)])
    )
    asked |= {opening(row["text"]) for row in load(data, f"{course.benchmark}/test")}
    questions = [lesson.without(asked) for lesson in questions]
    statements = [
        Lesson(course.statements, applies=False, visits=12_000 / len(course.statements)),
        Lesson(remarks, applies=False, visits=0.4),
    ]
    real_gold, real_others, _, _, everyday_ones, _ = questions
    asides = [
        text.rstrip("。.") for one in statements for text in some(one.without(asked).texts, 12_000)
    ]
    lessons = [
        *(_punctuated(lesson, course.question_marks, patterns) for lesson in questions),
        *(
            _dressed(lesson, asides, course)
            for lesson in (real_gold, real_others, *[everyday_ones] * 2)
        ),
        *(_punctuated(one.without(asked), course.full_stops, patterns) for one in statements),
    ]

    torch.manual_seed(0)
    width = NETWORK.word_width
    pieces = Table(piece_features, len(lexicon.pieces), width)
    vectors = WordVectors(lexicon, Table(word_features, 6000, width), pieces, hidden=0.05)
    scorer = Scorer(vectors, NETWORK.network(len(classes) + 1))
    examined = Exam.of(manifest, exam)
    teach(scorer, lessons, examined, SCHEDULE, batch_words=1024, checkpoint=work / "student.pt")
    publish(finish(scorer, examined, may_skip=MAY_SKIP), examined, repository)


def _bare(text: str) -> str:
    return text.rstrip(" ?？")


def _softened(logits: Tensor) -> Array:
    return (logits / 1.2).softmax(1).numpy()


def _punctuated(lesson: Lesson, endings: str, patterns: Patterns) -> Lesson:
    """Endings are drawn afresh, so that they cannot be what tells a question from a statement."""
    texts = [re.sub(r"[ .。]+$", "", text) + patterns.expand(endings) for text in lesson.texts]
    return replace(lesson, texts=texts)


def _dressed(lesson: Lesson, remarks: Sequence[str], course: QuestionCourse) -> Lesson:
    patterns, choice = course.patterns, course.patterns.random.choice
    texts = [
        patterns.expand(choice(course.dressings), question=text, statement=choice(remarks))
        for text in lesson.texts
    ]
    dressed = replace(lesson, texts=[patterns.as_typed(text) for text in texts], visits=0.25)
    return _punctuated(dressed, course.question_marks, patterns)
