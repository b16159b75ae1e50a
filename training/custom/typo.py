"""Adapt the shipped typo detector to a user's clean text or corrected pairs."""

import tempfile
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from wenliu.api import Wenliu
from wenliu.engines import SHIPPED_MODELS
from wenliu.engines.in_process import read_exports
from wenliu.schemas.errors import WenliuError
from wenliu.schemas.manifest import Segmenter
from wenliu.settings import ModelSettings, TritonSettings
from wenliu.tensors.arrays import Array, Tensors
from wenliu.text import normalise
from wenliu.training.custom.examples import VALIDATION_PERCENT
from wenliu.training.custom.release import Trained
from wenliu.training.datasets import Row, hold_out, identity
from wenliu.training.export import export
from wenliu.training.loop import Schedule, fit
from wenliu.training.recipes.typo_zh import SETTINGS
from wenliu.training.typo import corpus, fitting
from wenliu.training.typo.alphabet import Alphabet
from wenliu.training.typo.corpus import Source
from wenliu.training.typo.detector import INPUTS, OUTPUTS, Detector, ServedDetector
from wenliu.training.typo.evidence import Evidence
from wenliu.training.typo.fitting import Sampling
from wenliu.training.typo.injection import Kind, Marked, Typist
from wenliu.training.typo.ngrams import NgramCounts, add_counts
from wenliu.training.typo.predictions import Predictions, predict

LEAST_TEXTS = 20
MOST_VALIDATION_TEXTS = 3000
FOLDS = 3
# One sighting in the user's text says more of their next message than one in the news.
SIGHTINGS = 3
FALSE_ALARMS = 0.03
# Gentle and short, as none of the original training text is at hand to keep the rest in mind.
SCHEDULE = Schedule(epochs=4, learning_rate=3e-4)
EPOCH_CHARACTERS = 200_000


def adapt_typo_model(file: Path, rows: list[Row], dictionary: Sequence[str]) -> Trained:
    """A row without `corrected` is clean."""
    if len(set(map(identity, rows))) < LEAST_TEXTS:
        raise WenliuError(f"{file}: adapting the typo model needs {LEAST_TEXTS} different texts.")
    rows = [{"text": row["text"], "corrected": row.get("corrected") or row["text"]} for row in rows]
    training, validation = hold_out(rows, VALIDATION_PERCENT)
    (shipped,) = [each for each in read_exports() if each.model.name == "typo_zh"]
    segmenter = Segmenter(name="rjieba", dictionary=tuple(dictionary))
    manifest: Any = shipped.model.manifest.model_copy(update={"segmenter": segmenter})

    alphabet, confusions, table = _unpack(shipped.module.detector)
    real = corpus.corrected_source(training)
    real, clean = _folded(real.sentences, corpus.corrections(real).sentences), _clean(training)
    counted = partial(_counted, alphabet, table, dictionary)
    tables = [counted(_texts(clean, without=fold)) for fold in (None, *range(FOLDS))]
    detector = _rebuild(shipped.module.detector, alphabet, confusions, np.stack(tables))

    typist = Typist(alphabet, confusions, corpus.dictionary_words())
    scored = _with_errors(validation[:MOST_VALIDATION_TEXTS], typist)
    faulty = corpus.corrected_source(scored).sentences
    batches = list(fitting.encode(Source(faulty, [-1] * len(faulty)), segmenter))
    fit(
        detector,
        partial(_batches, clean, real, typist, segmenter),
        partial(fitting.loss, detector),
        partial(fitting.average_precision, detector, batches),
        SCHEDULE,
        name="typo_zh",
    )

    sample = {name: batches[0][name] for name in INPUTS}
    detector.evidence.ngrams.use(tables[0][None])
    with tempfile.TemporaryDirectory() as scratch:
        served = ServedDetector(manifest, detector, shipped.module.calibration)
        export(served, sample, OUTPUTS, Path(scratch, "models"))
        before, after = _predict(SHIPPED_MODELS, scored), _predict(Path(scratch, "models"), scored)
    # Never lower than the shipped one: a few hundred clean texts cannot vouch for a lower one.
    rate = max(FALSE_ALARMS, before.flagged(manifest.threshold))
    threshold = max(manifest.threshold, after.threshold_for(rate))
    scores = before.scores(manifest.threshold).detection, after.scores(threshold).detection

    # The scores stand; the validation texts are now counted too.
    detector.evidence.ngrams.use(counted(_texts(_clean(rows)))[None])
    made_up = "" if _has_errors(validation) else ", with made-up errors in half of them"
    return Trained(
        ServedDetector(
            manifest.model_copy(update={"threshold": threshold}),
            detector,
            shipped.module.calibration,
        ),
        sample,
        OUTPUTS,
        score=scores[1].f1,
        shipped_score=scores[0].f1,
        summary=f"Sentence-level detection on {len(scored):,} validation texts{made_up}.",
        table={
            "model": ["shipped", "adapted"],
            "threshold": [f"{each:.2f}" for each in (manifest.threshold, threshold)],
            "F1": [f"{each.f1:.1%}" for each in scores],
            "recall": [f"{each.recall:.1%}" for each in scores],
            "clean flagged": [f"{each.false_alarm_rate:.1%}" for each in scores],
        },
        recipe=_RECIPE,
    )


