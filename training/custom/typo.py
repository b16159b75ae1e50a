"""Adapt the shipped typo detector to a user's clean text or corrected pairs."""

import copy
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from random import Random

import numpy as np
import torch
from scipy.sparse import csr_array

from wenliu.api import Wenliu
from wenliu.engines import SHIPPED_MODELS
from wenliu.schemas.errors import WenliuError
from wenliu.schemas.manifest import Segmenter, TypoManifest
from wenliu.settings import ModelSettings, TritonSettings
from wenliu.tasks.typo.differences import Edit, differences
from wenliu.tasks.typo.terms import Terms
from wenliu.text import normalise
from wenliu.training.custom.comparison import Trial
from wenliu.training.custom.examples import VALIDATION_PERCENT
from wenliu.training.custom.release import Trained
from wenliu.training.datasets import Row, hold_out, identity
from wenliu.training.typo import corpus, tables
from wenliu.training.typo.alphabet import Alphabet
from wenliu.training.typo.confusions import with_errors
from wenliu.training.typo.dataset import confused_pairs
from wenliu.training.typo.detector import Detector
from wenliu.training.typo.errors import Writers
from wenliu.training.typo.exports import export_detector, read_detector, sample_inputs
from wenliu.training.typo.injection import Kind, Typist
from wenliu.training.typo.lexicon import spell
from wenliu.training.typo.predictions import Predictions, predict
from wenliu.training.typo.scoring import Tally, by_place
from wenliu.training.typo.served import OUTPUTS, ServedDetector

LEAST_TEXTS = 20
MOST_VALIDATION_TEXTS = 3000
# One sighting in the user's text says more of their next message than one in the news.
SIGHTINGS = 4
DICTIONARY_WORD = -4.5  # log10 probability
FALSE_ALARMS = 0.03
# A form that the file corrects so often, and never leaves alone, is flagged from then on.
LEAST_REPEATS = 2
MOST_CORRECTIONS = 2000
# The neighbours on the left and on the right that a form may take in, fewest first.
_MARGINS = ((1, 0), (0, 1), (2, 0), (1, 1), (0, 2), (2, 1), (1, 2), (2, 2))


def adapt_typo_model(file: Path, rows: list[Row], dictionary: Sequence[str]) -> Trained:
    """A row without `corrected` is clean."""
    if len(set(map(identity, rows))) < LEAST_TEXTS:
        raise WenliuError(f"{file}: adapting the typo model needs {LEAST_TEXTS} different texts.")
    rows = [{"text": row["text"], "corrected": row.get("corrected") or row["text"]} for row in rows]
    training, validation = hold_out(rows, VALIDATION_PERCENT, _is_faulty)
    exported = read_detector(SHIPPED_MODELS)
    assert exported
    shipped, alphabet, manifest = exported

    typist = Typist(alphabet, _confusions(shipped))
    scored = _with_errors(validation[:MOST_VALIDATION_TEXTS], typist)
    with tempfile.TemporaryDirectory() as scratch:
        adapted = _adapted(copy.deepcopy(shipped), alphabet, manifest, training, dictionary)
        export_detector(*adapted, Path(scratch), packed=False)
        before, after = _predict(SHIPPED_MODELS, scored), _predict(Path(scratch), scored)
    # Never lower than the shipped one: a few hundred clean texts cannot vouch for a lower one.
    rate = max(FALSE_ALARMS, before.flagged(manifest.threshold))
    threshold = max(manifest.threshold, min(after.threshold_for(rate), 0.9))
    scores = before.scores(manifest.threshold), after.scores(threshold)
    if not scores[1].strict.hits:
        print(
            "warning: the adapted model found none of the errors in the validation texts. "
            "Give more rows of each error, or list the errors with --corrections.",
            file=sys.stderr,
        )

    # The scores stand; the validation texts are now learnt too.
    detector, learnt = _adapted(shipped, alphabet, manifest, rows, dictionary)
    made_up = "" if any(map(_is_faulty, validation)) else ", with made-up errors in half of them"
    return Trained(
        ServedDetector(learnt.model_copy(update={"threshold": threshold}), detector),
        sample_inputs(manifest),
        OUTPUTS,
        Trial(
            rows=scored,
            truth=[*map(_places, after.truths)],
            answers=[*map(_places, after.answers(threshold))],
            learnt=rows,
            measure=_strict_f1,
            ask=lambda served, asked: [*map(_places, predict(served, asked).answers(0))],
        ),
        summary=f"Sentence-level detection on {len(scored):,} validation texts{made_up}. "
        f"Wrong forms that are now always flagged: {len(learnt.corrections):,}.",
        table={
            "model": ["shipped", "adapted"],
            "threshold": [f"{each:.2f}" for each in (manifest.threshold, threshold)],
            "strict F1": [f"{each.strict.f1:.1%}" for each in scores],
            "recall": [f"{each.strict.recall:.1%}" for each in scores],
            "clean flagged": [f"{each.detection.false_alarm_rate:.1%}" for each in scores],
        },
        recipe=_RECIPE,
    )


