"""The sentiment models that a team might use in place of ours, each prepared once and kept.

Each function gives the folder that `benchmarks.peers.models` loads.
"""

import json
from collections.abc import Callable
from pathlib import Path

from benchmarks.peers.models import SETTINGS


def prepare_fasttext(kept: Path, data: Path | None, work: Path) -> Path:
    from benchmarks.rivals import fasttext_training as training

    if not data:
        return _once(kept / "fasttext-written", training.on_written_messages)
    if not _teacher(work).exists():
        return _once(kept / "fasttext-labelled", training.on_labelled_sets, data)
    return _once(kept / "fasttext-recipe", training.on_our_recipe, data, work)


def prepare_slow(kept: Path, data: Path, work: Path, kind: str) -> dict[str, Path]:
    """SnowNLP for one kind of text, and BERT if it has been fine-tuned."""
    from benchmarks.rivals import bert_export, snownlp_tuning

    folders = {"snownlp": _once(kept / f"snownlp-{kind}", snownlp_tuning.tune, data, kind)}
    if (checkpoint := _teacher(work)).exists():
        exported = _once(kept / "bert", bert_export.export, checkpoint)
        folders["bert"] = _once(exported / kind, bert_export.threshold, kind)
    else:
        print(f"BERT is left out on {kind}: `wenliu train sentiment_zh` has not made {checkpoint}.")
    return folders


def _teacher(work: Path) -> Path:
    return work / "teacher_zh" / "checkpoint.pt"


def _once(folder: Path, prepare: Callable[..., object], *arguments: object) -> Path:
    if not (folder / SETTINGS).exists():  # written last, so a killed run starts again
        print(f"Preparing {folder}, which is done only once.")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / SETTINGS).write_text(json.dumps(prepare(folder, *arguments)) + "\n")
    return folder
