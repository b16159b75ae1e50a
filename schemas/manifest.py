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

    reason: Literal["not_a_question", "no_opinion"]
    threshold: float


class TaskManifest(Frozen):
    format: Literal[1] = 1
    kind: str
    task: str = Field(pattern=r"^[A-Za-z0-9][\w-]*$")
    lang: Language
    segmenter: Segmenter
    window: int = Field(gt=0, description="The longest row: in words, or characters for typos.")
    probe: Probe

    @property
    def model_name(self) -> str:
        return f"{self.task}_{self.lang}"


class ClassifierManifest(TaskManifest):
    kind: Literal["classifier"] = "classifier"
    labels: tuple[str, ...] = Field(description="The label of each logit; repeats are summed.")
    fine_labels: tuple[str, ...] = Field((), description="The fine label of each logit, if any.")
    gate: Gate | None = None


class TypoManifest(TaskManifest):
    kind: Literal["typo"] = "typo"
    threshold: float


class AspectManifest(TaskManifest):
    kind: Literal["aspect"] = "aspect"
    aspects: tuple[str, ...]
    threshold: float


class VerifierManifest(Frozen):
    """The second stage of typo detection. It serves no task of its own."""

    format: Literal[1] = 1
    kind: Literal["verifier"] = "verifier"
    context: int = Field(gt=0, description="Characters read on each side of a candidate.")
    floor: float = Field(description="A less probable candidate is not worth rescoring.")
    threshold: float

    @property
    def model_name(self) -> str:
        return "typo_verifier_zh"


Manifest = Annotated[
    ClassifierManifest | TypoManifest | AspectManifest | VerifierManifest,
    Field(discriminator="kind"),
]
MANIFEST: TypeAdapter[Manifest] = TypeAdapter(Manifest)
