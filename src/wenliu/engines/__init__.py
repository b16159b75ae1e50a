"""The inference boundary: Triton over gRPC, or the same exports in this process."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from pydantic import ValidationError

from wenliu.runtime.concurrency import all_or_first_error
from wenliu.schemas.errors import WenliuError
from wenliu.schemas.manifest import MANIFEST, Frozen, Manifest, TaskManifest
from wenliu.tensors.arrays import Array, Tensors
from wenliu.tensors.batching import (
    TOKEN_BUDGET,
    Windows,
    group_by_length,
    group_by_total,
    pack,
    pad,
)

SHIPPED_MODELS = (Path(__file__).parents[1] / "model_repo").resolve()
MANIFEST_OUTPUT = "manifest__0"

M_co = TypeVar("M_co", bound=Frozen, covariant=True)


@dataclass(frozen=True)
class Model(Generic[M_co]):
    name: str
    version: int
    manifest: M_co


class Engine(Protocol):
    async def models(self) -> Sequence[Model[Manifest]]:
        """The newest version of every model that is served."""

    async def require_ready(self) -> None:
        """Raise `Unavailable` unless it can serve. Answered at once, however long its queues."""

    async def infer(self, model: Model[Manifest], inputs: Tensors) -> Sequence[Array]:
        """The outputs after the manifest, from exactly this model.

        Raises `Unavailable` if it cannot be reached or is no longer the one that is served, and
        `InferenceFailed` if it raised.
        """

    async def close(self) -> None: ...


async def infer_windows(
    engine: Engine,
    model: Model[Manifest],
    columns: Tensors,
    windows: Windows,
    budget: int = TOKEN_BUDGET,
) -> list[tuple[Array, Sequence[Array]]]:
    """Run windows in length-sorted batches; for each, its window indices and its outputs."""
    # Two calls keep the model busy; more would make other texts queue behind a long one.
    calls = asyncio.Semaphore(2)
    packed = isinstance(model.manifest, TaskManifest) and model.manifest.packed
    lay_out = pack if packed else pad

    async def infer(group: Array) -> tuple[Array, Sequence[Array]]:
        async with calls:
            return group, await engine.infer(model, lay_out(columns, windows[group]))

    if packed:
        return await all_or_first_error(map(infer, group_by_total(windows.lengths)))
    # The cheaper a model's tokens, the larger its budget, and the more padding a call is worth.
    groups = group_by_length(windows.lengths, budget, most_padding=budget // 3)
    return await all_or_first_error(map(infer, groups))


def model_folders(repository: Path) -> list[Path]:
    """Other people's models, and folders such as `.git`, are passed over."""
    folders = [
        config.parent
        for config in sorted(repository.glob("*/config.pbtxt"))
        if MANIFEST_OUTPUT.encode() in config.read_bytes() and versions(config.parent)
    ]
    if not folders:
        raise WenliuError(f"{repository} holds no wenliu model (<name>/<version>/model.pt).")
    return folders


def versions(folder: Path) -> list[int]:
    """A model's versions, oldest first."""
    names = (file.parent.name for file in folder.glob("*/model.pt"))
    return sorted(int(name) for name in names if name.isdecimal())


def read_manifest(name: str, stored: bytes) -> Manifest:
    try:
        return MANIFEST.validate_json(stored)
    except ValidationError as error:
        problem = error.errors()[0]
        raise WenliuError(
            f"Model {name} has a manifest that this release cannot read "
            f"({problem['loc']}: {problem['msg']}). Upgrade wenliu."
        ) from None
