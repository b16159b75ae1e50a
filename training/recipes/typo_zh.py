"""The shipped typo detector.

The ranker must learn how far to trust the network and the counts on text that they have not seen.
So they first go without the ranker's sentences, and take those in once it is fitted.
"""

from collections.abc import Container, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from wenliu.api import Wenliu
from wenliu.schemas.manifest import Probe, TypoManifest
from wenliu.settings import ModelSettings
from wenliu.tensors.arrays import Tensors
from wenliu.training.datasets import Row
from wenliu.training.hub import CHINESE_BERT
from wenliu.training.loop import Schedule, fit, to_tensors
from wenliu.training.pretrained import pretrained_vectors
from wenliu.training.typo import corpus, fitting, tables
from wenliu.training.typo.context import ClozeLoss, cloze_batches
from wenliu.training.typo.dataset import Dataset, gather
from wenliu.training.typo.detector import Detector, Sizes
from wenliu.training.typo.distillation import distil
from wenliu.training.typo.exports import export_detector, read_detector
from wenliu.training.typo.fitting import Examples
from wenliu.training.typo.injection import Marked, restyle
from wenliu.training.typo.misspellings import SEGMENTER, without_chat_errors
from wenliu.training.typo.predictions import choose_threshold, predict

Sentence = TypeVar("Sentence", str, Marked)

SIZES = Sizes()
PROBE = Probe(text="我们一定要坚持学习，认真完成做业。", answer=True)

NETWORK = Schedule(epochs=60, learning_rate=4e-3, weight_decay=0.03)
LAST_LOOK = Schedule(epochs=3, learning_rate=8e-4, weight_decay=0.03, seed=1)
EPOCH_CHARACTERS = 2_000_000
# Until the ranker is fitted, the network must not know the customers' corrections.
AS_TYPED = "customers, as typed"
# Each source's share of an epoch. `corpus.LEFT_OUT` is not here.
MIX = {
    "corpus_sogou_news/all": 0.42,
    "corpus_xinwen_lianbo/all": 0.12,
    "corpus_laws/all": 0.04,
    "corpus_gov_reports/all": 0.02,
    "corpus_wikipedia/all": 0.03,
    "corpus_kdconv/all": 0.015,
    "hit_questions/train": 0.003,
    "questions_unlabelled/cmrc2018": 0.002,
    "online_shopping_10_cats/all": 0.10,
    "weibo2018/train": 0.03,
    AS_TYPED: 0.085,
    "eprstmt/unlabelled": 0.024,
    "ewect/train": 0.055,
    "ewect/virus_train": 0.015,
    "cosmetics_aspects/all": 0.003,
    "qspell/all": 0.013,
}
PROOFREAD = (*corpus.PROOFREAD, *corpus.CUSTOMERS, AS_TYPED)
LAST_MIX = {source: share * 0.6 for source, share in MIX.items() if source != AS_TYPED}
LAST_MIX |= {"learners": 0.1, "natives": 0.05, "customers": 0.3, "written": 0.02}

SCREEN = Schedule(epochs=4, learning_rate=1e-2)
RANKER = Schedule(epochs=4, learning_rate=4e-3, weight_decay=0.15)
ERROR_RATE = 0.02
UNCOUNTED = 30  # one edited sentence in so many is kept from the counts, for the ranker
FOLDS = 4


class Use(NamedTuple):
    weight: float
    surplus: float  # the log of how much denser its errors are than those of real traffic
    repeats: int = 1


RANKED = {
    "learners": Use(1, 0.1, repeats=3),
    "natives": Use(1.5, 0.1, repeats=3),
    "customers": Use(2, -0.1),
    "queries": Use(0.7, 2),
    "written": Use(0.3, 2),
    "distilled": Use(0.7, 0),
    "corrected learners": Use(0.7, 0, repeats=2),
    "made up in edited text": Use(0.5, 1),
    "made up in left-out text": Use(0.5, 1),
    "made up in natives": Use(0.5, 1),
    "made up in customers": Use(0.3, 2),
    "made up in learners": Use(0.5, 0),
}


