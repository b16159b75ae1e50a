import re

import numpy as np
import pytest
import torch

from wenliu.schemas.manifest import ClassifierManifest, Gate, Probe, Segmenter
from wenliu.tensors.batching import pad
from wenliu.training.classifiers import teachers
from wenliu.training.classifiers.augmentation import variants
from wenliu.training.classifiers.calibration import finish
from wenliu.training.classifiers.dataset import Dataset, labelled, opening
from wenliu.training.classifiers.encoding import commonest, encode
from wenliu.training.classifiers.fitting import train
from wenliu.training.classifiers.ngrams import NgramFeatures, Ngrams, hashed_ngrams
from wenliu.training.classifiers.patterns import Patterns
from wenliu.training.classifiers.served import Scorer
from wenliu.training.classifiers.validation import Validation
from wenliu.training.classifiers.vectors import Table, WordVectors
from wenliu.training.datasets import hold_out
from wenliu.training.loop import Schedule, to_tensors
from wenliu.training.networks.question import QuestionSettings

ENGLISH = Segmenter(name="english")


def vectors_for(texts, width=8):
    torch.manual_seed(0)
    lexicon = commonest(encode(texts, ENGLISH), 100, 100)
    words = Table(torch.randn(len(lexicon.words), 5), 3, width)
    return WordVectors(lexicon, words, Table(None, len(lexicon.pieces), width), 0.0)


def inputs_for(texts):
    encoded = encode(texts, ENGLISH)
    return pad(encoded.columns, encoded.windows(64))


def test_folded_vectors_equal_the_trained_ones_for_known_and_unknown_words():
    vectors = vectors_for(["the delivery was quick", "the parcel"]).eval()
    inputs = to_tensors(inputs_for(["the deliveries were quickly zzz", "parcel"]), vectors)
    folded = vectors.folded()
    found, expected = (v(inputs["words"], inputs["pieces"]) for v in (folded, vectors))
    torch.testing.assert_close(found, expected, atol=2.5 * folded.step, rtol=0)
    assert not torch.equal(found[0, 1], found[0, 4]), "an unknown word's pieces are read"


def test_ngrams_know_word_order_and_ignore_padding():
    inputs = inputs_for(["a b a b a", "b a", "a b"])
    slots = hashed_ngrams(
        *(torch.from_numpy(inputs[n]) for n in ("words", "pieces")), False, 1 << 20
    )
    long, backward, forward = ([n for n in row if n] for row in slots.tolist())
    assert (len(long), len(set(long))) == (12, 6)  # a, b, ab, ba, aba, bab
    assert len(forward) == len(backward) == 3
    assert set(forward) != set(backward)
    assert set(forward) | set(backward) < set(long)


def test_inner_pairs_match_different_words_that_share_two_characters():
    texts = encode(["快递员", "快递"], Segmenter(name="rjieba", dictionary=("快递员",)))
    inputs = pad(texts.columns, texts.windows(64))
    columns = [torch.from_numpy(inputs[name]) for name in ("words", "pieces")]

    def shared(inner_pairs):
        longer, shorter = hashed_ngrams(*columns, True, 1 << 20, inner_pairs).tolist()
        return len(set(longer) & set(shorter) - {0})

    assert (shared(False), shared(True)) == (2, 3)


@pytest.mark.parametrize("inner_pairs", [False, True])
def test_served_ngrams_compute_the_features_that_they_were_fitted_on(inner_pairs):
    texts = encode(["质量很好很好", "太差了，不推荐购买", "好"], Segmenter(name="rjieba"))
    features = NgramFeatures.of(texts, 64, most=20, with_pieces=True, inner_pairs=inner_pairs)
    weights = np.random.default_rng(0).normal(size=(len(features.idf), 3))
    ngrams = Ngrams(features, weights, np.zeros(3))
    served = ngrams(**to_tensors(pad(texts.columns, texts.windows(64)), ngrams))
    np.testing.assert_allclose(served[features.owners], features.matrix @ weights, atol=0.03)