def _unpack(exported: Any) -> tuple[Alphabet, csr_array, Array]:
    """What the export keeps of the dataset that it was built from."""
    evidence = exported.evidence
    characters = "".join(map(chr, exported.code_point_of_id.tolist()))
    counts = (3 * evidence.frequency).exp().double().numpy()
    alphabet = Alphabet(characters, counts / counts.min())  # only their ratios were kept
    intended, expected = evidence.candidates.numpy(), (4 * evidence.slips).exp().double().numpy()
    typed, ranks = np.nonzero(intended)
    pairs = expected[typed, ranks], (intended[typed, ranks], typed)
    return alphabet, csr_array(pairs, (len(alphabet),) * 2), evidence.ngrams.tables.numpy()


def _rebuild(exported: Any, alphabet: Alphabet, confusions: csr_array, tables: Array) -> Detector:
    evidence = Evidence(alphabet, confusions, NgramCounts(alphabet, tables))
    detector, saved = Detector(alphabet, evidence, SETTINGS), exported.state_dict()
    detector.load_state_dict({name: saved[name] for name in detector.state_dict()})
    return detector


def _clean(rows: Sequence[Row]) -> Source:
    texts = corpus.sentences_of([row["corrected"] for row in rows])
    sentences = [Marked(text) for text in dict.fromkeys(text for *_, text in texts)]
    return _folded(sentences, sentences)


def _folded(sentences: list[Marked], meant: list[Marked]) -> Source:
    """A faulty sentence falls in the fold of its correction, so it never sees that counted."""
    return Source(sentences, [zlib.crc32(each.text.encode()) % FOLDS for each in meant])


def _texts(source: Source, without: int | None = None) -> list[str]:
    pairs = zip(source.sentences, source.folds, strict=True)
    return [sentence.text for sentence, fold in pairs if fold != without]


def _counted(
    alphabet: Alphabet, table: Array, dictionary: Sequence[str], texts: list[str]
) -> Array:
    return add_counts(table, alphabet, [*texts, *normalise(dictionary).strings()], SIGHTINGS)


def _has_errors(rows: Sequence[Row]) -> bool:
    return any(row["text"] != row["corrected"] and _aligned(row) for row in rows)


def _aligned(row: Row) -> bool:
    return len(row["text"]) == len(row["corrected"])


def _with_errors(rows: list[Row], typist: Typist) -> list[Row]:
    """Each text as meant, and with its own errors or, where the file has none, one made up."""
    dice, meant = Random(0), [row["corrected"] for row in rows]
    faulty = [row for row in rows if row["text"] != row["corrected"]]
    if not _has_errors(rows):
        typed = (typist.mistype(text, 1, dice, {Kind.WRONG: 1}).text for text in meant)
        faulty = [{"text": a, "corrected": b} for a, b in zip(typed, meant, strict=True)]
    return faulty + [{"text": text, "corrected": text} for text in meant]


def _batches(
    clean: Source,
    real: Source,
    typist: Typist,
    segmenter: Segmenter,
    epoch: int,
    random: np.random.Generator,
) -> Iterator[Tensors]:
    characters = min(sum(map(len, _texts(clean))), EPOCH_CHARACTERS)
    mix = [Sampling(clean, characters, error_rate=0.015)]
    if any(sentence.marks for sentence in real.sentences):
        mix.append(Sampling(real, characters, error_rate=0))
    batches = list(fitting.encode(fitting.draw(mix, typist, random), segmenter))
    return (batches[index] for index in random.permutation(len(batches)))


def _predict(repository: Path, rows: Sequence[Row]) -> Predictions:
    models = ModelSettings.model_construct(model_repo=repository, typo_threshold=0)
    with Wenliu(models=models, triton=TritonSettings.model_construct()) as wenliu:
        return predict(wenliu, rows)


_RECIPE = (
    "The shipped detector, with the file's character n-grams added to its counts, and briefly "
    "trained on the file's own errors and on errors made up in its clean text."
)
