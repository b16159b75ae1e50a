"""The sets that a classifier is scored on."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wenliu.schemas.messages import Language
from wenliu.training.annotations import Annotated
from wenliu.training.chinese.corpus import Corpus
from wenliu.training.classifiers.patterns import everyday
from wenliu.training.classifiers.sentences import sentences, some
from wenliu.training.datasets import Row, load, load_for_training

_TEST_SETS: dict[tuple[str, Language], tuple[str, ...]] = {
    ("question", "zh"): ("hit_questions",),
    ("question", "en"): ("trec",),
    ("sentiment", "zh"): ("chnsenticorp", "weibo2018"),
    ("sentiment", "en"): ("sst2", "imdb"),
}
_SKIPS = {"question": "not_a_question", "sentiment": "no_opinion"}
# Texts to which a task does not apply, from splits that no classifier trains or validates on.
_INAPPLICABLE: dict[tuple[str, Language], tuple[str, ...]] = {
    ("question", "zh"): ("cscd_ns/test", "chnsenticorp/test", "sighan15/test"),
    ("question", "en"): ("sst2/test",),
    ("sentiment", "zh"): ("cscd_ns/test", "hit_questions/test", "corpus_gov_reports/all"),
    ("sentiment", "en"): ("trec/test",),
}


@dataclass(frozen=True)
class Benchmark:
    name: str
    task: str
    rows: Sequence[Row]  # a `label` may be the reason for a skip
    training: Sequence[Row] = ()  # for the linear baseline
    lang: Language | None = None  # of a public test set

    @property
    def labels(self) -> list[str]:
        return [row["label"] for row in self.rows]

    def limited(self, limit: int | None) -> "Benchmark":
        return replace(self, rows=some(self.rows, limit)) if limit else self


def public(data: Path, task: str, only: Language | None = None) -> Iterator[Benchmark]:
    for lang in [lang for name, lang in _TEST_SETS if name == task and only in (None, lang)]:
        skip = _SKIPS[task]
        for name, annotated in model_labelled(data) if lang == "zh" else ():
            yield Benchmark(name, task, _labels(task, annotated))
        for name in _TEST_SETS[task, lang]:
            if _is_there(data, f"{name}/test"):
                training = load_for_training(data, f"{name}/train")
                yield Benchmark(name, task, load(data, f"{name}/test"), training, lang)
        messages = [
            {"text": row["text"], "label": skip if row[task] == "-" else row[task]}
            for row in everyday(lang)
            if row[task] != "?"
        ]
        yield Benchmark(f"everyday_{lang}", task, messages)
        for split in _INAPPLICABLE[task, lang]:
            if _is_there(data, split):
                texts = sentences(load(data, split), 4, 300)
                if task == "question":
                    texts = [text for text in texts if not {"?", "？"} & set(text)]
                yield Benchmark(
                    split, task, [{"text": t, "label": skip} for t in some(texts, 2000)]
                )


def model_labelled(data: Path) -> Iterator[tuple[str, list[Annotated]]]:
    """Real customers' messages and shop reviews that were set aside as a test."""
    corpus = Corpus(data)
    if _is_there(data, "support_chat/all"):
        yield "customer messages", corpus.customers("test")
    if _is_there(data, "eprstmt/unlabelled"):
        yield "shop reviews", corpus.reviews("test")


def _labels(task: str, annotated: Sequence[Annotated]) -> list[Row]:
    """A question's label is the coarse one, such as DES for DES_REASON."""
    labels = (getattr(row, task) for row in annotated)
    coarse = (label.partition("_")[0] if label.isupper() else label for label in labels)
    return [{"text": row.text, "label": c} for row, c in zip(annotated, coarse, strict=True)]


def _is_there(data: Path, split: str) -> bool:
    if not (found := (data / f"{split}.jsonl.gz").exists()):
        print(f"{split} is not in {data}, so it is left out.", file=sys.stderr)
    return found
