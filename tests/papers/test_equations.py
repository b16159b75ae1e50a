"""Each component against a slow, literal reading of its paper, one unpadded text at a time."""

import math
from collections import Counter

import numpy as np
import pytest
import torch

from wenliu.training.classifiers import embeddings
from wenliu.training.networks.layers import Pooling
from wenliu.training.networks.sentiment import SentimentSettings, refine, sparsify, standardise
from wenliu.training.networks.typo import TypoSettings
from wenliu.training.papers import embeddings as published
from wenliu.training.papers import question

LENGTHS = [7, 4, 1]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def lstm(cell, inputs, hidden=None):
    """Equations 2 to 7 of the question paper, without the peephole."""
    memory = torch.zeros(cell.hidden_size)
    hidden = torch.zeros(cell.hidden_size) if hidden is None else hidden
    states = []
    for x in inputs:
        sums = (
            cell.weight_ih_l0 @ x + cell.bias_ih_l0 + cell.weight_hh_l0 @ hidden + cell.bias_hh_l0
        )
        i, f, candidate, o = sums.chunk(4)
        memory = i.sigmoid() * candidate.tanh() + f.sigmoid() * memory
        hidden = o.sigmoid() * memory.tanh()
        states.append(hidden)
    return states


def joined(ahead, back):
    return [torch.cat(pair) for pair in zip(ahead, reversed(back), strict=True)]


def literal_question(network, settings, words, tags):
    zero, half = torch.zeros(settings.word_width), settings.context // 2
    steps = []
    for t in range(len(words)):
        window = [words[n] if 0 <= n < len(words) else zero for n in range(t - half, t + half + 1)]
        tag = [network.tags.weight[int(tags[t])]] if settings.tag_width else []
        steps.append(torch.cat(window + tag))
    states = lstm(network.lstm.ahead, steps)
    if settings.bidirectional:
        states = joined(states, lstm(network.lstm.back, steps[::-1]))
    return network.output(sum(states) / len(states))


def pearson(a, b):
    return np.corrcoef(a.detach(), b.detach())[0, 1]


def literal_survivors(states, redundant_above, kept_share):
    refined = [
        t
        for t, state in enumerate(states)
        if all(pearson(state, earlier) <= redundant_above for earlier in states[:t])
    ]
    mean = sum((states[t] - states[t].mean()) / states[t].std() for t in refined) / len(refined)
    ranked = sorted(refined, key=lambda t: -pearson(states[t], mean))
    return sorted(ranked[: math.ceil(round(kept_share * len(refined), 6))])


def literal_sentiment(network, settings, words):
    steps = list(words)
    for depth, layer in enumerate(network.layers):
        handed = None
        for _ in range(max(settings.loops, 1)):
            ahead = lstm(layer.ahead, steps, handed)
            back = lstm(layer.back, steps[::-1], ahead[-1] if settings.loops else None)
            handed = back[-1]
        states = joined(ahead, back)
        if settings.residual:
            below = steps if depth else [torch.cat([network.shortcut(x)] * 2) for x in steps]
            states = [state + x for state, x in zip(states, below, strict=True)]
        steps = states
    if settings.sparse:
        kept = literal_survivors(steps, settings.redundant_above, settings.kept_share)
        steps = [steps[t] for t in kept]
    return network.output(sum(steps) / len(steps))


def gru(cell, inputs):
    """Equations 7 to 10 of the typo paper, with the reset gate where PyTorch puts it."""
    hidden, states = torch.zeros(cell.hidden_size), []
    for x in inputs:
        given = (cell.weight_ih_l0 @ x + cell.bias_ih_l0).chunk(3)
        kept = (cell.weight_hh_l0 @ hidden + cell.bias_hh_l0).chunk(3)
        reset, update = (given[0] + kept[0]).sigmoid(), (given[1] + kept[1]).sigmoid()
        hidden = update * hidden + (1 - update) * (given[2] + reset * kept[2]).tanh()
        states.append(hidden)
    return states


