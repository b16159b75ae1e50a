"""The sets that a classifier is scored on."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wenliu.files import read_examples
from wenliu.schemas.messages import Language
from wenliu.settings import FileSettings
from wenliu.training.classifiers.patterns import everyday
from wenliu.training.classifiers.sentences import sentences, some
from wenliu.training.datasets import Row, load, load_for_training

_TEST_SETS: dict[tuple[str, Language], tuple[str, ...]] = {
    ("question", "zh"): ("hit_questions",),
    ("question", "en"): ("trec",),
    ("sentiment", "zh"): ("chnsenticorp", "weibo2018"),
    ("sentiment", "en"): ("sst2", "imdb"),
}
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
    rows: Sequence[Row]  # those without a `label` should be skipped
    training: Sequence[Row] = ()  # for the linear baseline
    lang: Language | None = None  # of a public test set

    def limited(self, limit: int | None) -> "Benchmark":
        return replace(self, rows=some(self.rows, limit)) if limit else self


def public(data: Path, task: str, only: Language | None = None) -> Iterator[Benchmark]:
    for lang in [lang for name, lang in _TEST_SETS if name == task and only in (None, lang)]:
        for name in _TEST_SETS[task, lang]:
            if _is_there(data, f"{name}/test"):
                training = load_for_training(data, f"{name}/train")
                yield Benchmark(name, task, load(data, f"{name}/test"), training, lang)
        messages = [
            {"text": row["text"]} | ({} if row[task] == "-" else {"label": row[task]})
            for row in everyday(lang)
            if row[task] != "?"
        ]
        yield Benchmark(f"everyday_{lang}", task, messages)
        for split in _INAPPLICABLE[task, lang]:
            if _is_there(data, split):
                texts = sentences(load(data, split), 4, 300)
                if task == "question":
                    texts = [text for text in texts if not {"?", "？"} & set(text)]
                yield Benchmark(split, task, [{"text": text} for text in some(texts, 2000)])


def from_file(task: str, file: Path, files: FileSettings, label_field: str | None) -> Benchmark:
    columns = {"text": files.text_field, "label": label_field}
    return Benchmark(
        file.name, task, read_examples(file, ("text", "label"), columns, files.encoding)
    )


def _is_there(data: Path, split: str) -> bool:
    if not (found := (data / f"{split}.jsonl.gz").exists()):
        print(f"{split} is not in {data}, so it is left out.", file=sys.stderr)
    return found