def build(data: Path, repository: Path, work: Path) -> None:
    """If the repository holds a detector, its network is trained further."""
    earlier = read_detector(repository)
    dataset = distil(gather(data, earlier[1] if earlier else None), work / "distilled.pt")
    torch.manual_seed(NETWORK.seed)
    detector = Detector(dataset.alphabet, SIZES)
    if earlier:
        detector.context = earlier[0].context
    else:
        width = detector.context.outputs.embedding_dim - 1
        vectors = pretrained_vectors(CHINESE_BERT, dataset.alphabet.characters, width)
        detector.context.start_from(vectors, dataset.alphabet)

    validation = validation_sets(data, dataset)
    train_network(detector, dataset, validation, MIX, NETWORK, work / "network.pt")
    counted = {s: each[len(_uncounted(dataset, s)) :] for s, each in dataset.clean.items()}
    tables.count_language(detector, dataset, counted)
    tables.count_errors(detector, dataset, dataset.real)
    sentences = ranked_sentences(dataset)
    train_screen(detector, sentences)
    train_ranker(detector, ranker_examples(detector, dataset, sentences))
    train_network(detector, dataset, validation, LAST_MIX, LAST_LOOK, work / "last_look.pt")
    count_the_rest(detector, dataset)
    finish(detector, validation, repository, work)


def validation_sets(data: Path, dataset: Dataset) -> dict[str, list[Row]]:
    left_out = [{"text": text} for text in dataset.clean[corpus.LEFT_OUT][-3000:]]
    return corpus.validation_sets(data) | {"left out": left_out}


def train_network(
    detector: Detector,
    dataset: Dataset,
    validation: Mapping[str, Sequence[Row]],
    mix: Mapping[str, float],
    schedule: Schedule,
    checkpoint: Path,
) -> None:
    cloze = ClozeLoss(detector.context, dataset.alphabet, dataset.confusions(dataset.real))
    rows = [row for name in ("learners", "natives", "chat") for row in validation[name]]
    texts = [sentence.corrected() for sentence in corpus.marked_sentences(rows)]
    proofread, random = np.ones(len(texts), bool), np.random.default_rng(0)
    held_out = list(cloze_batches(dataset.alphabet, texts, proofread, random))

    def loss(batch: Tensors) -> torch.Tensor:
        total: torch.Tensor = cloze(**to_tensors(batch, cloze))
        return total

    def validate() -> float:
        torch.manual_seed(0)  # the same rivals every time
        return -float(sum(map(loss, held_out))) / len(held_out)

    batches = partial(_clean_batches, dataset, mix)
    fit(cloze, batches, loss, validate, schedule, name="typo_zh", checkpoint=checkpoint)


def _clean_batches(
    dataset: Dataset, mix: Mapping[str, float], epoch: int, random: np.random.Generator
) -> Iterator[Tensors]:
    """Each epoch takes up each source where the last one stopped."""
    dice, texts, proofread = Random(epoch), list[str](), list[bool]()
    pools = dataset.clean | dataset.corrected
    if AS_TYPED in mix:
        pools[AS_TYPED] = without_chat_errors([each.text for each in dataset.real["customers"]])
    for source, share in mix.items():
        if pool := pools.get(source):
            count = int(share * EPOCH_CHARACTERS * len(pool) / sum(map(len, pool)))
            drawn = (pool[n % len(pool)] for n in range(epoch * count, (epoch + 1) * count))
            texts += [restyle(text, dice) or text for text in drawn]
            proofread += [source in (*PROOFREAD, *dataset.real)] * count
    return cloze_batches(dataset.alphabet, texts, np.array(proofread), random)


