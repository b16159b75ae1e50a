"""Write a network into a Triton model repository, as TorchScript."""

import io
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn

from wenliu.engines import MANIFEST_OUTPUT, SHIPPED_MODELS, versions
from wenliu.schemas.errors import WenliuError
from wenliu.schemas.manifest import Manifest
from wenliu.tensors.arrays import Tensors
from wenliu.training.repository import staging_host

_TRITON_TYPES = {
    torch.bool: "TYPE_BOOL",
    torch.uint8: "TYPE_UINT8",
    torch.int32: "TYPE_INT32",
    torch.int64: "TYPE_INT64",
    torch.float32: "TYPE_FP32",
}

_CONFIG = """\
platform: "pytorch_libtorch"
# Workers send length-sorted batches, whose shapes Triton's own batcher could not merge.
max_batch_size: 0
{tensors}
# The profiling executor would stall on each of the first few shapes.
parameters {{ key: "DISABLE_OPTIMIZED_EXECUTION" value {{ string_value: "true" }} }}
parameters {{ key: "INFERENCE_MODE" value {{ string_value: "true" }} }}
parameters {{ key: "INTRA_OP_THREAD_COUNT" value {{ string_value: "1" }} }}
model_warmup {{
  name: "zeros"
  batch_size: 1
{warmup}
}}
"""


class Served(nn.Module):
    """What is exported: `forward` takes named tensors and returns `(self.manifest, *outputs)`.

    It must also run on all-zero inputs, `lengths` too, which is how Triton warms a model up.
    """

    manifest: Tensor

    def __init__(self, manifest: Manifest) -> None:
        super().__init__()
        stored = bytearray(manifest.model_dump_json().encode())
        self.register_buffer("manifest", torch.frombuffer(stored, dtype=torch.uint8).clone())
        self.model_name = manifest.model_name


def export(
    served: Served, sample: Tensors, outputs: Sequence[str], repository: Path, packed: bool = True
) -> Path:
    """Add the model's next version, whole or not at all, and return the version's folder.

    `sample` is any batch of inputs, and `outputs` names those that follow the manifest. A scratch
    copy is written much sooner if not `packed`.
    """
    with warnings.catch_warnings(action="ignore"):  # TorchScript's deprecation notice
        scripted = torch.jit.script(served.cpu().eval())
        stored = io.BytesIO()
        torch.jit.save(scripted, stored)
    inputs = {name: torch.from_numpy(array) for name, array in sample.items()}
    names = [MANIFEST_OUTPUT, *(f"{name}__{n}" for n, name in enumerate(outputs, start=1))]
    with torch.inference_mode():
        config = _config(inputs, dict(zip(names, scripted(**inputs), strict=True)))
        scripted(**{name: torch.zeros(_least(t), dtype=t.dtype) for name, t in inputs.items()})

    folder = repository / served.model_name
    version = str(max(versions(folder), default=0) + 1)
    with _staging(folder) as staged:
        (staged / version).mkdir(parents=True)
        (staged / "config.pbtxt").write_text(config, "utf-8")
        _deflate(stored, staged / version / "model.pt", packed)
        if folder.exists():
            (staged / "config.pbtxt").replace(folder / "config.pbtxt")
            (staged / version).rename(folder / version)
        else:
            staged.rename(folder)
    return folder / version


def add_shipped_models(repository: Path) -> None:
    """Copy in each shipped model that the repository lacks, so that it can be served as it is."""
    for config in SHIPPED_MODELS.glob("*/config.pbtxt"):
        if not (folder := repository / config.parent.name).exists():
            with _staging(folder) as staged:
                shutil.copytree(config.parent, staged)
                staged.rename(folder)


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """Where to build a model's folder, on the repository's own file system.

    A killed run leaves it behind. Triton passes over a stray folder inside a model's, but takes one
    at the top for a broken model; so that is used only while the repository is empty.
    """
    repository = folder.parent
    try:
        repository.mkdir(parents=True, exist_ok=True)
        for stray in repository.glob(".export-*"):
            shutil.rmtree(stray)
        host = staging_host(repository)
        with tempfile.TemporaryDirectory(dir=host, prefix=".export-") as scratch:
            yield Path(scratch, folder.name)
    except OSError as error:
        raise WenliuError(f"Cannot write {folder}: {error.strerror}.") from None


def _least(tensor: Tensor) -> list[int]:
    """The shape of one row of one token."""
    return [1 if axis < 2 else size for axis, size in enumerate(tensor.shape)]


def _config(inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor]) -> str:
    def declare(role: str, name: str, tensor: Tensor) -> str:
        dims = [-1 if axis < 2 else size for axis, size in enumerate(tensor.shape)]
        return f'{role} {{ name: "{name}" data_type: {_TRITON_TYPES[tensor.dtype]} dims: {dims} }}'

    tensors = [declare("input", *pair) for pair in inputs.items()]
    tensors += [declare("output", *pair) for pair in outputs.items()]
    warmup = [
        f'  inputs {{ key: "{name}" value {{ data_type: {_TRITON_TYPES[tensor.dtype]} '
        f"dims: {_least(tensor)} zero_data: true }} }}"
        for name, tensor in inputs.items()
    ]
    return _CONFIG.format(tensors="\n".join(tensors), warmup="\n".join(warmup))


def _deflate(stored: io.BytesIO, file: Path, packed: bool) -> None:
    """torch reads deflated records but does not write them for tensors.

    Its debug records, which hold the paths of this machine's source files, are left out.
    """
    method = zipfile.ZIP_DEFLATED if packed else zipfile.ZIP_STORED
    with zipfile.ZipFile(stored) as source, zipfile.ZipFile(file, "w") as target:
        for name in source.namelist():
            if not name.endswith(".debug_pkl"):
                target.writestr(zipfile.ZipInfo(name), source.read(name), method)
