"""A convolution that is taught to answer as a classifier's BiLSTM does, for much less work."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from wenliu.schemas.manifest import ClassifierManifest
from wenliu.tensors.arrays import Array
from wenliu.tensors.batching import Windows, group_by_total, pack
from wenliu.training.classifiers.dataset import Dataset, all_repeats, all_texts
from wenliu.training.classifiers.encoding import Encoded, encode
from wenliu.training.classifiers.packing import end_to_end, rounded_up
from wenliu.training.classifiers.served import Grouped
from wenliu.training.loop import Schedule, fit, to_tensors

FILTERS, HIDDEN = 64, 128
SCHEDULE = Schedule(epochs=4, learning_rate=6e-3, weight_decay=0.01)
BATCH_WORDS = 4096
TEMPERATURE = 2.0


class Skim(nn.Module):
    """Filters read three words at a time, and a text is their peaks and their sums."""

    def __init__(self, vectors: nn.Module, width: int, outputs: int) -> None:
        super().__init__()
        self.vectors = vectors
        # With channels last, as the vectors already lie, nothing has to be transposed.
        self.filters = nn.Conv2d(width, FILTERS, (1, 3)).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.hidden, self.output = nn.Linear(2 * FILTERS + 1, HIDDEN), nn.Linear(HIDDEN, outputs)

    def forward(self, words: Tensor, pieces: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        texts, owners = len(lengths), torch.repeat_interleave(lengths)
        # A blank word stands on each side of a text, so that no filter sees another text's words.
        places = torch.arange(len(owners), device=owners.device) + owners
        size = rounded_up(len(owners) + texts, 4)
        words, pieces = [
            _spread(end_to_end(column, lengths), places + 1, size + 2)[None]
            for column in (words, pieces)
        ]
        image = self.vectors(words, pieces)[None].permute(0, 3, 1, 2)
        found = self.filters(image)[0, :, 0].t().relu_()  # [size, FILTERS]

        slots = _spread(owners + 1, places, size)[:, None].expand_as(found)  # 0 for the blanks
        peaks = found.new_zeros(texts + 1, found.size(1)).scatter_reduce_(0, slots, found, "amax")
        sums = torch.embedding_bag(found, places, lengths.cumsum(0) - lengths)[0]
        pooled = torch.cat([peaks[1:], sums.log1p(), lengths[:, None].log()], dim=1)
        logits: Tensor = self.output(self.hidden(pooled).relu_())
        return logits


def _spread(column: Tensor, places: Tensor, size: int) -> Tensor:
    return column.new_zeros([size] + list(column.shape[1:])).index_copy_(0, places, column)  # noqa: RUF005


def taught_skim(
    network: Grouped, datasets: Sequence[Dataset], manifest: ClassifierManifest
) -> Skim:
    """It learns from the network's logits on these texts. Their own labels play no part."""
    texts = encode(all_texts(datasets), manifest.segmenter)
    windows = _examples(texts, all_repeats(datasets), manifest.window)

    def read(scorer: nn.Module, rows: Array) -> Tensor:
        logits: Tensor = scorer(**to_tensors(pack(texts.columns, windows[rows]), scorer)).cpu()
        return logits / TEMPERATURE

    answers = torch.empty(len(windows), len(manifest.labels) + 1)
    with torch.no_grad():
        for rows in group_by_total(windows.lengths):
            answers[rows] = read(network, rows)

    def loss(rows: Array) -> Tensor:
        given, skips = read(skim, rows), answers[rows, -1].sigmoid()
        classes = answers[rows, :-1].softmax(1)
        gate = functional.binary_cross_entropy_with_logits(given[:, -1], skips, reduction="none")
        label = functional.cross_entropy(given[:, :-1], classes, reduction="none")
        # A skipped text's label hardly matters, and a long text saves more when it is answered.
        worth = torch.from_numpy(windows.lengths[rows]).sqrt() / 4
        return ((gate + label * (1.1 - skips)) * worth).mean()

    def batches(_: int, random: np.random.Generator) -> list[Array]:
        count = windows.lengths.sum() // BATCH_WORDS + 1
        return np.array_split(random.permutation(len(windows)), count)

    torch.manual_seed(0)
    skim = Skim(network.vectors, network.vectors.get_buffer("words").size(1), answers.size(1))
    sample = np.arange(0, len(windows), len(windows) // 2000 + 1)
    fit(skim, batches, loss, lambda: -float(loss(sample)), SCHEDULE, name="skim")
    return skim


def _examples(texts: Encoded, repeats: Array, longest: int) -> Windows:
    """A draw of the texts, and some of them again, shifted to run into their neighbours.

    The network is too sure of texts that it was trained on, and those mixtures are new to it.
    """
    random, windows = np.random.default_rng(0), texts.windows(longest)
    drawn = np.flatnonzero(random.random(len(windows)) < 2 * repeats[windows.owners])
    again = drawn[random.random(len(drawn)) < 0.5]
    chosen = windows[np.concatenate([drawn, again])]
    shifts = np.r_[np.zeros(len(drawn)), random.uniform(-0.7, 0.7, len(again))] * chosen.lengths
    starts = (chosen.starts + shifts.astype(int)).clip(0, texts.lengths.sum() - chosen.lengths)
    return Windows(chosen.owners, starts, chosen.lengths)
