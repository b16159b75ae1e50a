"""What the Chinese and English question recipes share: from their data to an export."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from torch import Tensor

from wenliu.schemas.manifest import ClassifierManifest, Gate, Probe, Segmenter
from wenliu.schemas.messages import Language
from wenliu.tensors.arrays import Array
from wenliu.training.classifiers.augmentation import variants
from wenliu.training.classifiers.calibration import finish
from wenliu.training.classifiers.dataset import Dataset, all_texts, labelled, reserved, texts_of
from wenliu.training.classifiers.encoding import Lexicon, commonest, encode
from wenliu.training.classifiers.fitting import train
from wenliu.training.classifiers.patterns import Patterns, everyday
from wenliu.training.classifiers.sentences import some
from wenliu.training.classifiers.served import OUTPUTS, Scorer
from wenliu.training.classifiers.validation import Validation
from wenliu.training.classifiers.vectors import Table, WordVectors
from wenliu.training.datasets import Row, hold_out, load, load_for_training
from wenliu.training.export import export
from wenliu.training.loop import Schedule
from wenliu.training.networks.question import QuestionSettings

NETWORK = QuestionSettings(word_width=64, tag_width=16, hidden=64, pooling="max")
SCHEDULE = Schedule(epochs=26, learning_rate=5e-3, weight_decay=0.02)
PIECES = 6000
TEMPERATURE = 1.2


@dataclass(frozen=True)
class QuestionRecipe:
    lang: Language
    segmenter: Segmenter
    probe: Probe
    benchmark: str
    teacher: Callable[[Dataset, Sequence[str]], Array]  # from the benchmark, texts' probabilities
    features: Callable[[Lexicon], tuple[Tensor, Tensor | None]]  # of its words and of its pieces
    function_words: frozenset[str]
    variants: int
    unlabelled: Sequence[str]  # real questions, for the teacher
    yes_or_no: Sequence[Row]  # real questions of a kind that the teacher hardly knows
    statements: Sequence[str]
    patterns: Patterns
    frames: Sequence[str]  # patterns that make a message of {question} and {statement}
    question_marks: str
    full_stops: str
    dropout: float = 0.15
    perturbation: float = 0.0
    coarse_too: bool = False
    free_words: int = 6000  # the commonest, which get a vector of their own to learn
    messages: Sequence[Dataset] = ()  # real ones, questions or not, trained on as they are
    validation: Mapping[str, Dataset] = field(default_factory=dict)
    tests: Sequence[Row] = ()


def build_question_model(recipe: QuestionRecipe, data: Path, repository: Path, work: Path) -> None:
    parents = {row["fine_label"]: row["label"] for row in load(data, f"{recipe.benchmark}/train")}
    classes = sorted(parents)
    manifest = ClassifierManifest(
        task="question",
        lang=recipe.lang,
        segmenter=recipe.segmenter,
        window=128,
        probe=recipe.probe,
        labels=tuple(parents[fine] for fine in classes),
        fine_labels=tuple(classes),
        gate=Gate(reason="not_a_question", threshold=0.5),
    )
    rows = load_for_training(data, f"{recipe.benchmark}/train")
    gold, held_out = (
        labelled([{**row, "text": _bare(row["text"])} for row in side], classes, "fine_label")
        for side in hold_out(rows, 10)
    )
    unlabelled = [_bare(text) for text in recipe.unlabelled]
    checks = everyday(recipe.lang)
    validations = {
        recipe.benchmark: held_out,
        **recipe.validation,
        "other questions": Dataset(unlabelled[::10]),
        "statements": Dataset(recipe.statements[::20], applies=0),
        "everyday statements": Dataset(
            [row["text"] for row in checks if row["question"] == "-"], applies=0
        ),
    }
    validation = Validation.of(manifest, validations)
    tests = [*checks, *recipe.tests, *load(data, f"{recipe.benchmark}/test")]
    asked = reserved(validations.values(), tests)

    patterns = recipe.patterns
    written = labelled(patterns.sentences("questions", 150), classes, repeats=0.6)
    heads = labelled(patterns.head_noun_questions(30), classes, repeats=0.4)
    remarks = texts_of(patterns.sentences("statements", 300))
    others, made = _labelled_by_teacher(recipe, gold, unlabelled)
    yes_or_no = [{**row, "text": _bare(row["text"])} for row in recipe.yes_or_no]
    datasets = _as_messages(
        recipe,
        questions=[
            dataset.without(asked)
            for dataset in (
                replace(gold, repeats=3),
                others,
                made,
                labelled(yes_or_no, classes, repeats=0.4),
                written,
                heads,
            )
        ],
        framed=[dataset.without(asked) for dataset in (gold, others, written, written)],
        statements=[
            Dataset(recipe.statements, None, 0, 12_000 / len(recipe.statements)).without(asked),
            Dataset(remarks, None, 0, repeats=0.4).without(asked),
        ],
    )

    # Questions are repeated, so that their words are the ones that get free vectors.
    seen = [*gold.texts] * 10 + [*unlabelled, *written.texts, *heads.texts] * 2
    messages = [dataset.without(asked) for dataset in recipe.messages]
    scorer = _untrained(
        recipe, [*seen, *all_texts(messages), *remarks, *recipe.statements], len(classes)
    )
    train(
        scorer,
        datasets + messages,
        validation,
        SCHEDULE,
        batch_words=1024,
        perturbation=recipe.perturbation,
        coarse_too=recipe.coarse_too,
        checkpoint=work / "student.pt",
    )
    served = finish(scorer, validation, training=datasets + messages)
    export(served, validation.sample(), OUTPUTS, repository)


def _labelled_by_teacher(
    recipe: QuestionRecipe, gold: Dataset, unlabelled: list[str]
) -> tuple[Dataset, Dataset]:
    """The unlabelled questions, and variants of all questions, as the teacher labels them."""
    real = encode([*gold.texts, *unlabelled, *recipe.statements], recipe.segmenter)
    lexicon = commonest(real, 20_000, PIECES)
    made = variants(
        [*gold.texts, *gold.texts, *(text for n, text in enumerate(unlabelled) if n % 10)],
        recipe.segmenter,
        lexicon.words,
        recipe.features(lexicon)[0],
        recipe.function_words,
        recipe.variants,
    )
    return (
        Dataset(unlabelled, recipe.teacher(gold, unlabelled)),
        Dataset(made, recipe.teacher(gold, made), applies=None),
    )


def _as_messages(
    recipe: QuestionRecipe,
    *,
    questions: list[Dataset],
    framed: list[Dataset],
    statements: list[Dataset],
) -> list[Dataset]:
    """Everything with users' punctuation, and some questions again amid greetings and remarks."""
    asides = [text.rstrip("。.") for dataset in statements for text in some(dataset.texts, 12_000)]
    return [
        *(_punctuated(dataset, recipe.question_marks, recipe.patterns) for dataset in questions),
        *(_framed(dataset, asides, recipe) for dataset in framed),
        *(_punctuated(dataset, recipe.full_stops, recipe.patterns) for dataset in statements),
    ]


