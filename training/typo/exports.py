"""Write a detector into a model repository, and read one back to train it further."""

from pathlib import Path
from typing import Any

import torch

from wenliu.engines import versions
from wenliu.engines.in_process import load_module
from wenliu.schemas.manifest import TypoManifest
from wenliu.tensors.arrays import Tensors
from wenliu.training.export import export
from wenliu.training.typo.alphabet import Alphabet
from wenliu.training.typo.detector import Detector, Sizes
from wenliu.training.typo.fitting import encode
from wenliu.training.typo.injection import Marked
from wenliu.training.typo.served import INPUTS, OUTPUTS, ServedDetector


def sample_inputs(manifest: TypoManifest) -> Tensors:
    (batch,) = encode([Marked(manifest.probe.text)])
    return {name: batch[name] for name in INPUTS}


def export_detector(
    detector: Detector, manifest: TypoManifest, repository: Path, packed: bool = True
) -> None:
    export(ServedDetector(manifest, detector), sample_inputs(manifest), OUTPUTS, repository, packed)


def read_detector(repository: Path) -> tuple[Detector, Alphabet, TypoManifest] | None:
    """The newest `typo_zh`, unless there is none of this design."""
    folder = repository / "typo_zh"
    if not (found := versions(folder)):
        return None
    exported: Any = load_module(folder / str(found[-1]) / "model.pt")
    if not hasattr(exported.detector, "context"):
        return None
    characters = "".join(map(chr, exported.detector.code_point_of_id.tolist()))
    counts = torch.exp(3 * exported.detector.screen.frequency).double().numpy()
    alphabet = Alphabet(characters, counts / counts.min())  # only their ratios were kept
    detector = Detector(alphabet, Sizes())
    detector.load_state_dict(exported.detector.state_dict())
    manifest = TypoManifest.model_validate_json(exported.manifest.numpy().tobytes())
    return detector.eval(), alphabet, manifest
