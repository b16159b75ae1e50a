"""Cheap stages before the network, on texts that are packed end to end."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from wenliu.engines.in_process import read_exports
from wenliu.schemas.manifest import ClassifierManifest, Gate, Probe, Segmenter
from wenliu.tensors.batching import pack, pad
from wenliu.training.classifiers.dataset import Dataset
from wenliu.training.classifiers.encoding import encode
from wenliu.training.classifiers.exits import with_skim_exit
from wenliu.training.classifiers.packing import groups
from wenliu.training.classifiers.patterns import everyday
from wenliu.training.classifiers.served import Cascade, Stage
from wenliu.training.classifiers.validation import Validation

ENGLISH = Segmenter(name="english")
TEXTS = ["a", "a b", "a b c"]
NO_BIAS = torch.zeros(2, 3)


class ByLength(torch.nn.Module):
    """The logits of a text of one word, of two, and of three."""

    def __init__(self, *logits):
        super().__init__()
        self.logits, self.read = torch.tensor(logits), None

    def forward(self, words, pieces, tags, lengths):
        self.read = lengths.tolist(), words.count_nonzero()
        return self.logits[lengths - 1]


def tensors(texts, segmenter, lay_out):
    encoded = encode(texts, segmenter)
    inputs = lay_out(encoded.columns, encoded.windows(128))
    return {name: torch.from_numpy(array) for name, array in inputs.items()}


def two_stages(first, second):
    alone, both = torch.ones(1, 2, 3), torch.ones(2, 2, 3)
    return Cascade([Stage(first, alone, NO_BIAS, 2.0), Stage(second, both, NO_BIAS)])


@pytest.mark.parametrize("lay_out", [pad, pack])
def test_a_stage_reads_only_the_texts_of_which_the_one_before_is_unsure(lay_out):
    # Sure of a skip, unsure of the class, and sure of both.
    first = ByLength([0.0, 0.0, 3.0], [0.0, 1.0, -5.0], [0.0, 3.0, -3.0])
    network = ByLength(*[[9.0, 0.0, 0.0]] * 3)
    logits = two_stages(first, network)(**tensors(TEXTS, ENGLISH, lay_out))
    assert network.read == ([2], 2)
    torch.testing.assert_close(logits, torch.tensor([[0.0, 0, 3], [9, 1, -5], [0, 3, -3]]))


def test_a_rounding_error_at_the_margin_hardly_moves_the_answer():
    first = ByLength(*([0.0, 0.0, 2.0 + error] for error in (-1e-6, 0, 1e-6)))
    cascade = two_stages(first, ByLength(*[[0.0, 0.0, -4.0]] * 3))
    skips = cascade(**tensors(TEXTS, ENGLISH, pack))[:, -1].sigmoid()
    assert skips.max() - skips.min() < 1e-4


@pytest.mark.parametrize(("wrong_by", "exits"), [(1.6, [1.75, -math.inf]), (9.0, [-math.inf])])
def test_a_skim_answers_only_above_the_margins_of_its_mistakes(wrong_by, exits):
    manifest = ClassifierManifest(
        task="answer",
        lang="en",
        segmenter=ENGLISH,
        window=8,
        probe=Probe(text="a", answer="yes"),
        labels=("no", "yes"),
        gate=Gate(reason="no_opinion", threshold=0.5),
    )
    network = ByLength(*[[0.0, 0.1, -20.0]] * 3)
    skim = ByLength([0.0, 8.0, -20.0], [wrong_by, 0.0, -20.0], [0.0, 1.0, -20.0])
    validation = Validation.of(manifest, {"texts": Dataset(TEXTS)})
    stages = with_skim_exit([Stage(network, torch.ones(1, 2, 3), NO_BIAS)], skim, validation)
    assert Cascade(stages).exits == exits


@given(st.lists(st.integers(1, 512), min_size=1, max_size=80))
def test_groups_hold_every_word_once_and_in_order(sizes):
    lengths, found = torch.tensor(sizes), {}
    for texts, places, own in groups(lengths):
        assert len(places).bit_count() == 1
        assert not own[len(texts) :].any()
        assert places.max() < lengths.sum()
        found |= {int(t): places[row, : own[row]].tolist() for row, t in enumerate(texts)}
    assert [place for text in sorted(found) for place in found[text]] == list(range(sum(sizes)))


def test_the_shipped_classifiers_answer_padded_rows_as_packed_ones():
    """Workers of 0.1.0 pad, and go on running while the models are replaced."""
    texts = [row["text"] for row in everyday("zh")]
    modules = {model.name: module for model, module in read_exports()}
    for name in ("question_zh", "sentiment_zh"):
        inputs = (tensors(texts, Segmenter(name="rjieba"), lay_out) for lay_out in (pad, pack))
        with torch.inference_mode(), torch.jit.optimized_execution(False):
            padded, packed = (modules[name](**each)[1] for each in inputs)
        torch.testing.assert_close(padded, packed, atol=1e-4, rtol=0)
