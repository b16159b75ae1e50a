"""What the Chinese and English question recipes share: from their material to an export."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from wenliu.schemas.manifest import ClassifierManifest, Gate, Probe, Segmenter
from wenliu.schemas.messages import Language
from wenliu.training.classifiers import teachers
from wenliu.training.classifiers.augmentation import variants
from wenliu.training.classifiers.encoding import Lexicon, commonest, encode
from wenliu.training.classifiers.fitting import Exam, finish, publish, teach
from wenliu.training.classifiers.lessons import Lesson, hold_out, labelled, reserved, texts_of
from wenliu.training.classifiers.patterns import Patterns, everyday
from wenliu.training.classifiers.sentences import some
from wenliu.training.classifiers.served import Scorer
from wenliu.training.classifiers.vectors import Table, WordVectors
from wenliu.training.datasets import Row, load, load_for_training
from wenliu.training.loop import Schedule
from wenliu.training.networks.question import QuestionSettings

NETWORK = QuestionSettings(word_width=64, tag_width=16, hidden=64, pooling="max")
SCHEDULE = Schedule(epochs=12, learning_rate=5e-3, weight_decay=0.02)
MAY_SKIP = 0.02
PIECES = 6000
TEMPERATURE = 1.2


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
    dropout: float = 0.15
    perturbation: float = 0.0
    coarse_too: bool = False
    free_words: int = 6000  # the commonest, which get a vector of their own to learn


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
    validations = {
        course.benchmark: validation,
        "other questions": Lesson(unlabelled[::10]),
        "statements": Lesson(course.statements[::20], applies=False),
        "everyday statements": Lesson(
            [row["text"] for row in checks if row["question"] == "-"], applies=False
        ),
    }
    exam = Exam.of(manifest, validations)
    asked = reserved(validations.values(), checks + load(data, f"{course.benchmark}/test"))

    patterns = course.patterns
    written = labelled(patterns.sentences("questions", 150), classes, visits=0.6)
    heads = labelled(patterns.head_noun_questions(30), classes, visits=0.4)
    remarks = texts_of(patterns.sentences("statements", 300))
    others, made = _taught(course, gold, unlabelled, work)
    yes_or_no = [{**row, "text": _bare(row["text"])} for row in course.yes_or_no]
    lessons = _as_messages(
        course,
        questions=[
            lesson.without(asked)
            for lesson in (
                replace(gold, visits=2),
                others,
                made,
                labelled(yes_or_no, classes, visits=0.4),
                written,
                heads,
            )
        ],
        dressed=[lesson.without(asked) for lesson in (gold, others, written, written)],
        statements=[
            Lesson(course.statements, None, False, 12_000 / len(course.statements)).without(asked),
            Lesson(remarks, None, False, visits=0.4).without(asked),
        ],
    )

    # Questions are repeated, so that their words are the ones that get free vectors.
    seen = [*gold.texts] * 10 + [*unlabelled, *written.texts, *heads.texts] * 2
    scorer = _untaught(course, [*seen, *remarks, *course.statements], len(classes))
    teach(
        scorer,
        lessons,
        exam,
        SCHEDULE,
        batch_words=1024,
        perturbation=course.perturbation,
        coarse_too=course.coarse_too,
        checkpoint=work / "student.pt",
    )
    publish(finish(scorer, exam, may_skip=MAY_SKIP), exam, repository)


def _taught(
    course: QuestionCourse, gold: Lesson, unlabelled: list[str], work: Path
) -> tuple[Lesson, Lesson]:
    """The unlabelled questions, and variants of all questions, as the teacher labels them."""
    assert gold.targets is not None
    plan, labels, classes = course.teacher, gold.labels.tolist(), gold.targets.shape[1]
    teacher = teachers.remembered(
        lambda: teachers.fine_tuned(plan, gold.texts, labels, classes, work / "teacher.pt"),
        work / "teacher_logits.pt",
    )
    real = encode([*gold.texts, *unlabelled, *course.statements], course.segmenter)
    lexicon = commonest(real, 20_000, PIECES)
    made = variants(
        [*gold.texts, *gold.texts, *(text for n, text in enumerate(unlabelled) if n % 10)],
        course.segmenter,
        lexicon.words,
        course.features(lexicon)[0],
        course.function_words,
        course.variants,
    )
    return (
        Lesson(unlabelled, (teacher(unlabelled) / TEMPERATURE).softmax(1).numpy()),
        Lesson(made, (teacher(made) / TEMPERATURE).softmax(1).numpy(), applies=None),
    )


def _as_messages(
    course: QuestionCourse,
    *,
    questions: list[Lesson],
    dressed: list[Lesson],
    statements: list[Lesson],
) -> list[Lesson]:
    """Everything with users' punctuation, and some questions again amid greetings and remarks."""
    asides = [text.rstrip("。.") for lesson in statements for text in some(lesson.texts, 12_000)]
    return [
        *(_punctuated(lesson, course.question_marks, course.patterns) for lesson in questions),
        *(_dressed(lesson, asides, course) for lesson in dressed),
        *(_punctuated(lesson, course.full_stops, course.patterns) for lesson in statements),
    ]


def _untaught(course: QuestionCourse, texts: Sequence[str], classes: int) -> Scorer:
    lexicon = commonest(encode(texts, course.segmenter), 30_000, PIECES)
    word_features, piece_features = course.features(lexicon)
    torch.manual_seed(0)
    pieces = Table(piece_features, len(lexicon.pieces), NETWORK.word_width)
    words = Table(word_features, course.free_words, NETWORK.word_width)
    network = replace(NETWORK, dropout=course.dropout).network(classes + 1)
    return Scorer(WordVectors(lexicon, words, pieces, hidden=0.05), network)


def _bare(text: str) -> str:
    return text.rstrip(" ?？")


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
