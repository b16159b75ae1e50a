"""The verifier's adapter. It is left in the work folder, and ships as `typo/adapter.json`."""

from pathlib import Path

from wenliu.training.hub import CHINESE_BERT
from wenliu.training.loop import DEVICE
from wenliu.training.recipes import typo_zh
from wenliu.training.typo import corpus
from wenliu.training.typo.adapter import extract, fit_weights
from wenliu.training.typo.dataset import other_kinds
from wenliu.training.typo.predictions import choose_threshold
from wenliu.training.typo.verifier import Adapter, Features, MaskedReader, export_verifier

LEFT_OUT_FALSE_ALARMS = 0.02


def build(data: Path, repository: Path, work: Path) -> None:
    detector = work / typo_zh.LEFT_OUT_MODELS
    if not detector.exists():
        typo_zh.build(data, repository, work)
    reader = MaskedReader(CHINESE_BERT)
    extractor = Features(reader).to(DEVICE)
    sets = corpus.validation_sets(data, left_out=1500)
    # The real errors are all wrong characters, so the other kinds have to be made up.
    made_up = other_kinds(data, [row["text"] for row in sets[2]], count=300)
    datasets = [extract(detector, extractor, rows) for rows in (*sets, made_up)]
    weights = fit_weights(datasets)
    learners, natives, left_out = (examples.predictions(weights) for examples in datasets[:3])
    threshold = choose_threshold(learners, natives, left_out, LEFT_OUT_FALSE_ALARMS)
    adapter = Adapter(weights=weights.tolist(), threshold=threshold)
    (work / "adapter.json").write_text(adapter.model_dump_json(indent=2) + "\n", "utf-8")
    export_verifier(reader, adapter, repository)
