"""Zeng et al.: four recurrent networks on the HIT questions."""

from functools import cache, partial
from pathlib import Path

from wenliu.training.datasets import hold_out, load, load_for_training
from wenliu.training.loop import Schedule
from wenliu.training.networks.question import QuestionSettings
from wenliu.training.papers.study import Paper, Split, Study, Variant, scaled
from wenliu.training.papers.vectors import from_scratch

# Only the proposed model's hidden width is given. It equals its input's, so the others' do too.
NETWORKS = {
    "lstm": QuestionSettings(word_width=128, tag_width=0, hidden=128, bidirectional=False),
    "lstm-context": QuestionSettings(tag_width=0, hidden=320, bidirectional=False, context=5),
    "bilstm": QuestionSettings(tag_width=0, hidden=64),
    "bilstm-double": QuestionSettings(),
}
SCHEDULE = Schedule(30, learning_rate=1, optimizer="adadelta", clip=5, anneal=False, patience=5)
REPORTED = {
    "accuracy": {"lstm": 82.0, "lstm-context": 86.0, "bilstm": 87.0, "bilstm-double": 90.0},
    "training accuracy": dict.fromkeys(NETWORKS, 99.0),
}


def paper(data: Path, work: Path, scale: float | None) -> Paper:
    scale = scale or 1

    @cache
    def split(fold: int) -> Split:
        training, validation = hold_out(load_for_training(data, "hit_questions/train"), 10)
        return Split("zh", 128, training, validation, load(data, "hit_questions/test"))

    def variant(full: QuestionSettings) -> Variant:
        network = scaled(full, scale, "word_width", "tag_width", "hidden")
        return Variant(network, partial(from_scratch, width=network.word_width), SCHEDULE, 256)

    methods = {name: variant(network) for name, network in NETWORKS.items()}
    measures = ("training accuracy", "validation accuracy", "accuracy")
    return Paper(
        studies={"hit": Study(split, methods, measures, REPORTED)},
        comparisons={"the four networks": list(methods)},
        curves=("training accuracy", "validation accuracy"),
        seeds=5,
        scale=scale,
    )
