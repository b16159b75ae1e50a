"""aspect_zh: the sentiment network, with outputs for each aspect of each clause."""

from dataclasses import replace
from pathlib import Path

from wenliu.schemas.manifest import AspectManifest, Probe
from wenliu.training.annotations import ASPECTS
from wenliu.training.chinese.augmentation import Augmenter
from wenliu.training.chinese.corpus import Corpus
from wenliu.training.chinese.teacher import Teacher, aspect_targets
from wenliu.training.classifiers import sentiment
from wenliu.training.classifiers.aspects import OUTPUTS, ClauseDataset, train_aspects
from wenliu.training.export import export
from wenliu.training.loop import Schedule
from wenliu.training.recipes import sentiment_zh

NETWORK = replace(
    sentiment.NETWORK, word_width=96, hidden=96, pooling="max", input_dropout=0.15, dropout=0.1
)
SCHEDULE = Schedule(epochs=12, learning_rate=5e-3, weight_decay=0.05)


def build(data: Path, repository: Path, work: Path) -> None:
    corpus, augmenter = Corpus(data), Augmenter()
    teacher = Teacher(corpus, work)
    opinions = sentiment_zh.recipe(corpus, teacher, work)
    manifest = AspectManifest(
        task="aspect",
        lang="zh",
        segmenter=opinions.segmenter,
        window=128,
        probe=Probe(text="快递太慢了", answer="delivery"),
        aspects=ASPECTS,
        threshold=0.5,
    )
    written, annotated, *validation = (
        ClauseDataset([r.text for r in rows], [aspect_targets(r.text, r.aspects) for r in rows])
        for rows in (
            corpus.written,
            corpus.annotated,
            corpus.customers("dev"),
            corpus.reviews("dev"),
        )
    )
    chat, reviews = (
        ClauseDataset(texts, teacher.aspects(texts))
        for texts in (corpus.unlabelled_chat, corpus.unlabelled_reviews)
    )
    # Half the time with values in place of the anonymised chats' placeholders.
    chats = [
        replace(dataset, texts=texts, repeats=repeats)
        for dataset, repeats in ((annotated, 1.0), (chat, 0.5))
        for texts in (dataset.texts, [*map(augmenter.filled, dataset.texts)])
    ]
    training = [*chats, replace(written, repeats=2), reviews]
    # The three embeddings are those of the sentiment recipe, and are trained once for both.
    vectors = opinions.word_vectors(NETWORK.word_width, work.parent / "sentiment_zh")
    served, sample = train_aspects(
        manifest, vectors, NETWORK, training, validation, SCHEDULE, work / "student.pt"
    )
    export(served, sample, OUTPUTS, repository)
