"""Find typos with the character-level detector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from wenliu.arrays import Array
from wenliu.batching import cut_evenly
from wenliu.engines import Engine, Model, infer_windows
from wenliu.schemas.manifest import TypoManifest
from wenliu.schemas.messages import Proofreading, TypoKind
from wenliu.text import Segmented

KINDS: tuple[TypoKind, ...] = get_args(TypoKind)


@dataclass(frozen=True)
class TypoOptions:
    threshold: float | None = None
    allow_list: Sequence[str] = ()
    verify: bool = False


async def find_typos(
    engine: Engine, model: Model[TypoManifest], text: Segmented, rows: Array, options: TypoOptions
) -> list[Proofreading]:
    """One proofreading for each of these rows of `text`, none of which is empty."""
    threshold = model.manifest.threshold if options.threshold is None else options.threshold
    windows = cut_evenly(text.text.starts[rows], text.text.ends[rows], model.manifest.window)
    findings: list[Proofreading] = [
        {"has_error": False, "probability": 0.0, "errors": []} for _ in rows
    ]
    for group, outputs in await infer_windows(engine, model, text.character_columns, windows):
        candidates = zip(*(output.tolist() for output in outputs), strict=True)
        for (row, column, kind), probability, suggestions in candidates:
            owner = windows.owners[group[row]]
            finding = findings[owner]
            finding["probability"] = max(finding["probability"] or 0, probability)
            if probability >= threshold:
                start = int(text.text.offsets[windows.starts[group[row]] + column])
                finding["has_error"] = True
                finding["errors"].append(
                    {
                        "start": start,
                        "end": start + 1,
                        "kind": KINDS[kind],
                        "text": text.text.originals[rows[owner]][start],
                        "suggestions": [chr(code) for code in suggestions[:3]],
                        "probability": probability,
                    }
                )
    return findings