def test_finishing_calibrates_the_probabilities_and_records_them():
    classes, words = ["no", "yes"], [f"word{n}" for n in range(40)]
    taught = [{"text": f"{label} {word}", "label": label} for label in classes for word in words]
    # A fifth of the validation labels contradict the datasets.
    noisy = [
        {**r, "label": classes[r["label"] == "no"]} if n % 5 == 0 else r
        for n, r in enumerate(taught)
    ]
    manifest = ClassifierManifest(
        task="answer",
        lang="en",
        segmenter=ENGLISH,
        window=8,
        probe=Probe(text="yes", answer="yes"),
        labels=tuple(classes),
        gate=Gate(reason="no_opinion", threshold=0.5),
    )
    validation = Validation.of(manifest, {"noisy": labelled(noisy, classes)})
    datasets = [
        labelled(taught, classes, repeats=5),
        Dataset([f"so {w}" for w in words], None, 0, 5),
    ]
    vectors = vectors_for([text for dataset in datasets for text in dataset.texts])
    scorer = Scorer(vectors, QuestionSettings(8, 0, 8).network(3))
    train(scorer, datasets, validation, Schedule(epochs=1, learning_rate=0.03), batch_words=16)

    served = finish(scorer, validation)
    confidences = (
        torch.from_numpy(validation.logits(served.scorer, "noisy")[:, :2]).softmax(1).amax(1)
    )
    assert confidences.mean() == pytest.approx(0.8, abs=0.03)
    recorded = ClassifierManifest.model_validate_json(served.manifest.numpy().tobytes()).validation
    assert recorded.shares == {"no": 0.5, "yes": 0.5}
    assert recorded.confidence == pytest.approx(float(confidences.mean()), abs=1e-3)


def test_copies_of_a_text_are_held_out_together():
    rows = [{"text": form.format(n)} for n in range(300) for form in ("Text {}!", "ｔｅｘｔ{}")]
    training, validation = ({opening(r["text"]) for r in side} for side in hold_out(rows, 10))
    assert training.isdisjoint(validation)
    assert 15 < len(validation) < 45


def test_a_dataset_drops_a_held_out_text_even_when_it_was_cut_short():
    review = "The room was small, the lift was broken, and nobody at the desk cared."
    dataset = Dataset([review, "Fine."], np.eye(2)).without(
        frozenset([opening(review[:50].upper())])
    )
    assert (dataset.texts, dataset.labels.tolist()) == (["Fine."], [1])


@pytest.mark.parametrize("lang", ["zh", "en"])
def test_every_pattern_expands_fully(lang):
    patterns = Patterns(lang, {"name": ["Ada"], "phrase": ["made tea"]})
    sections = "statements", "revision", "questions"
    rows = [row for section in sections for row in patterns.sentences(section, 30)]
    texts = [row["text"] for row in rows + patterns.head_noun_questions(3)]
    assert [text for text in texts if not text or re.search(r"[(){}|]", text)] == []


def test_variants_swap_content_words_and_keep_function_words():
    words = [f"noun{a}{b}" for a in "abcdef" for b in "abcdef"]
    made = variants(
        ["which nounaa is it"], ENGLISH, words, torch.eye(36) + 1, frozenset(["which"]), 99
    )
    assert len(made) > 10
    assert all(re.fullmatch("which noun.. is it", text) for text in made)


def test_a_teacher_is_asked_only_about_new_texts(tmp_path):
    asked = []

    def teacher(texts):
        asked.extend(texts)
        return [torch.ones(len(text), 1) for text in texts]

    teachers.remembered(lambda: teacher, tmp_path / "kept.pt")(["a", "bb", "a"])
    again = teachers.remembered(lambda: teacher, tmp_path / "kept.pt")(["ccc", "bb"])
    assert [rows.sum() for rows in again] == [3, 2]
    assert asked == ["a", "bb", "ccc"]


def test_a_fine_tuned_teacher_learns_its_labels(tmp_path):
    from transformers import BertConfig, BertModel, BertTokenizer

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "who", "where", "is", "it"]
    BertTokenizer({token: n for n, token in enumerate(tokens)}).save_pretrained(tmp_path)
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=9, intermediate_size=16, **sizes)).save_pretrained(tmp_path)
    plan = teachers.FineTuning(str(tmp_path), 2, 1, 40, 1e-2, spans=lambda text: [(0, 3)])
    texts, labels = ["Who is it", "where is it", "who it", "where it"], [0, 1, 0, 1]
    # The whole text has one label, and its first word the other.
    examples = [(text, torch.eye(2)[[n, 1 - n]] > 0) for text, n in zip(texts, labels, strict=True)]
    teacher = teachers.fine_tuned(plan, examples, examples, [2], tmp_path / "teacher.pt")
    assert [rows.argmax(1).tolist() for rows in teacher(texts)] == [[n, 1 - n] for n in labels]