def literal_typo(network, settings, words):
    def features(t):
        """Equations 13 to 15: each width's filters on the words around this one."""
        for width, channel in zip(settings.widths, network.encoder.channels, strict=True):
            around = range(t - (width - 1) // 2, t + width // 2 + 1)
            window = [words[n] if 0 <= n < len(words) else words[0] * 0 for n in around]
            yield channel.filters(torch.cat(window)).relu()

    steps = [torch.cat([*features(t)]) for t in range(len(words))]
    steps = [torch.stack(steps[t : t + settings.pooling]).amax(0) for t in range(len(steps))]
    for layer in network.encoder.layers:
        steps = joined(gru(layer.ahead, steps), gru(layer.back, steps[::-1]))
    return network.output(torch.stack(steps).amax(0))


def batch(width):
    """Padding holds noise, which must not matter."""
    shape = len(LENGTHS), max(LENGTHS)
    return torch.randn(*shape, width), torch.randint(1, 9, shape).byte(), torch.tensor(LENGTHS)


@pytest.mark.parametrize("settings", question.NETWORKS.values(), ids=question.NETWORKS)
def test_each_question_variant_follows_the_equations_when_scripted(settings):
    network = settings.network(7).eval()
    vectors, tags, lengths = batch(settings.word_width)
    expected = [
        literal_question(network, settings, vectors[row, :n], tags[row])
        for row, n in enumerate(LENGTHS)
    ]
    found = torch.jit.script(network)(vectors, tags, lengths)
    torch.testing.assert_close(found, torch.stack(expected))


@pytest.mark.parametrize(
    "variant",
    [
        {"loops": 0, "residual": False, "sparse": False},
        {"loops": 1, "residual": False, "sparse": False},
        {"loops": 2, "residual": False, "sparse": False},
        {"loops": 1, "sparse": False},
        {"loops": 1, "sparse": False, "word_width": 6},
        {"loops": 2, "redundant_above": 0.6},
    ],
    ids=["BiLSTM", "one loop", "two loops", "residual", "residual, equal widths", "full"],
)
def test_each_sentiment_variant_follows_the_equations_when_scripted(variant):
    settings = SentimentSettings(**{"word_width": 10, "hidden": 6, "layers": 3, **variant})
    network = settings.network(2).eval()
    vectors, tags, lengths = batch(settings.word_width)
    expected = [literal_sentiment(network, settings, vectors[r, :n]) for r, n in enumerate(LENGTHS)]
    found = torch.jit.script(network)(vectors, tags, lengths)
    torch.testing.assert_close(found, torch.stack(expected))


def test_the_typo_network_follows_the_equations_when_scripted():
    settings = TypoSettings(embedding=10, filters=4, hidden=5)
    network = settings.network(2).eval()
    vectors, tags, lengths = batch(settings.embedding)
    expected = [literal_typo(network, settings, vectors[row, :n]) for row, n in enumerate(LENGTHS)]
    found = torch.jit.script(network)(vectors, tags, lengths)
    torch.testing.assert_close(found, torch.stack(expected))


def test_refinement_drops_repeats_and_the_sparse_step_keeps_its_share():
    states = torch.randn(1, 13, 16)
    states[0, 5] = 3 * states[0, 2] + 1
    real = torch.arange(13)[None] < 11
    refined = refine(standardise(states), real, 0.95)
    assert refined[0].nonzero().flatten().tolist() == [0, 1, 2, 3, 4, 6, 7, 8, 9, 10]
    kept = sparsify(standardise(states), refined, 0.8)[0].nonzero().flatten().tolist()
    assert len(kept) == 8
    assert kept == literal_survivors(states[0, :11], 0.95, 0.8)


def test_max_and_attention_pooling_read_only_the_chosen_steps():
    steps, chosen = torch.randn(1, 5, 4), torch.tensor([[True, False, True, True, False]])
    read = steps[chosen]
    torch.testing.assert_close(Pooling("max", 4)(steps, chosen)[0], read.amax(0))
    pooling = Pooling("attention", 4)
    expected = (pooling.attention(read).softmax(0) * read).sum(0)
    torch.testing.assert_close(pooling(steps, chosen)[0], expected)


def test_fusion_is_a_weighted_sum_whatever_each_channels_scale():
    channels = [torch.randn(50, 4) for _ in range(3)]
    channels = [(c - c.mean(0)) / (c - c.mean(0)).std() for c in channels]
    fused = embeddings.fuse([channels[0] * 100, channels[1] + 7, channels[2]], (0.2, 0.2, 0.6))
    torch.testing.assert_close(fused, 0.2 * channels[0] + 0.2 * channels[1] + 0.6 * channels[2])


def corpus(texts, entries):
    return embeddings.Corpus(np.concatenate(texts), np.array([len(t) for t in texts]), entries)


def test_cooccurrences_weigh_by_distance_and_stay_within_a_text():
    texts = [[1, 2, 0, 3, 1, 4, 2, 2], [4], [3, 1]]
    expected = Counter()
    for text in texts:
        for i, word in enumerate(text):
            for j, context in enumerate(text):
                if word and context and 0 < abs(i - j) <= embeddings.WINDOW:
                    expected[word, context] += 1 / abs(i - j)
    assert dict(embeddings.cooccurrences(corpus(texts, 4)).todok()) == pytest.approx(expected)


def test_the_glove_loss_is_weighted_least_squares_on_log_counts():
    model, pairs = embeddings.Glove(3, 4), [(1, 2, 3.0), (3, 1, 250.0)]
    expected = 0
    for i, j, count in pairs:
        (*word, bias), (*context, context_bias) = model.words.weight[i], model.contexts.weight[j]
        fitted = sum(a * b for a, b in zip(word, context, strict=True)) + bias + context_bias
        expected += min(1, (count / 100) ** 0.75) * (fitted - math.log(count)) ** 2
    torch.testing.assert_close(model(*map(torch.tensor, zip(*pairs, strict=True))), expected / 2)


def test_the_sswe_loss_is_two_weighted_hinges():
    model = embeddings.Sswe(5, 4, alpha=0.3)
    torch.nn.init.normal_(model.words.weight, std=9)
    rows = [([1, 2, 3], [1, 5, 3], 1), ([4, 1, 2], [4, 3, 2], -1), ([5, 5, 1], [5, 2, 1], -1)]
    expected = 0
    for trigram, corrupted, polarity in rows:
        real, fake = (model.scores(model.words.weight[t].flatten()) for t in (trigram, corrupted))
        expected += 0.3 * max(0, 1 - real[0] + fake[0])
        expected += 0.7 * max(0, 1 - polarity * real[1] + polarity * fake[1])
    torch.testing.assert_close(model(*map(torch.tensor, zip(*rows, strict=True))), expected / 3)


def test_an_interrupted_glove_resumes_to_the_same_vectors(tmp_path, monkeypatch):
    made = corpus(np.random.default_rng(0).integers(1, 9, (40, 6)), 8)
    for epochs in (1, 3):
        monkeypatch.setattr(published, "GLOVE_EPOCHS", epochs)
        resumed = published.glove(made, 4, tmp_path / "checkpoint")
    torch.testing.assert_close(resumed, published.glove(made, 4))


def test_word2vec_and_glove_follow_company_and_sswe_follows_polarity():
    # 1 and 2 are praise, 3 and 4 blame. 1 and 3 are said of one topic, 2 and 4 of another.
    random = np.random.default_rng(0)
    opinions = random.integers(1, 5, 3000)
    texts = [np.insert(random.integers(0, 20, 6) + (5 if n % 2 else 25), 3, n) for n in opinions]
    made = corpus(texts, 44)

    def nearer_by_polarity(vectors):
        unit = torch.nn.functional.normalize(vectors, dim=1)
        return bool(unit[0] @ unit[1] > unit[0] @ unit[2])

    assert not nearer_by_polarity(embeddings.word2vec(made, 8, epochs=30))
    assert not nearer_by_polarity(embeddings.glove(made, 8, epochs=20))
    assert nearer_by_polarity(embeddings.sswe(made, opinions < 3, 8, epochs=5))
    assert not nearer_by_polarity(published.glove(made, 8))
    half_labelled = np.where(opinions < 3, 1, -1) * random.integers(0, 2, len(opinions))
    wide = published.sswe(made, half_labelled, 64)
    assert wide.shape == (44, 64)
    assert nearer_by_polarity(wide)