def _adapted(
    detector: Detector,
    alphabet: Alphabet,
    manifest: TypoManifest,
    rows: Sequence[Row],
    dictionary: Sequence[str],
) -> tuple[Detector, TypoManifest]:
    """Add the rows and the words to this detector's tables."""
    words = normalise(dictionary).strings() if dictionary else []
    clean = {text for *_, text in corpus.sentences_of([row["corrected"] for row in rows])}
    tables.count_more(detector, alphabet, [*clean, *words], informal=True, weight=SIGHTINGS)
    if words:
        hashes, usable = spell(alphabet, words)
        new = hashes[usable & (detector.words.words(hashes) == 0)]
        detector.words.add_words(new, torch.full(new.shape, DICTIONARY_WORD))

    faulty = [sentence for sentence in corpus.marked_sentences(rows) if sentence.marks]
    if errors := confused_pairs(faulty) * SIGHTINGS:
        detector.screen.use_confusions(with_errors(_confusions(detector), alphabet, errors))
        for writers in (Writers.NATIVES, Writers.CUSTOMERS):
            detector.errors.add(alphabet, faulty * 2, writers)
    segmenter = Segmenter(name="rjieba", dictionary=tuple(dictionary))
    corrections = _repeated_forms(detector, alphabet, rows)
    return detector, manifest.model_copy(
        update={"segmenter": segmenter, "corrections": corrections}
    )


def _repeated_forms(
    detector: Detector, alphabet: Alphabet, rows: Sequence[Row]
) -> tuple[tuple[str, str], ...]:
    """For each repeated error, the shortest form around it that is nowhere right."""
    typed, meant = (normalise([row[key] for row in rows]) for key in ("text", "corrected"))
    errors = [
        forms
        for text, corrected in zip(typed.strings(), meant.strings(), strict=True)
        for forms in _forms(text, corrected)
    ]
    counts = Counter(pair for forms in errors for pair in set(forms))
    rights = defaultdict(set)
    for wrong, right in counts:
        rights[wrong].add(right)
    repeated = [p for p, n in counts.items() if n >= LEAST_REPEATS and len(rights[p[0]]) == 1]
    left_alone = {index for *_, index in Terms(wrong for wrong, _ in repeated).find(meant)}
    safe = {
        pair
        for index, pair in enumerate(repeated)
        if index not in left_alone and not _is_ordinary(detector, alphabet, pair[0])
    }
    # The form that most rows share carries over best; of those, the first is the shortest.
    chosen = (
        max((p for p in forms if p in safe), key=counts.__getitem__, default=None)
        for forms in errors
    )
    return tuple(pair for pair, _ in Counter(filter(None, chosen)).most_common(MOST_CORRECTIONS))


def _forms(text: str, corrected: str) -> list[list[tuple[str, str]]]:
    """Each error as wrong and right forms, with ever more of its neighbours."""
    spans: list[tuple[int, int, str]] = []
    for start, end, _, written in differences(text, corrected, aligned=len(text) == len(corrected)):
        if spans and spans[-1][1] == start:
            start, _, earlier = spans.pop()
            written = earlier + written
        spans.append((start, end, written))
    return [
        [
            (before + text[start:end] + after, before + written + after)
            for left, right in ((0, 0), *_MARGINS)
            for before, after in [(text[max(start - left, 0) : start], text[end : end + right])]
            if len(form := before + text[start:end] + after) > 1 and form.isalnum()
        ]
        for start, end, written in spans
        if max(end - start, len(written)) <= 4
    ]


def _is_ordinary(detector: Detector, alphabet: Alphabet, wrong: str) -> bool:
    """Whether a short form is so common elsewhere that it is often right, as 收获 is."""
    ids = torch.from_numpy(alphabet.plain[alphabet.ids(wrong)])
    return len(wrong) <= 3 and int(detector.screen.ngrams(ids)[-1]) >= 3 + 2 * (len(wrong) - 2)


def _confusions(detector: Detector) -> csr_array:
    """As much of them as an export keeps."""
    intended = detector.screen.confused.numpy()
    expected = (4 * detector.screen.slips).exp().double().numpy()
    typed, ranks = np.nonzero(intended)
    pairs = expected[typed, ranks], (intended[typed, ranks], typed)
    return csr_array(pairs, (len(intended),) * 2)


def _is_faulty(row: Row) -> bool:
    return bool(row["text"] != row["corrected"])


def _with_errors(rows: list[Row], typist: Typist) -> list[Row]:
    """Each text as meant, and with its own errors or, where the file has none, one made up."""
    meant = [row["corrected"] for row in rows]
    # The text decides its error, so that two versions can be compared on it.
    faulty = list(filter(_is_faulty, rows)) or [
        {"text": typist.mistype(text, 1, Random(text), {Kind.WRONG: 1}).text, "corrected": text}
        for text in meant
    ]
    return faulty + [{"text": text, "corrected": text} for text in meant]


def _places(edits: Iterable[Edit]) -> str:
    """Where a text is wrong, without its words."""
    return " ".join(f"{start}:{end}" for start, end in sorted(by_place(edits)))


def _strict_f1(truth: Sequence[str], answers: Sequence[str]) -> float:
    hits = sum(given == wanted for wanted, given in zip(truth, answers, strict=True) if given)
    return Tally(hits, sum(map(bool, truth)) - hits, sum(map(bool, answers)) - hits).f1


def _predict(repository: Path, rows: Sequence[Row]) -> Predictions:
    models = ModelSettings.model_construct(task=["typo"], model_repo=repository, typo_threshold=0)
    with Wenliu(models=models, triton=TritonSettings.model_construct()) as wenliu:
        return predict(wenliu, rows)


_RECIPE = (
    "The shipped detector, with the file's character n-grams and errors added to its counts. "
    "It also holds, as plain text, the short wrong forms that the file corrects repeatedly."
)
