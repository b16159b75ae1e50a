from collections import Counter
from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny_typo import ALPHABET, CLEAN, CONFUSIONS, LEXICON, NETWORK

from wenliu.training.networks.typo import ConvolutionalRecurrent, TypoSettings
from wenliu.training.typo import fitting
from wenliu.training.typo.confusions import likely_intended
from wenliu.training.typo.context import MARGIN, ContextModel
from wenliu.training.typo.hashing import HashTable, hashed
from wenliu.training.typo.injection import Kind, Typist, mark_pair
from wenliu.training.typo.misspellings import (
    misspellings,
    without_chat_errors,
    without_misspellings,
)
from wenliu.training.typo.ngrams import NgramCounts, count_ngrams, sentence_ids
from wenliu.training.typo.words import WordModel

TYPIST = Typist(ALPHABET, CONFUSIONS, [[("天气", 1e-4), ("甜汽", 1e-5)]], [("以经", "已经")])


def ids(text):
    return torch.from_numpy(ALPHABET.plain[ALPHABET.ids(text)])


def test_the_graph_reads_back_the_counts_of_every_ngram():
    texts = [CLEAN[0]] * 5 + [CLEAN[1]] * 2 + CLEAN[2:]
    joined, text = "..{}..".format("..".join(texts)), ".他明天的天气很好."
    counts = Counter(joined[at : at + n] for n in (2, 3) for at in range(len(joined)))
    ngrams = [text[at : at + n] for n in (2, 3) for at in range(len(text) - n + 1)]
    table = NgramCounts(20)
    table.add(count_ngrams(sentence_ids(ALPHABET, texts)))
    assert table(ids(text)).tolist() == [counts[each].bit_length() for each in ngrams]


def test_a_table_adds_to_its_counts_and_the_commoner_key_keeps_a_shared_slot():
    table, keys = HashTable(0, value_bits=4, check_bits=11), hashed([torch.arange(2)])
    table.add(keys, torch.tensor([4, 1]))
    table.add(keys, torch.tensor([4, 2]))
    assert table(keys).tolist() == [4, 0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("今天的天气", -2 - 0.5 - 2 - 0.25), ("天气天", -3 - 0.25 - 3), ("天汽", -3 - 7)],
)
def test_the_word_model_scores_the_best_segmentation_with_back_off(text, expected):
    model = WordModel(16, 16)
    LEXICON.fill(model, ALPHABET)
    assert model(ids(text)[:, None])[0].item() == pytest.approx(expected)


def test_the_network_sees_every_character_but_the_one_that_it_judges():
    torch.manual_seed(0)
    network, row = ContextModel(len(ALPHABET), NETWORK), ids(CLEAN[1]).long()

    def query(changed):
        encoded = network(row.index_fill(0, torch.tensor(changed), 1)[None], torch.tensor([11]))
        return network.query(encoded, torch.tensor([MARGIN + 4]), torch.tensor([MARGIN + 6]))

    assert [at for at in range(11) if torch.equal(query([at]), query([at, 5]))] == list(range(11))
    assert [at for at in range(11) if torch.equal(query([at]), query([5]))] == [5]


def test_known_misspellings_are_corrected_only_as_whole_words():
    texts = ["我领了优惠卷", "以经济建设为中心"]
    assert without_misspellings(texts) == ["我领了优惠券", texts[1]]
    chat = ["快递送的很快,我在看看", "我买的是现在看看的那个"]
    assert without_chat_errors(chat) == ["快递送得很快,我再看看", chat[1]]
    listed = misspellings("always") + misspellings("sometimes")
    assert all(len(wrong) == len(right) and wrong != right for wrong, right in listed)


def test_candidates_put_real_errors_first_and_include_unseen_homophones():
    intended, _ = likely_intended(CONFUSIONS, 2)
    first = {typed: ALPHABET.characters[intended[ALPHABET.ids(typed)[0], 0]] for typed in "汽甜"}
    assert first == {"汽": "气", "甜": "天"}


@given(st.text("今天气再已图书,a1", max_size=20), st.integers(0, 6), st.integers(0, 99))
def test_undoing_the_marks_restores_the_text(text, errors, seed):
    mistyped = TYPIST.mistype(text, errors, Random(seed), dict.fromkeys(Kind, 1))
    assert mistyped.corrected() == text
    assert [c for c in mistyped.text if c.isascii()] == [c for c in text if c.isascii()]


def test_the_typist_makes_all_four_kinds():
    dice = Random(0)
    made = {mark.kind for _ in range(200) for mark in TYPIST.mistype(CLEAN[1], 1, dice).marks}
    assert made == set(Kind)


def test_labels_stay_on_their_characters_when_spaces_are_dropped():
    pairs = [
        mark_pair("今 天 的天汽", "今 天 的天气"),
        mark_pair("他以经到了家里", "他已经到了家里"),
    ]
    (batch,) = fitting.encode(pairs)
    marked = batch["kinds"] == Kind.WRONG
    found = zip(batch["characters"][marked], batch["intended"][marked], strict=True)
    assert [chr(typed) + chr(meant) for typed, meant in found] == ["以已", "汽气"]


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
