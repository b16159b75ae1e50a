"""Score proofreadings against corrections, by the SIGHAN bake-offs' rules and kind by kind."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from wenliu.schemas.messages import Typo, TypoKind
from wenliu.tasks.typo.differences import Edit, settle


@dataclass(frozen=True)
class Tally:
    hits: int
    misses: int
    false_alarms: int
    passes: int = 0

    @property
    def precision(self) -> float:
        return share(self.hits, self.hits + self.false_alarms)

    @property
    def recall(self) -> float:
        return share(self.hits, self.hits + self.misses)

    @property
    def f1(self) -> float:
        return share(2 * self.hits, 2 * self.hits + self.misses + self.false_alarms)

    @property
    def accuracy(self) -> float:
        right = self.hits + self.passes
        return share(right, right + self.misses + self.false_alarms)

    @property
    def false_alarm_rate(self) -> float:
        return share(self.false_alarms, self.false_alarms + self.passes)


@dataclass(frozen=True)
class Scores:
    """Sentence-level tallies. In the official two, only a clean sentence can be a false alarm."""

    detection: Tally  # a hit has every position exactly right
    correction: Tally  # and every first suggestion
    strict: Tally  # as `detection`, but a sentence flagged in the wrong places is a false alarm too
    yes_or_no: Tally  # any flag is a hit
    flag_everything: Tally  # the yes or no of a detector that needs no model
    first_suggestion: float  # how often it is right, where the position is


def share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def score(truths: Sequence[Iterable[Edit]], answers: Sequence[Iterable[Edit]]) -> Scores:
    pairs = [(by_place(t), by_place(a)) for t, a in zip(truths, answers, strict=True)]
    faulty = [(truth, answer) for truth, answer in pairs if truth]
    clean = len(pairs) - len(faulty)
    alarms = sum(bool(answer) for truth, answer in pairs if not truth)

    def tally(hits: int, misplaced: int = 0) -> Tally:
        return Tally(hits, len(faulty) - hits, alarms + misplaced, clean - alarms)

    flagged = sum(bool(answer) for _, answer in faulty)
    placed = sum(truth.keys() == answer.keys() for truth, answer in faulty)
    right = [truth[at] == answer[at] for truth, answer in faulty for at in truth if at in answer]
    return Scores(
        detection=tally(placed),
        correction=tally(sum(truth == answer for truth, answer in faulty)),
        strict=tally(placed, flagged - placed),
        yes_or_no=tally(flagged),
        flag_everything=Tally(len(faulty), 0, clean),
        first_suggestion=share(sum(right), len(right)),
    )


def score_fixes(
    truths: Sequence[Iterable[Edit]], answers: Sequence[Iterable[Edit]]
) -> tuple[float, float]:
    """The share of flagged texts in which every edit is right, and the share of errors fixed."""
    pairs = [(set(truth), set(answer)) for truth, answer in zip(truths, answers, strict=True)]
    right = [answer <= truth for truth, answer in pairs if answer]
    fixed = [edit in answer for truth, answer in pairs for edit in truth]
    return share(sum(right), len(right)), share(sum(fixed), len(fixed))


def score_kind(
    kind: TypoKind, truths: Sequence[Iterable[Edit]], answers: Sequence[Iterable[Edit]]
) -> tuple[Tally, float]:
    """A tally of single errors of one kind, and how often a hit's first suggestion is right."""
    counts = Counter[str]()
    for truth, answer in zip(truths, answers, strict=True):
        wanted, given = ({e for e in edits if e.kind == kind} for edits in (truth, answer))
        true, found = ({edit.start for edit in edits} for edits in (wanted, given))
        counts.update(hits=len(true & found), misses=len(true - found), alarms=len(found - true))
        counts.update(right=len(wanted & given))
    tally = Tally(counts["hits"], counts["misses"], counts["alarms"])
    return tally, share(counts["right"], tally.hits)


def answered(text: str, typos: Iterable[Typo], threshold: float) -> list[Edit]:
    """The edits that a result's first suggestions make."""
    return [
        settle(text, Edit(typo["start"], typo["end"], typo["kind"], typo["suggestions"][0]))
        for typo in typos
        if typo["probability"] >= threshold
    ]


def by_place(edits: Iterable[Edit]) -> Mapping[tuple[int, int], str]:
    """The bake-offs know only wrong characters, so a swap is two of them."""
    places: dict[tuple[int, int], str] = {}
    for start, end, kind, replacement in edits:
        if kind == "swapped":
            places |= {(start, start + 1): replacement[0], (end - 1, end): replacement[-1]}
        else:
            places[start, end] = replacement
    return places
