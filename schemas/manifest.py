"""What a model says of itself.

The manifest is stored inside the TorchScript file and is the first output of every call, so labels,
thresholds and text settings always come from the very weights that answered.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from wenliu.schemas.messages import Language


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Segmenter(Frozen):
    """How the model's training text was cut into words."""

    name: Literal["rjieba", "jieba", "english"]
    dictionary: tuple[str, ...] = ()


class Probe(Frozen):
    """A text with a known answer: its `label`, its `has_error`, or its one aspect."""

    text: str
    answer: str | bool


class Gate(Frozen):
    """The task does not apply when the last logit, as a probability, exceeds the threshold."""

    reason: Literal["not_a_question", "no_opinion", "unsure"]
    threshold: float


class ValidationProfile(Frozen):
    """How the model answered its validation texts, against which live answers show drift."""

    shares: dict[str, float] = Field(description="Of texts, by label or by reason for a skip.")
    confidence: float = Field(description="The mean `probability` of the texts not skipped.")


class TaskManifest(Frozen):
    format: Literal[1] = 1
    kind: str
    task: str = Field(pattern=r"^[A-Za-z0-9][\w-]*$")
    lang: Language
    segmenter: Segmenter
    window: int = Field(gt=0, description="The longest row: in words, or characters for typos.")
    probe: Probe
    packed: bool = Field(False, description="Whether it takes rows end to end, as well as padded.")
    reads_tags: bool = Field(True, description="If not, its text need only be cut, not tagged.")

    @property
    def model_name(self) -> str:
        return f"{self.task}_{self.lang}"


class ClassifierManifest(TaskManifest):
    kind: Literal["classifier"] = "classifier"
    labels: tuple[str, ...] = Field(description="The label of each logit; repeats are summed.")
    fine_labels: tuple[str, ...] = Field((), description="The fine label of each logit, if any.")
    gate: Gate | None = None
    validation: ValidationProfile | None = None


class MultiLabelManifest(ClassifierManifest):
    """Each logit is its own label's log odds.

    It is a kind of its own, so that an older worker refuses the model and does not misread it.
    """

    kind: Literal["multi_label"] = "multi_label"  # type: ignore[assignment]


class TypoManifest(TaskManifest):
    kind: Literal["typo"] = "typo"
    threshold: float
    corrections: tuple[tuple[str, str], ...] = Field(
        (), description="Learnt wrong and right forms."
    )


class AspectManifest(TaskManifest):
    kind: Literal["aspect"] = "aspect"
    aspects: tuple[str, ...]
    threshold: float


class SecondStageManifest(Frozen):
    """The second stage of typo detection. It serves no task of its own."""

    format: Literal[1] = 1
    threshold: float

    @property
    def model_name(self) -> str:
        return "typo_verifier_zh"


class CorrectorManifest(SecondStageManifest):
    """Reads whole sentences beside the detector's candidates, and finds wrong characters itself."""

    kind: Literal["corrector"] = "corrector"
    window: int = Field(gt=0, description="The longest row, in characters.")
    choices: int = Field(gt=0, description="How many of the detector's suggestions it weighs.")


class VerifierManifest(SecondStageManifest):
    """Only rescores the detector's candidates, as the exports of 0.1.0 do."""

    kind: Literal["verifier"] = "verifier"
    context: int = Field(gt=0, description="Characters read on each side of a candidate.")
    floor: float = Field(description="A less probable candidate is not worth rescoring.")


Manifest = Annotated[
    ClassifierManifest
    | MultiLabelManifest
    | TypoManifest
    | AspectManifest
    | CorrectorManifest
    | VerifierManifest,
    Field(discriminator="kind"),
]
MANIFEST: TypeAdapter[Manifest] = TypeAdapter(Manifest)
