import re

import numpy as np
import pytest
import torch

from wenliu.schemas.manifest import ClassifierManifest, Gate, Probe, Segmenter
from wenliu.tensors.batching import pad
from wenliu.training.classifiers import teachers
from wenliu.training.classifiers.augmentation import variants
from wenliu.training.classifiers.encoding import commonest, encode
from wenliu.training.classifiers.fitting import Exam, finish, teach
from wenliu.training.classifiers.lessons import Lesson, hold_out, labelled, opening
from wenliu.training.classifiers.ngrams import distinct_slots
from wenliu.training.classifiers.patterns import Patterns
from wenliu.training.classifiers.served import Scorer
from wenliu.training.classifiers.vectors import Table, WordVectors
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
    assert not torch.equal(found[0, 1], found[0, 4]), "a stranger's pieces are read"


def test_each_distinct_ngram_counts_once_and_padding_not_at_all():
    words = torch.from_numpy(inputs_for(["a b a b a", "b a", "a b"])["words"])
    long, backward, forward = (
        [n for n in row if n] for row in distinct_slots(words, None, 1 << 20).tolist()
    )
    assert len(long) == len(set(long)) == 6  # a, b, ab, ba, aba, bab
    assert len(forward) == len(backward) == 3
    assert set(forward) != set(backward)
    assert set(forward) | set(backward) < set(long)


def test_finishing_calibrates_and_keeps_the_gate_within_its_allowance():
    classes, words = ["no", "yes"], [f"word{n}" for n in range(40)]
    taught = [{"text": f"{label} {word}", "label": label} for label in classes for word in words]
    # A fifth of the validation labels contradict the lessons, and a tenth look like statements.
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
    doubtful = Lesson([*(row["text"] for row in taught), *(f"so {word}" for word in words[:9])])
    exam = Exam.of(manifest, {"noisy": labelled(noisy, classes), "doubtful": doubtful})
    lessons = [
        labelled(taught, classes, visits=5),
        Lesson([f"so {w}" for w in words], None, False, 5),
    ]
    vectors = vectors_for([text for lesson in lessons for text in lesson.texts])
    scorer = Scorer(vectors, QuestionSettings(8, 0, 8).network(3))
    teach(scorer, lessons, exam, Schedule(epochs=1, learning_rate=0.03), batch_words=16)

    served = finish(scorer, exam, may_skip=0.05)
    confidences = torch.from_numpy(exam.logits(served.scorer, "noisy")[:, :2]).softmax(1).amax(1)
    assert confidences.mean() == pytest.approx(0.8, abs=0.03)
    gate = ClassifierManifest.model_validate_json(bytes(served.manifest.tolist())).gate
    odds = torch.from_numpy(exam.logits(served.scorer, "doubtful")[:, 2]).sigmoid()
    assert gate.threshold > 0.5
    assert (odds > gate.threshold).float().mean() <= 0.07


def test_copies_of_a_text_are_held_out_together():
    rows = [{"text": form.format(n)} for n in range(300) for form in ("Text {}!", "ｔｅｘｔ{}")]
    training, validation = ({opening(r["text"]) for r in side} for side in hold_out(rows, 10))
    assert training.isdisjoint(validation)
    assert 15 < len(validation) < 45


def test_a_lesson_drops_a_held_out_text_even_when_it_was_cut_short():
    review = "The room was small, the lift was broken, and nobody at the desk cared."
    lesson = Lesson([review, "Fine."], np.eye(2)).without(frozenset([opening(review[:50].upper())]))
    assert (lesson.texts, lesson.labels.tolist()) == (["Fine."], [1])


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
        return torch.tensor([[float(len(text))] for text in texts])

    teachers.remembered(lambda: teacher, tmp_path / "kept.pt")(["a", "bb", "a"])
    again = teachers.remembered(lambda: teacher, tmp_path / "kept.pt")(["ccc", "bb"])
    assert again.tolist() == [[3], [2]]
    assert asked == ["a", "bb", "ccc"]


def test_a_fine_tuned_teacher_learns_its_labels(tmp_path):
    from transformers import BertConfig, BertModel, BertTokenizer

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "who", "where", "is", "it"]
    BertTokenizer({token: n for n, token in enumerate(tokens)}).save_pretrained(tmp_path)
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=9, intermediate_size=16, **sizes)).save_pretrained(tmp_path)
    plan = teachers.FineTuning(str(tmp_path), layers=2, frozen=1, epochs=30, learning_rate=3e-3)
    texts, labels = ["Who is it", "where is it", "who", "where"], [0, 1, 0, 1]
    teacher = teachers.fine_tuned(plan, texts, labels, 2, tmp_path / "teacher.pt")
    assert teacher(texts).argmax(1).tolist() == labels
