"""The fine-tuned BERT that teaches our Chinese models, as an int8 graph for ONNX Runtime."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from wenliu.training.chinese.teacher import OPINIONS, PLAN
from wenliu.training.classifiers.teachers import MAX_TOKENS


class _Opinions(nn.Module):
    """The teacher's sentiment head, for texts of one length."""

    def __init__(self, checkpoint: Path) -> None:
        super().__init__()
        bert = AutoModel.from_pretrained(PLAN.encoder, attn_implementation="eager")
        layers = bert.encoder.layer[: PLAN.layers]
        tuned = torch.load(checkpoint, map_location="cpu", mmap=True)["best"]
        self.head = nn.Linear(bert.config.hidden_size, len(tuned["head.bias"]))
        nn.ModuleDict({"layers": layers[PLAN.frozen :], "head": self.head}).load_state_dict(tuned)
        self.encoder = nn.Sequential(bert.embeddings, *layers)

    def forward(self, ids: Tensor) -> Tensor:
        return self.head(self.encoder(ids).mean(1))[:, : len(OPINIONS)]


def export(folder: Path, checkpoint: Path) -> dict[str, object]:
    tokenizer = AutoTokenizer.from_pretrained(PLAN.encoder).backend_tokenizer
    tokenizer.enable_truncation(MAX_TOKENS)
    tokenizer.save(str(folder / "tokenizer.json"))
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        exact = Path(scratch, "float32.onnx")
        torch.onnx.export(
            _Opinions(checkpoint).eval(),
            (torch.ones(2, 8, dtype=torch.int64),),
            exact,
            input_names=["ids"],
            dynamic_axes={"ids": {0: "texts", 1: "tokens"}},
            dynamo=False,
        )
        quantize_dynamic(exact, folder / "model.onnx", ["MatMul"], per_channel=True)
    return {"encoder": PLAN.encoder, "layers": PLAN.layers, "most_tokens": MAX_TOKENS}


def threshold(_: Path, kind: str) -> dict[str, float]:
    """As the recipe reads the teacher: whoever writes a review nearly always has an opinion."""
    return {"least_no_opinion": 0.8 if kind == "reviews" else 0}
