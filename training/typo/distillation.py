"""The shipped accurate stage labels real text that nobody has proofread, to teach the fast one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from wenliu.api import Wenliu
from wenliu.engines import SHIPPED_MODELS
from wenliu.settings import ModelSettings
from wenliu.training.hub import CHINESE_BERT
from wenliu.training.loop import DEVICE, save_whole
from wenliu.training.typo import blending
from wenliu.training.typo.bert import Bert
from wenliu.training.typo.dataset import Dataset
from wenliu.training.typo.injection import Marked, mark_pair
from wenliu.training.typo.predictions import Predictions, predict
from wenliu.training.typo.verifier import Adapter, Blend, Features

# How many sentences of each source the detector reads. BERT reads only those that it doubts.
SCREENED = {
    "corpus_sogou_news/all": 60_000,
    "eprstmt/unlabelled": 16_000,
    "online_shopping_10_cats/all": 15_000,
    "ewect/train": 12_000,
}
LONGEST = 60
DOUBT = 0.2
# A sentence is left out if the accurate stage's probability for any place lies between these.
CLEAN_BELOW, WRONG_ABOVE = 0.3, 0.65


def distil(dataset: Dataset, cache: Path) -> Dataset:
    """Move the doubtful sentences out of the clean text, and to the real errors once labelled."""
    if not cache.exists():
        texts = [s for name, count in SCREENED.items() for s in dataset.clean[name][-count:]]
        doubtful = _doubtful([text for text in texts if len(text) <= LONGEST])
        save_whole((doubtful, list(corrections(_verify(doubtful)))), cache)
    doubtful, pairs = torch.load(cache)
    moved = set(doubtful)
    clean = {name: [s for s in some if s not in moved] for name, some in dataset.clean.items()}
    labelled: list[Marked] = [mark_pair(*pair) for pair in pairs]
    return replace(dataset, clean=clean, real=dataset.real | {"distilled": labelled})


def corrections(verified: Predictions) -> Iterator[tuple[str, str]]:
    """Each text that is surely clean, or surely has wrong characters only, with its correction."""
    answers = verified.answers(CLEAN_BELOW), verified.answers(WRONG_ABOVE)
    for text, possible, sure in zip(verified.texts, *answers, strict=True):
        if possible == sure and all(edit.kind == "wrong" for edit in sure):
            characters = list(text)
            for edit in sure:
                characters[edit.start] = edit.replacement
            yield text, "".join(characters)


def _doubtful(texts: Sequence[str]) -> list[str]:
    with Wenliu(models=ModelSettings(task=["typo"], typo_threshold=DOUBT)) as wenliu:
        found = predict(wenliu, [{"text": text} for text in texts])
    return [text for text, typos in zip(texts, found.typos, strict=True) if typos]


def _verify(texts: Sequence[str]) -> Predictions:
    """In bfloat16, which is several times faster than the export."""
    bert, adapter, blend = Bert(CHINESE_BERT), Adapter.shipped(), Blend()
    adapter.merge(bert)
    blend.load_state_dict(adapter.blend)
    features = Features(bert.to(torch.bfloat16)).to(DEVICE)
    rows = [{"text": text} for text in texts]
    return blending.extract(SHIPPED_MODELS, features, rows).predictions(blend)
