"""A detector that learns a few sentences by heart, and a verifier around a random BERT."""

import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from transformers import BertConfig, BertForMaskedLM, BertTokenizer

from support.tiny import Tiny
from wenliu.schemas.manifest import Probe, TypoManifest
from wenliu.training.loop import Schedule, fit
from wenliu.training.networks.typo import TypoSettings
from wenliu.training.typo import detector, fitting, verifier
from wenliu.training.typo.alphabet import Alphabet, code_points
from wenliu.training.typo.confusions import fit_confusions
from wenliu.training.typo.corpus import Source
from wenliu.training.typo.evidence import Evidence
from wenliu.training.typo.injection import Kind, Mark, Marked, mark_pair
from wenliu.training.typo.ngrams import NgramCounts, count_tables

CLEAN = ["今天的天气很好", "我们明天再去图书馆看书", "他已经到家了", "这个问题需要认真研究一下"]
FAULTY = [
    mark_pair("今天的天汽很好", CLEAN[0]),
    Marked("我们明天再去图馆书看书", (Mark(7, Kind.SWAPPED),)),
    Marked("他已经经到家了", (Mark(3, Kind.REDUNDANT),)),
    Marked("这个问题需要认真究一下", (Mark(8, Kind.MISSING, "研"),)),
]
SENTENCES = [*FAULTY, *map(Marked, CLEAN)]
ALPHABET = Alphabet.count([sentence.text for sentence in SENTENCES] + ["在以甜"], 100)
ERRORS = [("气", "汽"), ("气", "汽"), ("再", "在"), ("已", "以")]


@cache
def tiny_detector():
    torch.manual_seed(0)
    ngrams = NgramCounts(ALPHABET, count_tables(ALPHABET, [CLEAN], {}, 12)[:1])
    evidence = Evidence(ALPHABET, fit_confusions(ALPHABET, ERRORS, {}), ngrams)
    settings = TypoSettings(embedding=16, filters=8, hidden=8, layers=2, dropout=0)
    network = detector.Detector(ALPHABET, evidence, settings)
    (batch,) = fitting.encode(Source(SENTENCES, [-1] * len(SENTENCES)))
    loss = partial(fitting.loss, network)
    schedule = Schedule(epochs=1, learning_rate=0.02)
    fit(network, lambda *_: [batch] * 120, loss, lambda: 0, schedule)
    manifest = TypoManifest(
        task="typo",
        lang="zh",
        segmenter=fitting.SEGMENTER,
        window=32,
        probe=Probe(text=FAULTY[0].text, answer=True),
        threshold=0.5,
    )
    return Tiny(
        detector.ServedDetector(manifest, network),
        {name: batch[name] for name in detector.INPUTS},
        detector.OUTPUTS,
        {sentence.text: bool(sentence.marks) for sentence in SENTENCES},
    )


def save_bert(folder):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "，", "1", "##2"]
    tokens += [character for character in ALPHABET.characters if character > "一"]
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(tokens),
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=32,
        initializer_range=0.3,
    )
    BertForMaskedLM(config).save_pretrained(folder)
    BertTokenizer({token: index for index, token in enumerate(tokens)}).save_pretrained(folder)
    return folder


@cache
def tiny_verifier():
    """It serves no task alone, so it has no answers."""
    with tempfile.TemporaryDirectory() as folder:
        reader = verifier.MaskedReader(str(save_bert(Path(folder))))
    texts = [sentence.text for sentence in FAULTY]
    sample = {
        "characters": np.stack([code_points(text.ljust(11, "\0")) for text in texts]),
        "lengths": np.array([len(text) for text in texts]),
        "columns": np.array([sentence.marks[0].place for sentence in FAULTY]),
        "kinds": np.array([sentence.marks[0].kind - 1 for sentence in FAULTY]),
        "probabilities": np.float32([0.9, 0.5, 0.2, 0.1]),
        "suggestions": np.tile(code_points("气研在"), (4, 1)),
        "confidences": np.log(np.float32([[0.5, 0.3, 0.2]] * 4)),
    }
    served = verifier.ServedVerifier(reader, verifier.Adapter.shipped())
    return Tiny(served, sample, verifier.OUTPUTS, {})


TINY = {"typo": tiny_detector, "verifier": tiny_verifier}
