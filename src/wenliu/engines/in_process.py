"""Run a model repository's TorchScript files in this process."""

import asyncio
import io
import os
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch

from wenliu.engines import SHIPPED_MODELS, Model, model_folders, read_manifest, versions
from wenliu.schemas.errors import InferenceFailed, WenliuError
from wenliu.schemas.manifest import Manifest
from wenliu.tensors.arrays import Array, Tensors

# torch keeps a compiled LSTM kernel for each of the last 1,024 shapes, in two caches. Our shapes
# seldom repeat, so these would only fill memory. Each variable is read at the first LSTM call.
for _cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_cache, "64")


class Export(NamedTuple):
    model: Model[Manifest]
    module: Any


class InProcessEngine:
    """A model is unpacked at its first call, as most runs use only some of them."""

    def __init__(self, repository: Path = SHIPPED_MODELS) -> None:
        self._models = []
        self._stored: dict[str, tuple[Path, bytes]] = {}  # read now, in case the folder changes
        self._modules: dict[str, Any] = {}
        for model, file, content in _newest(repository):
            self._models.append(model)
            self._stored[model.name] = file, content
        self._thread = ThreadPoolExecutor(1, "inference")
        # torch's threads spin while they wait, which wastes most of a busy or limited machine.
        programs_threads = torch.get_num_threads()
        self._thread.submit(_use_one_thread).result()
        torch.set_num_threads(programs_threads)  # it is also the default for new threads

    async def models(self) -> Sequence[Model[Manifest]]:
        return self._models

    async def require_ready(self) -> None:
        return None

    async def infer(self, model: Model[Manifest], inputs: Tensors) -> Sequence[Array]:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._thread, self._run, model.name, inputs)

    async def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _run(self, name: str, inputs: Tensors) -> Sequence[Array]:
        if name in self._stored:
            self._modules[name] = load_module(*self._stored[name])
            del self._stored[name]
        tensors = {key: torch.from_numpy(array) for key, array in inputs.items()}
        try:
            # The profiling executor would stall on each of the first few shapes.
            with torch.inference_mode(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
                _, *outputs = self._modules[name](**tensors)
        except (RuntimeError, torch.jit.Error) as error:
            raise InferenceFailed(f"{name}: {str(error).strip().splitlines()[-1]}") from None
        return [output.numpy() for output in outputs]


def _use_one_thread() -> None:
    torch.get_num_threads()  # or this thread's first operation would go back to the default
    torch.set_num_threads(1)


def read_exports(repository: Path = SHIPPED_MODELS) -> list[Export]:
    """The newest version of each model."""
    return [
        Export(model, load_module(file, content)) for model, file, content in _newest(repository)
    ]


def load_module(file: Path, content: bytes | None = None) -> Any:
    with _damage_named(file), warnings.catch_warnings(action="ignore"):  # a deprecation notice
        return torch.jit.load(io.BytesIO(content) if content else file)


def _newest(repository: Path) -> Iterator[tuple[Model[Manifest], Path, bytes]]:
    for folder in model_folders(repository):
        version = versions(folder)[-1]
        file = folder / str(version) / "model.pt"
        with _damage_named(file):
            content = file.read_bytes()
            manifest = _stored_manifest(content)
        yield Model(folder.name, version, read_manifest(folder.name, manifest)), file, content


def _stored_manifest(content: bytes) -> bytes:
    """An export is a zip file with a record for each tensor, and the manifest comes early."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for record in map(archive.read, archive.namelist()):
            if record.startswith(b'{"format":'):
                return record
    raise ValueError("it has no manifest")


@contextmanager
def _damage_named(file: Path) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise WenliuError(f"{file} is not a TorchScript model: {error}") from None
