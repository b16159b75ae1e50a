"""Sum up a classifier's answers, in the same way on validation texts and on live ones."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from wenliu.schemas.manifest import ValidationProfile
from wenliu.tasks.kind import Finding


@dataclass(frozen=True)
class Tally:
    texts: int
    labels: Counter[str]  # a skipped text counts under its reason
    probabilities: list[float]  # of the texts that were not skipped

    @classmethod
    def of(cls, findings: Sequence[Finding]) -> "Tally":
        labels = Counter([each.get("skipped") or each["label"] for each in findings])
        if findings and "labels" in findings[0]:  # of which `label` is the first
            labels.update([label for each in findings for label in each["labels"][1:]])
        sure = [each["probability"] for each in findings if each["probability"] is not None]
        return cls(len(findings), labels, sure)

    def profile(self) -> ValidationProfile:
        shares = {label: round(count / self.texts, 4) for label, count in self.labels.most_common()}
        confidence = sum(self.probabilities) / max(len(self.probabilities), 1)
        return ValidationProfile(shares=shares, confidence=round(confidence, 4))
