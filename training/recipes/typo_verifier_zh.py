"""The verifier's adapter. It is left in the work folder, and ships as `typo/adapter.json`."""

from pathlib import Path

from wenliu.training.hub import CHINESE_BERT
from wenliu.training.loop import DEVICE
from wenliu.training.recipes import typo_zh
from wenliu.training.typo import corpus
from wenliu.training.typo.adapter import fit_weights, hear
from wenliu.training.typo.material import other_kinds
from wenliu.training.typo.trials import choose_threshold
from wenliu.training.typo.verifier import Adapter, MaskedReader, Witness, export_verifier

LEFT_OUT_FALSE_ALARMS = 0.02


def build(data: Path, repository: Path, work: Path) -> None:
    detector = work / typo_zh.STRANGER
    if not detector.exists():
        typo_zh.build(data, repository, work)
    reader = MaskedReader(CHINESE_BERT)
    witness = Witness(reader).to(DEVICE)
    sets = corpus.validation_sets(data, left_out=1500)
    # The real errors are all wrong characters, so the other kinds have to be made up.
    made_up = other_kinds(data, [row["text"] for row in sets[2]], count=300)
    hearings = [hear(detector, witness, rows) for rows in (*sets, made_up)]
    weights = fit_weights(hearings)
    learners, natives, left_out = (hearing.trial(weights) for hearing in hearings[:3])
    threshold = choose_threshold(learners, natives, left_out, LEFT_OUT_FALSE_ALARMS)
    adapter = Adapter(weights=weights.tolist(), threshold=threshold)
    (work / "adapter.json").write_text(adapter.model_dump_json(indent=2) + "\n", "utf-8")
    export_verifier(reader, adapter, repository)
