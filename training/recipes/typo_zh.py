"""The shipped typo detector."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from random import Random
from statistics import fmean

import numpy as np
import torch

from wenliu.api import Wenliu
from wenliu.schemas.manifest import Probe, TypoManifest
from wenliu.settings import ModelSettings
from wenliu.tensors.arrays import Tensors
from wenliu.training.export import export
from wenliu.training.hub import CHINESE_BERT
from wenliu.training.loop import Schedule, fit
from wenliu.training.networks.typo import TypoSettings
from wenliu.training.pretrained import pretrained_vectors
from wenliu.training.typo import corpus, fitting
from wenliu.training.typo.corpus import Source
from wenliu.training.typo.dataset import Dataset, gather
from wenliu.training.typo.detector import INPUTS, OUTPUTS, Detector, ServedDetector
from wenliu.training.typo.evidence import Evidence
from wenliu.training.typo.fitting import Sampling
from wenliu.training.typo.injection import Kind
from wenliu.training.typo.ngrams import NgramCounts
from wenliu.training.typo.predictions import choose_threshold, predict

SETTINGS = TypoSettings(embedding=96, filters=64, pooling=1, hidden=64, layers=2, dropout=0.0)
SCHEDULE = Schedule(epochs=18, learning_rate=1.5e-3, weight_decay=0.05)
EPOCH_CHARACTERS = 2_000_000
# Each source's share of the characters drawn, and how careless its writers are made. So the network
# learns to expect fewer errors in an encyclopaedia than in a chat. `corpus.LEFT_OUT` is not here.
MIX = {
    "corpus_sogou_news/all": (0.48, 1.0),
    "online_shopping_10_cats/all": (0.13, 1.5),
    "corpus_xinwen_lianbo/all": (0.09, 0.7),
    "corpus_wikipedia/all": (0.08, 0.5),
    "corpus_laws/all": (0.03, 0.7),
    "weibo2018/train": (0.025, 1.2),
    "corpus_kdconv/all": (0.025, 1.2),
    "corpus_gov_reports/all": (0.01, 0.7),
    "hit_questions/train": (0.005, 1.0),
    "questions_unlabelled/cmrc2018": (0.004, 0.7),
    "questions_unlabelled/xquad": (0.001, 0.7),
    "learners": (0.04, 1.5),
    "natives": (0.02, 1.0),
}
LEFT_OUT_FALSE_ALARMS = 0.03
# A repository in the work folder, whose model has neither trained on that corpus nor counted it.
LEFT_OUT_MODELS = "left_out"
PROBE = Probe(text="我们一定要坚持学习，认真完成做业。", answer=True)


def build(data: Path, repository: Path, work: Path) -> None:
    dataset = gather(data)
    detector = new_detector(dataset)
    validation = [
        list(fitting.encode(Source(source.sentences, [-1] * len(source.folds))))
        for splits in (corpus.LEARNERS, corpus.NATIVES)
        for source in [corpus.corrected_source(corpus.validation_rows(data, splits))]
    ]
    fit(
        detector,
        partial(_batches, dataset),
        partial(fitting.loss, detector),
        lambda: fmean(fitting.average_precision(detector, batches) for batches in validation),
        SCHEDULE,
        name="typo_zh",
        checkpoint=work / "typo_zh.pt",
    )
    for weights in detector.parameters():
        weights.data = weights.data.half().float()  # the zeroed bits compress away
    calibration = [
        fitting.calibrate(detector, list(chain(*validation))),
        fitting.calibrate_gaps(detector, fitting.encode(_with_gaps(dataset))),
    ]

    def save(table: int, threshold: float, target: Path) -> None:
        detector.evidence.ngrams.use(dataset.tables[[table]])
        manifest = TypoManifest(
            task="typo",
            lang="zh",
            segmenter=fitting.SEGMENTER,
            window=fitting.WINDOW,
            probe=PROBE,
            threshold=threshold,
        )
        sample = {name: validation[0][0][name] for name in INPUTS}
        export(ServedDetector(manifest, detector, calibration), sample, OUTPUTS, target)

    save(dataset.clean[corpus.LEFT_OUT].folds[0] + 1, 0, work / LEFT_OUT_MODELS)
    with Wenliu(
        models=ModelSettings(model_repo=work / LEFT_OUT_MODELS, typo_threshold=0)
    ) as wenliu:
        sets = corpus.validation_sets(data, left_out=8000)
        learners, natives, left_out = (predict(wenliu, rows) for rows in sets)
    save(0, choose_threshold(learners, natives, left_out, LEFT_OUT_FALSE_ALARMS), repository)


def new_detector(dataset: Dataset) -> Detector:
    torch.manual_seed(SCHEDULE.seed)
    alphabet = dataset.alphabet
    evidence = Evidence(alphabet, dataset.confusions, NgramCounts(alphabet, dataset.tables))
    detector = Detector(alphabet, evidence, SETTINGS)
    vectors = pretrained_vectors(CHINESE_BERT, alphabet.characters, SETTINGS.embedding)
    detector.characters.weight.data.mul_(0.1).add_(vectors, alpha=0.35)
    return detector


def _with_gaps(dataset: Dataset) -> Source:
    """Left-out sentences, one in five less a character: no real missing ones are at hand."""
    source, dice = dataset.clean[corpus.LEFT_OUT], Random(0)
    sentences = [
        dataset.typist.mistype(sentence.text, int(dice.random() < 0.2), dice, {Kind.MISSING: 1})
        for sentence in source.sentences[::4]
    ]
    return Source(sentences, source.folds[::4])


def _batches(dataset: Dataset, epoch: int, random: np.random.Generator) -> Iterator[Tensors]:
    """Many made-up errors teach fastest, so they start dense, and give way to real ones."""
    done = (epoch + 1) / SCHEDULE.epochs
    error_rate = 0.04 - 0.025 * done
    mix = [
        Sampling(dataset.clean[name], share * EPOCH_CHARACTERS, careless * error_rate)
        for name, (share, careless) in MIX.items()
    ]
    real_share = 0.015 + 0.06 * done**3
    mix += [Sampling(real, real_share * EPOCH_CHARACTERS, 0) for real in dataset.real.values()]
    batches = list(fitting.encode(fitting.draw(mix, dataset.typist, random)))
    return (batches[index] for index in random.permutation(len(batches)))
