"""`wenliu analyze --report`: what a file's results add up to."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from markupsafe import Markup

from wenliu.formats.text import printable
from wenliu.reports import charts, render
from wenliu.schemas.errors import BadMessage
from wenliu.tasks import Finding, labels_of, mentions_of

_BARS, _SUBJECTS, _EXAMPLES, _EXAMPLE_CHARACTERS = 12, 15, 3, 120
_SENTIMENTS = ("positive", "negative", "neutral")  # in the order of the charts' colours


class Ranked(NamedTuple):
    subject: str
    texts: int
    examples: list[str]


@dataclass
class Subjects:
    """How many texts mention each subject, and in what words."""

    texts: Counter[str] = field(default_factory=Counter)
    excerpts: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def add(self, mentions: Iterable[tuple[str, str]]) -> None:
        for subject, excerpt in dict(mentions).items():
            self.texts[subject] += 1
            self.excerpts[subject][_shortened(excerpt)] += 1

    def ranked(self, examples: int = _EXAMPLES) -> list[Ranked]:
        return [
            Ranked(subject, texts, [one for one, _ in self.excerpts[subject].most_common(examples)])
            for subject, texts in self.texts.most_common(_SUBJECTS)
        ]


@dataclass
class TaskSummary:
    labels: Counter[str] = field(default_factory=Counter)
    skips: Counter[str] = field(default_factory=Counter)
    by_sentiment: defaultdict[str | None, Subjects] = field(
        default_factory=lambda: defaultdict(Subjects)
    )

    def add(self, text: str, result: Finding) -> None:
        (self.skips if "skipped" in result else self.labels).update(labels_of(result))
        mentions = mentions_of(result, text)
        for sentiment in {mention.sentiment for mention in mentions}:
            alike = (each for each in mentions if each.sentiment == sentiment)
            self.by_sentiment[sentiment].add((each.subject, each.excerpt) for each in alike)

    def chart(self, task: str) -> Markup:
        """Subjects split by sentiment where the task finds such, and otherwise its labels."""
        split = {s: self.by_sentiment[s].texts for s in _SENTIMENTS if s in self.by_sentiment}
        totals = sum(split.values(), Counter()) if split else self.labels
        rows = [name for name, _ in totals.most_common(_BARS)]
        if split:
            series = {s: [split.get(s, Counter())[row] for row in rows] for s in _SENTIMENTS}
        else:
            series = {"texts": [totals[row] for row in rows]}
        names = [f"{row[:24]} · {totals[row]:,}" for row in rows]
        return charts.bars(f"Texts by {task}", names, series)


class Summary:
    def __init__(self, name: str) -> None:
        self.name = name
        self.analysed = 0
        self.refused: Counter[str] = Counter()
        self.tasks: defaultdict[str, TaskSummary] = defaultdict(TaskSummary)
        self.models: dict[str, int] = {}
        self._negative = Subjects()

    def add(self, text: str, results: Sequence[Finding] | BadMessage) -> None:
        if isinstance(results, BadMessage):
            self.refused[results.reason] += 1
            return
        self.analysed += 1
        for result in results:
            self.tasks[result["task"]].add(text, result)
            if result["model"]:
                self.models[result["model"]] = result["model_version"]
        if any("negative" in labels_of(result) for result in results):
            self._negative.add([("anything", text)])

    def complaints(self) -> list[Ranked]:
        """By aspect where a task finds those, and otherwise the commonest negative texts."""
        found = (task.by_sentiment.get("negative") for task in self.tasks.values())
        by_subject = [row for subjects in found if subjects for row in subjects.ranked()]
        return by_subject or self._negative.ranked(_SUBJECTS)

    def html(self) -> str:
        return render("analysis.html", summary=self, today=date.today())


def _shortened(excerpt: str) -> str:
    excerpt = printable(" ".join(excerpt.split()))
    return excerpt[:_EXAMPLE_CHARACTERS] + "…" * (len(excerpt) > _EXAMPLE_CHARACTERS)
