"""What the Chinese and English sentiment recipes share: from their material to an export."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from wenliu.schemas.manifest import ClassifierManifest, Gate, Probe, Segmenter
from wenliu.schemas.messages import Language
from wenliu.tensors.arrays import Array
from wenliu.training.classifiers import embeddings
from wenliu.training.classifiers.embeddings import Corpus
from wenliu.training.classifiers.encoding import Encoded, Lexicon, commonest, encode
from wenliu.training.classifiers.fitting import Exam, finish, publish, teach
from wenliu.training.classifiers.lessons import Lesson, all_texts, labelled, reserved, texts_of
from wenliu.training.classifiers.ngrams import Ngrams, fit_ngrams
from wenliu.training.classifiers.patterns import Patterns, everyday
from wenliu.training.classifiers.served import Scorer
from wenliu.training.classifiers.vectors import Table, WordVectors
from wenliu.training.datasets import Row
from wenliu.training.loop import Schedule, save_whole
from wenliu.training.networks.sentiment import SentimentSettings

CLASSES = ("negative", "positive")
NETWORK = SentimentSettings(
    word_width=64,
    hidden=64,
    layers=1,
    loops=1,
    sparse=False,
    pooling="attention",
    input_dropout=0.2,
    dropout=0.3,
)
FUSION = (0.3, 0.3, 0.4)  # Word2vec, GloVe, SSWE
CHANNEL_WIDTH = 96
SCHEDULE, PERTURBATION = Schedule(epochs=8, learning_rate=4e-3, weight_decay=0.1), 2.5
REVISION, REVISION_PERTURBATION = Schedule(epochs=2, learning_rate=1e-3), 0.5
WINDOW = 512
MAY_SKIP = 0.045


@dataclass(frozen=True)
class SentimentCourse:
    lang: Language
    segmenter: Segmenter
    probe: Probe
    features: Callable[[Lexicon], tuple[Tensor, Tensor | None]]  # of its words and of its pieces
    words: int
    ngram_slots: int
    reviews: Sequence[Lesson]  # labelled by people: these also train SSWE and the n-grams
    extra: Sequence[Lesson]
    neutral: Sequence[str]
    validation: Mapping[str, Lesson]
    tests: Sequence[Row]
    network: SentimentSettings = NETWORK


def build_sentiment_model(course: SentimentCourse, repository: Path, work: Path) -> None:
    manifest = ClassifierManifest(
        task="sentiment",
        lang=course.lang,
        segmenter=course.segmenter,
        window=WINDOW,
        probe=course.probe,
        labels=CLASSES,
        gate=Gate(reason="no_opinion", threshold=0.5),
    )
    checks = everyday(course.lang)
    exam = {
        **course.validation,
        "neutral": Lesson(course.neutral[::20], applies=False),
        "everyday neutral": Lesson(
            [row["text"] for row in checks if row["sentiment"] == "-"], applies=False
        ),
    }
    openings = reserved(exam.values(), [*checks, *course.tests])
    reviews = [lesson.without(openings) for lesson in course.reviews]
    neutral = Lesson(course.neutral, applies=False, visits=min(1, 30_000 / len(course.neutral)))
    others = [*course.extra, neutral, *_written(Patterns(course.lang))]
    lessons = [*reviews, *(lesson.without(openings) for lesson in others)]

    everything = encode(all_texts(lessons), course.segmenter)
    lexicon = commonest(everything, course.words, 6000)
    judged = encode(all_texts(reviews), course.segmenter)
    labels = np.concatenate([lesson.labels for lesson in reviews])
    fused = _fused(lexicon, everything, judged, labels, work / "channels.pt")
    word_features, piece_features = course.features(lexicon)

    torch.manual_seed(0)
    width = course.network.word_width
    words = Table(torch.cat([2 * fused, word_features], dim=1), 12_000, width)
    pieces = Table(piece_features, len(lexicon.pieces), width)
    network = course.network.network(len(CLASSES) + 1)
    scorer = Scorer(WordVectors(lexicon, words, pieces, hidden=0.08), network)
    examined = Exam.of(manifest, exam)
    teach_on = partial(teach, scorer, exam=examined, batch_words=3072)
    teach_on(lessons, schedule=SCHEDULE, perturbation=PERTURBATION, checkpoint=work / "student.pt")

    # Strong perturbation drowns single words, such as a "not". So a gentler course follows,
    # with what reviews seldom have: negated bad words, and their topics without an opinion.
    rows = Patterns(course.lang).sentences("revision", 2000)
    negations = labelled([row for row in rows if row["label"] in CLASSES], CLASSES)
    negations = negations.without(openings)
    facts = Lesson([row["text"] for row in rows if row["label"] not in CLASSES], None, False, 0.5)
    revised = [*lessons, negations, facts.without(openings)]
    teach_on(
        [replace(lesson, visits=0.7 * lesson.visits) for lesson in revised],
        schedule=REVISION,
        perturbation=REVISION_PERTURBATION,
        checkpoint=work / "revision.pt",
    )
    ngrams = _ngrams(course, [*reviews, replace(negations, visits=0.3)])
    publish(finish(scorer, examined, ngrams=ngrams, may_skip=MAY_SKIP), examined, repository)


def _ngrams(course: SentimentCourse, lessons: Sequence[Lesson]) -> Ngrams:
    return fit_ngrams(
        encode(all_texts(lessons), course.segmenter),
        np.concatenate([lesson.labels for lesson in lessons]),
        np.concatenate([np.full(len(lesson.texts), lesson.visits) for lesson in lessons]),
        slots=course.ngram_slots,
        window=WINDOW,
        with_pieces=course.lang == "zh",
    )


def _written(patterns: Patterns) -> list[Lesson]:
    statements = patterns.sentences("statements", 1200)
    opinions = [row for row in statements if row["label"] != "neutral"]
    questions = [
        text + patterns.expand("(|?)") for text in texts_of(patterns.sentences("questions", 100))
    ]
    plain = [row["text"] for row in statements if row["label"] == "neutral"][::3] + questions
    # An opinion still counts when it comes with a fact or a question.
    comma = "，" if patterns.lang == "zh" else ". "
    mixed = [
        {**row, "text": comma.join(patterns.random.sample([row["text"], aside], 2))}
        for row, aside in zip(
            opinions, patterns.random.choices(plain, k=len(opinions)), strict=True
        )
    ]
    pairs = [comma.join(patterns.random.sample(plain, 2)) for _ in range(4000)]
    return [
        labelled(opinions, CLASSES, visits=0.4),
        labelled(mixed, CLASSES, visits=0.1),
        Lesson(plain + pairs, applies=False, visits=0.7),
    ]


def _fused(
    lexicon: Lexicon, everything: Encoded, judged: Encoded, labels: Array, kept: Path
) -> Tensor:
    if kept.exists() and (saved := torch.load(kept))["words"] == lexicon.words:
        return embeddings.fuse(saved["channels"], FUSION)
    corpora = Corpus.of(everything, lexicon), Corpus.of(judged, lexicon)
    channels = embeddings.channels(*corpora, labels == 1, CHANNEL_WIDTH)
    save_whole({"words": lexicon.words, "channels": channels}, kept)
    return embeddings.fuse(channels, FUSION)
