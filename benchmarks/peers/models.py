"""What a peer can run. Each model imports its own packages, so that none needs another's."""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import msgspec
import numpy as np
import rjieba
from more_itertools import chunked, map_reduce

from benchmarks.peers import Answer
from wenliu import Wenliu
from wenliu.schemas.messages import Request
from wenliu.tensors.arrays import softmax

NO_OPINION = "no_opinion"
OPINIONS = ("negative", "positive", NO_OPINION)
SETTINGS = "settings.json"  # in a model's folder
LABEL = "__label__"  # fastText's prefix
_BERT_BATCH_TOKENS = 512

Classify = Callable[[list[str]], Iterable[tuple[str, float]]]
"""For each text, one of `OPINIONS` and its probability."""


class _Message(msgspec.Struct):
    id: int
    text: str


def our_models() -> Answer:
    """Through the public API: on Triton if `WENLIU_TRITON` is set, and otherwise in-process."""
    wenliu = Wenliu()

    def answer(values: Sequence[bytes]) -> Iterable[Sequence[dict]]:
        requests = ((None, Request.model_validate(msgspec.msgpack.decode(v))) for v in values)
        return (results for _, results in wenliu.stream(requests))

    return answer


def fasttext(folder: Path) -> Answer:
    from fasttext import load_model

    model, tokens = load_model(str(folder / "model.bin")), _settings(folder)["tokens"]

    def classify(texts: list[str]) -> Iterable[tuple[str, float]]:
        labels, probabilities = model.predict([spaced(text, tokens) for text in texts])
        pairs = zip(labels, probabilities, strict=True)
        return ((label[0].removeprefix(LABEL), float(share[0])) for label, share in pairs)

    return _answering(classify)


def spaced(text: str, tokens: str) -> str:
    """A line for fastText, of `words` or `characters`."""
    text = text.lower()
    return " ".join(rjieba.cut(text) if tokens == "words" else text).replace("\n", " ")


def snownlp(folder: Path) -> Answer:
    from snownlp.sentiment import classify as positivity

    band = _settings(folder)["no_opinion"]
    return _answering(lambda texts: (in_band(positivity(text), *band) for text in texts))


def in_band(positivity: float, low: float, high: float) -> tuple[str, float]:
    """SnowNLP has two classes, so a score between the bounds is taken for no opinion."""
    label = "negative" if positivity < low else "positive" if positivity > high else NO_OPINION
    return label, max(positivity, 1 - positivity)


def bert(folder: Path) -> Answer:
    """The folder holds the settings for one kind of text, and its parent the model."""
    import onnxruntime
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # more would spin while they wait
    session = onnxruntime.InferenceSession(folder.parent / "model.onnx", options)
    tokenizer = Tokenizer.from_file(str(folder.parent / "tokenizer.json"))
    least = _settings(folder)["least_no_opinion"]

    def classify(texts: list[str]) -> Iterable[tuple[str, float]]:
        ids = [each.ids for each in tokenizer.encode_batch_fast([text.lower() for text in texts])]
        logits = np.empty((len(texts), len(OPINIONS)))
        # A batch holds texts of one length, so nothing is spent on padding.
        for length, alike in map_reduce(range(len(ids)), lambda row: len(ids[row])).items():
            for rows in chunked(alike, _BERT_BATCH_TOKENS // length):
                (logits[rows],) = session.run(None, {"ids": np.array([ids[row] for row in rows])})
        shares = softmax(logits)
        shares[shares[:, -1] < least, -1] = 0
        return ((OPINIONS[row.argmax()], float(row.max())) for row in shares)

    return _answering(classify)


MODELS = {"wenliu": our_models, "fasttext": fasttext, "snownlp": snownlp, "bert": bert}


def _answering(classify: Classify) -> Answer:
    decode = msgspec.msgpack.Decoder(_Message).decode

    def answer(values: Sequence[bytes]) -> Iterable[Sequence[dict]]:
        messages = list(map(decode, values))
        found = classify([message.text for message in messages])
        for message, (label, probability) in zip(messages, found, strict=True):
            result = {"id": message.id, "task": "sentiment"}
            if label == NO_OPINION:
                result.update(label=None, probability=None, skipped=label)
            else:
                result.update(label=label, probability=probability)
            yield (result,)

    return answer


def _settings(folder: Path) -> dict:
    return json.loads((folder / SETTINGS).read_text())
