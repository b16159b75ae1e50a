from collections import Counter
from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny_typo import ALPHABET, CLEAN, ERRORS

from wenliu.training.networks.typo import ConvolutionalRecurrent, TypoSettings
from wenliu.training.typo import fitting
from wenliu.training.typo.confusions import fit_confusions, likely_intended
from wenliu.training.typo.corpus import Source
from wenliu.training.typo.evidence import neighbours
from wenliu.training.typo.injection import Kind, Typist, mark_pair
from wenliu.training.typo.ngrams import NgramCounts, count_tables

CONFUSIONS = fit_confusions(ALPHABET, ERRORS, {"shape": [("书", "个"), ("图", "问")]})
TYPIST = Typist(ALPHABET, CONFUSIONS, {"天气": 90, "甜汽": 30})


def counts_around(tables, table, text):
    """[characters, 5] log counts."""
    far_left, left, typed, right, far_right, _ = neighbours(
        torch.tensor(ALPHABET.ids(text))[None].long()
    )
    context = [far_left, left, right, far_right]
    found = NgramCounts(ALPHABET, tables)(context, typed[:, None], torch.full_like(typed, table))
    return found.squeeze(2).T


def test_the_graph_reads_back_the_counts_of_every_ngram():
    texts = [CLEAN[0]] * 5 + [CLEAN[1]] * 2 + CLEAN[2:]
    joined, text = "..{}..".format(".".join(texts)), "他明天的天气很好"
    counts = Counter(joined[at : at + n] for n in (2, 3) for at in range(len(joined)))
    padded = f"..{text}.."
    spans = [(0, 2), (-1, 1), (0, 3), (-1, 2), (-2, 1)]
    expected = [
        [counts[padded[at + a : at + b]].bit_length() for a, b in spans]
        for at in range(2, len(text) + 2)
    ]
    assert counts_around(count_tables(ALPHABET, [texts], {}, 16), 0, text).tolist() == expected


def test_a_folds_table_has_not_counted_that_fold():
    tables = count_tables(ALPHABET, [[CLEAN[0]], [CLEAN[2]]], {}, 16)
    seen = [bool(counts_around(tables, table, CLEAN[0])[3].any()) for table in range(3)]
    assert seen == [True, False, True]


def test_candidates_put_real_errors_first_and_include_unseen_homophones():
    ids, _ = likely_intended(CONFUSIONS, 2)
    first = {typed: ALPHABET.characters[ids[ALPHABET.ids(typed)[0], 0]] for typed in "汽甜"}
    assert first == {"汽": "气", "甜": "天"}


@given(st.text("今天气再已图书,a1", max_size=20), st.integers(0, 6), st.integers(0, 99))
def test_undoing_the_marks_restores_the_text(text, errors, seed):
    typed, marks = TYPIST.mistype(text, errors, Random(seed), dict.fromkeys(Kind, 1))
    characters = list(typed)
    for at, kind, intended in reversed(marks):
        if kind is Kind.SWAPPED:
            characters[at : at + 2] = characters[at + 1], characters[at]
        else:
            characters[at : at + (kind is not Kind.MISSING)] = intended
    assert "".join(characters) == text
    assert [c for c in typed if c.isascii()] == [c for c in text if c.isascii()]


def test_the_typist_makes_all_four_kinds():
    dice = Random(0)
    made = {mark.kind for _ in range(200) for mark in TYPIST.mistype(CLEAN[1], 1, dice).marks}
    assert made == set(Kind)


def test_labels_stay_on_their_characters_when_spaces_are_dropped():
    pairs = [
        mark_pair("今 天 的天汽", "今 天 的天气"),
        mark_pair("他以经到了家里", "他已经到了家里"),
    ]
    (batch,) = fitting.encode(Source(pairs, [0, 4]))
    marked = batch["kinds"] == Kind.WRONG
    found = zip(batch["characters"][marked], batch["intended"][marked], strict=True)
    assert [chr(typed) + chr(meant) for typed, meant in found] == ["汽气", "以已"]
    assert batch["tables"].tolist() == [1, 5]


@pytest.mark.parametrize(
    "variant",
    [
        {},
        {"widths": (4,), "layers": 1, "pooling": 3},
        {"widths": (), "cell": "rnn", "bidirectional": False},
        {"widths": (), "cell": "lstm", "bidirectional": False, "layers": 4},
        {"widths": (), "cell": "gru"},
    ],
)
def test_each_of_the_papers_variants_scripts_and_ignores_padding(variant):
    torch.manual_seed(0)
    network = ConvolutionalRecurrent(
        TypoSettings(embedding=6, filters=4, hidden=5, **variant)
    ).eval()
    steps, lengths = torch.randn(3, 7, 6), torch.tensor([7, 3, 1])
    together = torch.jit.script(network)(steps, lengths)
    assert together.shape == (3, 7, network.outputs)
    for row, length in enumerate(lengths):
        alone = network(steps[row : row + 1, :length], length[None])
        np.testing.assert_allclose(together[row, :length].detach(), alone[0].detach(), atol=1e-5)
