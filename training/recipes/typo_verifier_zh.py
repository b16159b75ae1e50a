"""The accurate stage's adapter. It is left in the work folder, and ships as `typo/adapter.pt`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from random import Random

import numpy as np
import torch
from sklearn.metrics import average_precision_score

from wenliu.tensors.arrays import Tensors
from wenliu.training.datasets import Row
from wenliu.training.export import add_shipped_models
from wenliu.training.hub import CHINESE_BERT
from wenliu.training.loop import DEVICE, Schedule, fit, save_whole, to_tensors
from wenliu.training.recipes.typo_zh import validation_sets
from wenliu.training.typo import blending, corpus, tuning
from wenliu.training.typo.bert import Bert
from wenliu.training.typo.dataset import Dataset, gather
from wenliu.training.typo.injection import Kind, Marked, restyle
from wenliu.training.typo.predictions import FALSE_ALARMS, choose_threshold
from wenliu.training.typo.tuning import LowRank
from wenliu.training.typo.verifier import Adapter, Features, checksum, export_verifier

SCHEDULE = Schedule(epochs=15, learning_rate=7e-4, weight_decay=0.02)
# The windows of one epoch: with real errors by their writers, and with made-up ones by source.
REAL = {"natives": 420, "learners": 1100, "customers": 700, "queries": 900, "written": 400}
CLEAN_CUSTOMERS = 700
MADE_UP = {
    "corpus_sogou_news/all": 3600,
    "corpus_xinwen_lianbo/all": 1000,
    "corpus_gov_reports/all": 450,
    "corpus_laws/all": 200,
    "corpus_wikipedia/all": 300,
    "corpus_kdconv/all": 150,
    "eprstmt/unlabelled": 300,
    "ewect/train": 500,
    "customers": 600,
    "learners": 450,
    "natives": 300,
}
ERROR_RATE = 0.035
# The blend is fitted on the rows that choose its threshold, so they understate its false alarms.
STRICTER = {"learners": 0.065, "natives": 0.065}


def build(data: Path, repository: Path, work: Path) -> None:
    """Tunes an adapter, and blends it with the repository's detector."""
    add_shipped_models(repository)
    bert, dataset = Bert(CHINESE_BERT), gather(data)
    torch.manual_seed(SCHEDULE.seed)
    base, changes = checksum(bert), LowRank(bert)
    validation = validation_sets(data, dataset)
    tune(bert, changes, dataset, validation["natives"], work)

    features = Features(bert).to(DEVICE)
    changes.to(DEVICE)
    examples = {
        name: blending.extract(repository, features, rows)
        for name, rows in blended_sets(dataset, validation).items()
    }
    blend = blending.fit_blend(list(examples.values()))
    predictions = {name: each.predictions(blend) for name, each in examples.items()}
    threshold = choose_threshold(predictions, FALSE_ALARMS | STRICTER)
    halved = {name: weights.half().cpu() for name, weights in changes.state_dict().items()}
    adapter = Adapter(base, halved, blend.state_dict(), threshold)
    save_whole(vars(adapter), work / "adapter.pt")
    export_verifier(Bert(CHINESE_BERT), adapter, repository)


def blended_sets(dataset: Dataset, validation: dict[str, list[Row]]) -> dict[str, list[Row]]:
    """Neither stage has trained on these. One left-out sentence in two gets a made-up error."""
    dice, left_out = Random(0), [row["text"] for row in validation["left out"][:500]]
    typed = (
        dataset.typist.mistype(t, n % 2, dice, {Kind.WRONG: 1}) for n, t in enumerate(left_out)
    )
    made_up = [{"text": each.text, "corrected": each.corrected()} for each in typed]
    return validation | {"queries": validation["queries"][:500], "left out": made_up}


def tune(bert: Bert, changes: LowRank, dataset: Dataset, validation: list[Row], work: Path) -> None:
    """Trains in bfloat16, and leaves `bert` so, with the changes attached."""
    changes.attach(bert.to(DEVICE, torch.bfloat16))
    faulty = [sentence for sentence in corpus.marked_sentences(validation) if sentence.marks]
    held_out = list(tuning.batches(faulty[:500], np.random.default_rng(0)))

    def validate() -> float:
        found = [tuning.error_odds(bert, to_tensors(batch, bert)) for batch in held_out]
        wrong, odds = (torch.cat(column).cpu() for column in zip(*found, strict=True))
        return float(average_precision_score(wrong, odds))

    fit(
        changes,
        partial(_batches, dataset),
        lambda batch: tuning.loss(bert, to_tensors(batch, bert)),
        validate,
        SCHEDULE,
        name="typo_verifier_zh",
        checkpoint=work / "low_rank.pt",
    )


def _batches(dataset: Dataset, epoch: int, random: np.random.Generator) -> Iterator[Tensors]:
    dice = Random(int(random.integers(1 << 62)))
    drawn: list[Marked] = dice.choices(dataset.real["customers"], k=CLEAN_CUSTOMERS)
    for writers, count in REAL.items():
        faulty = [sentence for sentence in dataset.real[writers] if sentence.marks]
        Random(0).shuffle(faulty)
        drawn += [faulty[n % len(faulty)] for n in range(epoch * count, (epoch + 1) * count)]
    for source, count in MADE_UP.items():
        for text in dice.choices(dataset.clean.get(source) or dataset.corrected[source], k=count):
            text = restyle(text, dice) or text
            errors = random.poisson(ERROR_RATE * (len(text) + 4))
            drawn.append(dataset.typist.mistype(text, errors, dice, {Kind.WRONG: 1}))
    return tuning.batches(drawn, random)
