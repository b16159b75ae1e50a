"""Run a model repository's TorchScript files in this process."""

import asyncio
import os
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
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
    def __init__(self, repository: Path = SHIPPED_MODELS) -> None:
        exports = read_exports(repository)
        self._models = [export.model for export in exports]
        self._modules = {export.model.name: export.module for export in exports}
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
    exports = []
    for folder in model_folders(repository):
        version = versions(folder)[-1]
        module = load_module(folder / str(version) / "model.pt")
        manifest = read_manifest(folder.name, module.manifest.numpy().tobytes())
        exports.append(Export(Model(folder.name, version, manifest), module))
    return exports


def load_module(file: Path) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):  # TorchScript's deprecation notice
            return torch.jit.load(file)
    except (RuntimeError, ValueError) as error:
        raise WenliuError(f"{file} is not a TorchScript model: {error}") from None
