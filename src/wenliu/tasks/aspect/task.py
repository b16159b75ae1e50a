"""Label each clause of a text with its aspects."""

from collections.abc import Sequence
from typing import NamedTuple, get_args

import numpy as np

from wenliu.engines import infer_windows
from wenliu.schemas.manifest import AspectManifest
from wenliu.schemas.messages import Aspects, AspectSentiment
from wenliu.tasks.kind import DECIMALS, Finding, Mention, Task
from wenliu.tensors.arrays import Array, softmax
from wenliu.tensors.batching import cut_evenly
from wenliu.text import Segmented, clauses

SENTIMENTS: tuple[AspectSentiment, ...] = get_args(AspectSentiment)
STATES = 1 + len(SENTIMENTS)  # of one aspect in one clause: absent, or one of the sentiments


class Clauses(NamedTuple):
    spans: Array  # [clauses, 3] the index of the text, and the start and end within it
    of_words: Array  # [words] 1 + the index of the word's clause, or 0 between clauses


class AspectTask(Task[AspectManifest]):
    answer_field = "aspects"
    by_default = False
    evaluator = "wenliu.training.evaluation.aspects:evaluate"

    async def run(self, text: Segmented, rows: Array) -> list[Aspects]:
        return await self._find(text, rows, self.threshold)

    @staticmethod
    def blank() -> Aspects:
        return {"aspects": []}

    @staticmethod
    def labels(finding: Finding) -> Sequence[str]:
        return list(dict.fromkeys(found["aspect"] for found in finding["aspects"])) or ["none"]

    @staticmethod
    def mentions(finding: Finding, text: str) -> Sequence[Mention]:
        return [
            Mention(found["aspect"], text[found["start"] : found["end"]], found["sentiment"])
            for found in finding["aspects"]
        ]

    @staticmethod
    def columns(name: str, finding: Finding, text: str) -> dict[str, object]:
        pairs = dict.fromkeys(f"{one['aspect']}:{one['sentiment']}" for one in finding["aspects"])
        return {f"{name}_sentiment": ", ".join(pairs)}

    async def passes_probe(self, text: Segmented, rows: Array) -> bool:
        (finding,) = await self._find(text, rows, None)
        return self.labels(finding) == [self.model.manifest.probe.answer]

    async def _find(self, text: Segmented, rows: Array, threshold: float | None) -> list[Aspects]:
        manifest, (starts, ends) = self.model.manifest, text.word_bounds
        spans, of_words = find_clauses(text, rows)
        windows = cut_evenly(starts[rows], ends[rows], manifest.window)
        columns = {**text.word_columns, "clauses": of_words}
        # A clause that two windows share gets the mean of their logits.
        sums = np.zeros((len(spans) + 1, len(manifest.aspects), STATES))
        reads = np.zeros(len(spans) + 1)
        for _, (numbers, logits) in await infer_windows(self.engine, self.model, columns, windows):
            np.add.at(sums, numbers, logits.reshape(-1, *sums.shape[1:]))
            np.add.at(reads, numbers, 1)
        read = np.flatnonzero(reads[1:])
        shares = softmax(sums[read + 1] / reads[read + 1, None, None])
        present = 1 - shares[:, :, 0]
        chosen = (present > (manifest.threshold if threshold is None else threshold)).nonzero()

        findings: list[Aspects] = [{"aspects": []} for _ in rows]
        for (owner, start, end), aspect, sentiment, probability in zip(
            spans[read[chosen[0]]].tolist(),
            chosen[1].tolist(),
            shares[chosen][:, 1:].argmax(1).tolist(),
            present[chosen].round(DECIMALS).tolist(),
            strict=True,
        ):
            findings[owner]["aspects"].append(
                {
                    "aspect": manifest.aspects[aspect],
                    "sentiment": SENTIMENTS[sentiment],
                    "start": start,
                    "end": end,
                    "probability": probability,
                }
            )
        return findings


def find_clauses(text: Segmented, rows: Array) -> Clauses:
    """The clauses of these rows. A word belongs to the clause that holds its first character."""
    originals = text.text.originals
    spans = np.array(
        [(n, *span) for n, row in enumerate(rows.tolist()) for span in clauses(originals[row])],
        np.int64,
    ).reshape(-1, 3)
    # A text's row and an offset within it make one number that sorts as the pair does.
    starts, ends = ((rows[spans[:, 0]] << 32) + spans[:, side] for side in (1, 2))
    first_words, last_words = text.word_bounds
    owners = np.repeat(np.arange(len(first_words)), last_words - first_words)
    places = (owners << 32) + text.word_offsets
    marks = np.zeros(len(places) + 1, np.int32)
    numbers = np.arange(1, len(spans) + 1, dtype=np.int32)
    np.add.at(marks, np.searchsorted(places, starts), numbers)
    np.subtract.at(marks, np.searchsorted(places, ends), numbers)
    return Clauses(spans, np.cumsum(marks[:-1], dtype=np.int32))
