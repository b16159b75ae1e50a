"""The training loop of every network that is served."""

import copy
import math
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
import torch
from rich.console import Console
from rich.progress import Progress
from torch import Tensor, nn

from wenliu.tensors.arrays import Array, Tensors
from wenliu.tensors.batching import group_by_length

Batch = TypeVar("Batch")

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adadelta": torch.optim.Adadelta,
    "adagrad": partial(torch.optim.Adagrad, initial_accumulator_value=1),
    "adam": partial(torch.optim.Adam, fused=True),
    "adamw": partial(torch.optim.AdamW, fused=True),
    "rmsprop": partial(torch.optim.RMSprop, alpha=0.9),
}


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float = 1e-3
    optimizer: Literal["adadelta", "adagrad", "adam", "adamw", "rmsprop"] = "adamw"
    weight_decay: float = 0.0
    clip: float | None = 1.0
    anneal: bool = True  # warm up, then fall linearly to 0; otherwise a constant rate
    patience: int | None = None  # stop after this many epochs without a better score
    seed: int = 0


@dataclass
class History:
    """Each epoch's mean training loss, validation score, and whatever else was observed."""

    losses: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    observed: list[dict[str, float]] = field(default_factory=list)

    @property
    def epochs_since_best(self) -> int:
        return int(np.argmax(self.scores[::-1])) if self.scores else 0


def fit(
    network: nn.Module,
    batches: Callable[[int, np.random.Generator], Iterable[Batch]],
    loss: Callable[[Batch], Tensor],
    validate: Callable[[], float],
    schedule: Schedule,
    *,
    name: str = "training",
    checkpoint: Path | None = None,
    observe: Callable[[], dict[str, float]] = dict,
) -> History:
    """Train on `DEVICE`, and leave the best-scoring weights in `network`, on the CPU, in eval mode.

    `batches(epoch, random)` is listed once an epoch, so large inputs are best made inside `loss`.
    `validate` and `observe` run in eval mode without gradients; a higher score is better. A run
    resumes from its checkpoint, which is written after every epoch, as if it had never stopped.
    """
    network.to(DEVICE)
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimizer = _OPTIMIZERS[schedule.optimizer](
        trained, lr=schedule.learning_rate, weight_decay=schedule.weight_decay
    )
    history, best = History(), copy.deepcopy(network.state_dict())
    if checkpoint and checkpoint.exists():
        saved = torch.load(checkpoint, map_location=DEVICE)
        network.load_state_dict(saved["network"])
        optimizer.load_state_dict(saved["optimizer"])
        history, best = History(**saved["history"]), saved["best"]

    with Progress(console=Console(stderr=True), transient=True) as progress:
        bar = progress.add_task(name, total=schedule.epochs, completed=len(history.scores))
        for epoch in range(len(history.scores), schedule.epochs):
            if history.epochs_since_best >= (schedule.patience or math.inf):
                break
            random = np.random.default_rng([schedule.seed, epoch])
            torch.manual_seed(int(random.integers(1 << 62)))
            listed, total = list(batches(epoch, random)), 0.0
            network.train()
            for step, batch in enumerate(listed, start=1):
                done = epoch + step / len(listed)
                for group in optimizer.param_groups:
                    group["lr"] = _learning_rate(schedule, done / schedule.epochs)
                optimizer.zero_grad()
                batch_loss = loss(batch)
                batch_loss.backward()
                if schedule.clip:
                    nn.utils.clip_grad_norm_(trained, schedule.clip)
                optimizer.step()
                total += batch_loss.item()
                progress.update(bar, completed=done)

            network.eval()
            with torch.no_grad():
                history.scores.append(float(validate()))
                history.observed.append(observe())
            history.losses.append(total / len(listed))
            if history.epochs_since_best == 0:
                best = copy.deepcopy(network.state_dict())
            print(
                f"{name}: epoch {epoch + 1}/{schedule.epochs}, "
                f"loss {history.losses[-1]:.4f}, validation {history.scores[-1]:.4f}",
                file=sys.stderr,
            )
            if checkpoint:
                state = {"network": network.state_dict(), "optimizer": optimizer.state_dict()}
                save_whole({**state, "history": vars(history), "best": best}, checkpoint)

    network.load_state_dict(best)
    network.cpu().eval()
    return history


def shuffled_batches(
    lengths: Array,
    tokens: int,
    random: np.random.Generator,
    repeats: Array | float = 1.0,
    pairs: Array | None = None,
) -> list[Array]:
    """An epoch's batches of rows of like length, each row drawn `repeats` times on average.

    Rows with one number in `pairs` stand side by side, and count as being of the first's length.
    """
    draws = (repeats + random.random(len(lengths))).astype(int)
    drawn = random.permutation(np.repeat(np.arange(len(lengths)), draws))
    lengths = lengths[drawn]
    if pairs is not None:
        _, firsts, places = np.unique(pairs[drawn], return_index=True, return_inverse=True)
        order = np.argsort(firsts[places], kind="stable")
        drawn, lengths = drawn[order], lengths[firsts[places][order]]
    groups = list(group_by_length(lengths, tokens, most_padding=tokens, most_rows=128))
    return [drawn[groups[index]] for index in random.permutation(len(groups))]


def mixed_precision() -> torch.autocast:
    """bfloat16 where the processor has it. Elsewhere it is emulated, and slower than float32."""
    native = DEVICE.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=native)


def to_tensors(arrays: Tensors, network: nn.Module) -> dict[str, Tensor]:
    """Arrays as tensors on the network's device."""
    device = next(chain(network.parameters(), network.buffers())).device
    return {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}


def _learning_rate(schedule: Schedule, share_done: float) -> float:
    warm_up = 0.03
    if not schedule.anneal:
        return schedule.learning_rate
    return schedule.learning_rate * min(share_done / warm_up, (1 - share_done) / (1 - warm_up))


def save_whole(state: object, file: Path) -> None:
    """A killed run leaves the old file or the new one, never a part."""
    file.parent.mkdir(parents=True, exist_ok=True)
    unfinished = file.with_suffix(".partial")
    torch.save(state, unfinished)
    unfinished.replace(file)
