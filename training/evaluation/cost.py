"""A classifier's forward pass against BERT-base's, on the same texts and one thread."""

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer

from wenliu.engines.in_process import read_exports
from wenliu.schemas.manifest import ClassifierManifest
from wenliu.tensors.batching import group_by_length
from wenliu.training.classifiers.encoding import encode
from wenliu.training.classifiers.sentences import some
from wenliu.training.evaluation.benchmarks import Benchmark
from wenliu.training.hub import CHINESE_BERT

BERT = {"zh": CHINESE_BERT, "en": "google-bert/bert-base-uncased"}
BERT_TOKENS = 6000  # the sample's size: about a quarter of a minute of BERT
BERT_BATCH_TOKENS = 512


def compare(repository: Path, benchmark: Benchmark) -> str:
    """Tokenising is not timed, and both models get length-sorted batches."""
    manifest, module = next(
        (manifest, module)
        for model, module in read_exports(repository)
        if isinstance(manifest := model.manifest, ClassifierManifest)
        and (manifest.task, manifest.lang) == (benchmark.task, benchmark.lang)
    )
    tokenizer = AutoTokenizer.from_pretrained(BERT[manifest.lang])
    texts = [row["text"] for row in some(benchmark.rows, 1000)]
    tokens = tokenizer(texts, truncation=True)["input_ids"]
    lengths = np.array([len(ids) for ids in tokens])
    lengths = lengths[np.cumsum(lengths) <= BERT_TOKENS]
    padded = [
        tokenizer.pad({"input_ids": [tokens[row] for row in rows]}, return_tensors="pt")
        for rows in group_by_length(lengths, BERT_BATCH_TOKENS)
    ]
    encoded = encode(texts[: len(lengths)], manifest.segmenter)
    batches = [
        {name: torch.from_numpy(array) for name, array in inputs.items()}
        for _, inputs in encoded.batches(encoded.windows(manifest.window))
    ]
    # The weights do not change the cost, so only the configuration is downloaded.
    bert = AutoModel.from_config(AutoConfig.from_pretrained(BERT[manifest.lang])).eval()
    ours, theirs = _seconds(module, batches * 50) / 50, _seconds(bert, padded)
    return (
        f"  forward pass: {len(lengths) / ours:,.0f} texts a CPU-second, {theirs / ours:,.0f} "
        f"times BERT-base's {len(lengths) / theirs:.1f}"
    )


def _seconds(model: Callable[..., object], batches: Sequence[Mapping[str, object]]) -> float:
    torch.set_num_threads(1)
    with torch.inference_mode(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
        model(**batches[-1])
        started = time.process_time()
        for batch in batches:
            model(**batch)
    return time.process_time() - started