def _untrained(recipe: QuestionRecipe, texts: Sequence[str], classes: int) -> Scorer:
    lexicon = commonest(encode(texts, recipe.segmenter), 30_000, PIECES)
    word_features, piece_features = recipe.features(lexicon)
    torch.manual_seed(0)
    pieces = Table(piece_features, len(lexicon.pieces), NETWORK.word_width)
    words = Table(word_features, recipe.free_words, NETWORK.word_width)
    network = replace(NETWORK, dropout=recipe.dropout).network(classes + 1)
    return Scorer(WordVectors(lexicon, words, pieces, hidden=0.05), network)


def _bare(text: str) -> str:
    return text.rstrip(" ?？")


def _punctuated(dataset: Dataset, endings: str, patterns: Patterns) -> Dataset:
    """Endings are drawn afresh, so that they cannot be what tells a question from a statement."""
    texts = [re.sub(r"[ .。]+$", "", text) + patterns.expand(endings) for text in dataset.texts]
    return replace(dataset, texts=texts)


def _framed(dataset: Dataset, remarks: Sequence[str], recipe: QuestionRecipe) -> Dataset:
    patterns, choice = recipe.patterns, recipe.patterns.random.choice
    texts = [
        patterns.expand(choice(recipe.frames), question=text, statement=choice(remarks))
        for text in dataset.texts
    ]
    framed = replace(dataset, texts=[patterns.as_typed(text) for text in texts], repeats=0.25)
    return _punctuated(framed, recipe.question_marks, patterns)