def _uncounted(dataset: Dataset, source: str) -> list[str]:
    sentences = dataset.clean.get(source, [])
    if source == corpus.LEFT_OUT:
        return sentences
    return sentences[: len(sentences) // UNCOUNTED] if source in corpus.PROOFREAD else []


def ranked_sentences(dataset: Dataset) -> dict[str, list[Marked]]:
    """Under the names of `RANKED`."""
    edited = [s for name in MIX for s in _uncounted(dataset, name)]
    hosts = {
        "edited text": edited[::2],
        "left-out text": dataset.clean[corpus.LEFT_OUT][:-3000][:10_000],
        "natives": dataset.corrected["natives"] * 3,
        "customers": dataset.corrected["customers"],
        "learners": dataset.corrected["learners"],
    }
    made_up = {
        f"made up in {name}": fitting.mistype(texts, dataset.typist, ERROR_RATE, seed)
        for seed, (name, texts) in enumerate(hosts.items(), start=1)
    }
    counted = set(dataset.clean["qspell/all"])
    queries = [each for each in dataset.real["queries"] if each.corrected() not in counted]
    corrected = list(map(Marked, dataset.corrected["learners"]))
    return dataset.real | made_up | {"queries": queries, "corrected learners": corrected}


def train_screen(detector: Detector, sentences: Mapping[str, Sequence[Marked]]) -> None:
    repeated = [s for name, some in sentences.items() for s in [*some] * RANKED[name].repeats]
    places = fitting.sample_places(detector, repeated)
    fit(
        detector.screen,
        lambda _, random: torch.from_numpy(random.permutation(places.size(1))).split(512),
        lambda batch: fitting.screen_loss(detector.screen, places[:, batch]),
        lambda: 0,
        SCREEN,
        name="screen",
    )


def ranker_examples(
    detector: Detector, dataset: Dataset, sentences: Mapping[str, Sequence[Marked]]
) -> dict[str, list[Examples]]:
    """No sentence meets counts that hold its own errors, or its own correction."""
    ngrams = detector.screen.ngrams.table.slots, detector.informal_ngrams.table.slots
    without_customers = [slots.clone() for slots in ngrams]
    examples: dict[str, list[Examples]] = {name: [] for name in sentences}
    for fold in range(FOLDS):
        chosen = {name: _folds(some, {fold}) for name, some in sentences.items()}
        held = {sentence for some in chosen.values() for sentence in some}
        others = {name: [s for s in some if s not in held] for name, some in dataset.real.items()}
        tables.count_errors(detector, dataset, others)
        chats = _folds(dataset.corrected["customers"], set(range(FOLDS)) - {fold})
        tables.count_more(detector, dataset.alphabet, set(chats), informal=True)
        for name, some in chosen.items():
            examples[name] += fitting.extract(detector.eval(), some) if some else ()
        for slots, kept in zip(ngrams, without_customers, strict=True):
            slots.copy_(kept)
    tables.count_errors(detector, dataset, dataset.real)
    return examples


def _folds(sentences: Sequence[Sentence], folds: Container[int]) -> list[Sentence]:
    return [s for n, s in enumerate(sentences) if n // (2 * corpus.BLOCK) % FOLDS in folds]


def train_ranker(detector: Detector, examples: Mapping[str, list[Examples]]) -> None:
    parts = [
        part.weighted(use.weight, use.surplus)
        for name, use in RANKED.items()
        for part in examples[name] * use.repeats
    ]
    ranker, features = detector.ranker, torch.cat([part.edits.features for part in parts[::10]])
    ranker.mean[:], ranker.deviation[:] = features.mean(0), features.std(0) + 0.05
    fit(
        ranker,
        lambda _, random: torch.from_numpy(random.permutation(len(parts))).split(12),
        lambda batch: fitting.ranker_loss(ranker, Examples.join([parts[n] for n in batch])),
        lambda: 0,
        RANKER,
        name="ranker",
    )


def count_the_rest(detector: Detector, dataset: Dataset) -> None:
    edited = [s for name in MIX for s in _uncounted(dataset, name)]
    edited += [
        s
        for name in ("learners", "natives", "written", "distilled")
        for s in dataset.corrected[name]
    ]
    tables.count_more(detector, dataset.alphabet, edited, informal=False)
    chats = set(dataset.corrected["customers"])
    tables.count_more(detector, dataset.alphabet, chats, informal=True)


def finish(
    detector: Detector, validation: Mapping[str, Sequence[Row]], repository: Path, work: Path
) -> None:
    """Export the detector, at the threshold that its validation scores call for."""
    for weights in detector.parameters():
        weights.data = weights.data.half().float()  # the zeroed bits compress away
    manifest = TypoManifest(
        task="typo", lang="zh", segmenter=SEGMENTER, window=fitting.WINDOW, probe=PROBE, threshold=0
    )
    export_detector(detector, manifest, work / "models", packed=False)
    with Wenliu(models=ModelSettings(model_repo=work / "models")) as wenliu:
        threshold = choose_threshold({name: predict(wenliu, r) for name, r in validation.items()})
    export_detector(detector, manifest.model_copy(update={"threshold": threshold}), repository)
