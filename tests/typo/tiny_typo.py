"""A detector that learns a few sentences by heart, and a verifier around a random BERT."""

import tempfile
from functools import cache, partial
from pathlib import Path

import torch
from transformers import BertConfig, BertForMaskedLM, BertTokenizer

from support.tiny import Tiny
from wenliu.schemas.manifest import Probe, TypoManifest
from wenliu.training.loop import Schedule, fit
from wenliu.training.networks.typo import TypoSettings
from wenliu.training.typo import fitting, served, verifier
from wenliu.training.typo.alphabet import Alphabet, code_points
from wenliu.training.typo.bert import Bert
from wenliu.training.typo.confusions import fit_prior, with_errors
from wenliu.training.typo.detector import Detector, Sizes
from wenliu.training.typo.injection import Kind, Mark, Marked, mark_pair
from wenliu.training.typo.lexicon import Lexicon
from wenliu.training.typo.ngrams import count_ngrams, sentence_ids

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
CONFUSIONS = with_errors(fit_prior(ALPHABET, ERRORS, {"shape": [("书", "个")]}), ALPHABET, ERRORS)
NETWORK = TypoSettings(embedding=8, filters=4, pooling=1, hidden=4, layers=1, dropout=0)
SIZES = Sizes(14, 12, 14, 12, 12, 12, NETWORK)
LEXICON = Lexicon(
    words=["今天", "天气", "的", "图书馆", "认真研究", "天", "气"],
    syllables=[("jin", "tian"), ("tian", "qi"), (), (), (), (), ()],
    probabilities=torch.tensor([-2.0, -3, -1, -4, -5, -3, -3.5]),
    backoffs=torch.tensor([-0.5, -0.25, -0.5, 0, 0, 0, 0]),
    pairs=torch.tensor([[0, 2], [2, 1]]),
    pair_probabilities=torch.tensor([-0.5, -2]),
    triples=torch.tensor([[0, 2, 1]]),
    triple_probabilities=torch.tensor([-1.0]),
)


@cache
def tiny_detector():
    torch.manual_seed(0)
    detector, text = Detector(ALPHABET, SIZES), sentence_ids(ALPHABET, CLEAN * 8)
    detector.screen.ngrams.add(count_ngrams(text))
    detector.screen.use_lexicon(ALPHABET, LEXICON, text)
    detector.screen.use_confusions(CONFUSIONS)
    LEXICON.fill(detector.words, ALPHABET)

    def overfit(part, loss, batch):
        schedule = Schedule(epochs=1, learning_rate=0.01)
        fit(part, lambda *_: [batch] * 100, partial(loss, part), lambda: 0, schedule)

    overfit(detector.screen, fitting.screen_loss, fitting.sample_places(detector, SENTENCES * 30))
    detector.least_doubt = detector.least_gain = -12.0
    examples = fitting.Examples.join(list(fitting.extract(detector, SENTENCES)))
    detector.ranker.deviation += examples.edits.features.std(0)
    overfit(detector.ranker, fitting.ranker_loss, examples)
    (batch,) = fitting.encode(SENTENCES)
    manifest = TypoManifest(
        task="typo",
        lang="zh",
        segmenter=fitting.SEGMENTER,
        window=32,
        probe=Probe(text=FAULTY[0].text, answer=True),
        threshold=0.5,
    )
    return Tiny(
        served.ServedDetector(manifest, detector.eval()),
        {name: batch[name] for name in served.INPUTS},
        served.OUTPUTS,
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
        bert = Bert(str(save_bert(Path(folder))))
    sample = verifier.sample_inputs([sentence.text for sentence in FAULTY])
    sample["suggestions"][0, 4], sample["chances"][0, 4] = code_points("气研在"), [0.5, 0.3, 0.1]
    return Tiny(
        verifier.ServedVerifier(bert, verifier.Adapter.shipped()), sample, served.OUTPUTS, {}
    )


TINY = {"typo": tiny_detector, "verifier": tiny_verifier}
