"""The second stage: a masked language model reads each candidate's place blind."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoConfig, AutoTokenizer, BertForMaskedLM

from wenliu.schemas.errors import WenliuError
from wenliu.schemas.manifest import Frozen, VerifierManifest
from wenliu.tensors.arrays import Tensors
from wenliu.training.export import Served, export
from wenliu.training.networks.layers import real_steps
from wenliu.training.typo.alphabet import CODE_POINTS

OUTPUTS = ("probabilities", "suggestions", "confidences")
CONTEXT = 10
FLOOR = 0.07
# Normalisation made punctuation narrow, which BERT saw wide; and it has no curly quotes.
_AS_PRETRAINED = dict(zip(",!?;:()“”", "，！？；：（）「」", strict=True))


class Adapter(Frozen):
    """All that is fitted: a logistic regression for wrong characters, and one for other kinds."""

    weights: tuple[tuple[float, ...], tuple[float, ...]]
    threshold: float

    @classmethod
    def shipped(cls) -> "Adapter":
        return cls.model_validate_json(files(__package__).joinpath("adapter.json").read_bytes())


class MaskedReader(nn.Module):
    """A Hugging Face BERT's own weights, under a forward pass that TorchScript can compile."""

    tokens: Tensor
    continuations: Tensor

    def __init__(self, source: str) -> None:
        super().__init__()
        model, tokenizer = _load(source)
        vocabulary = tokenizer.get_vocab()
        self.unknown, self.mask = tokenizer.unk_token_id, tokenizer.mask_token_id
        self.opening, self.closing = tokenizer.cls_token_id, tokenizer.sep_token_id
        characters = list(map(chr, range(CODE_POINTS)))
        tokens = [vocabulary.get(_AS_PRETRAINED.get(c, c), self.unknown) for c in characters]
        continuations = [
            vocabulary.get(f"##{c}", self.unknown) * c.isalnum() for c in characters[:128]
        ]
        self.register_buffer("tokens", torch.tensor(tokens))
        self.register_buffer("continuations", torch.tensor([*continuations, 0]))

        embeddings, head = model.bert.embeddings, model.cls.predictions
        self.words, self.normalise = embeddings.word_embeddings, embeddings.LayerNorm
        self.positions = nn.Parameter(
            embeddings.position_embeddings.weight + embeddings.token_type_embeddings.weight[0]
        )
        heads = model.config.num_attention_heads
        self.layers = nn.ModuleList(_Layer(layer, heads) for layer in model.bert.encoder.layer)
        self.head = nn.Sequential(
            head.transform.dense, nn.GELU(), head.transform.LayerNorm, head.decoder
        )

    def token_ids(self, code_points: Tensor) -> Tensor:
        return self.tokens[code_points.clamp(0, self.tokens.size(0) - 1)]

    def forward(self, characters: Tensor, lengths: Tensor, columns: Tensor) -> Tensor:
        """[rows, vocabulary] log probabilities of what stands at each row's masked column."""
        continuations = self.continuations[characters.clamp(0, 128)]
        in_word = (continuations > 0) & (functional.pad(continuations, (1, 0))[:, :-1] > 0)
        ids = torch.where(in_word, continuations, self.token_ids(characters))
        ids = functional.pad(ids, (1, 1), value=float(self.opening))
        rows = torch.arange(ids.size(0), device=ids.device)
        ids[rows, lengths + 1] = self.closing
        ids[rows, columns + 1] = self.mask

        visible = real_steps(lengths + 2, ids.size(1))[:, None, None]
        states = self.normalise(self.words(ids) + self.positions[: ids.size(1)])
        for depth, layer in enumerate(self.layers):
            # Only the mask's state is read, so the last layer computes no other.
            last = depth == len(self.layers) - 1
            queries = states[rows, columns + 1].unsqueeze(1) if last else states
            states = layer(queries, states, visible)
        logits: Tensor = self.head(states[:, 0])
        return logits.log_softmax(1)


class _Layer(nn.Module):
    def __init__(self, layer: Any, heads: int) -> None:
        super().__init__()
        self.heads = heads
        own, merged = layer.attention.self, layer.attention.output
        self.query, self.key, self.value = own.query, own.key, own.value
        self.merge, self.after_attention = merged.dense, merged.LayerNorm
        self.feed = nn.Sequential(layer.intermediate.dense, nn.GELU(), layer.output.dense)
        self.after_feed = layer.output.LayerNorm

    def forward(self, queries: Tensor, states: Tensor, visible: Tensor) -> Tensor:
        query, key, value = [
            part.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for part in [self.query(queries), self.key(states), self.value(states)]
        ]
        attended = functional.scaled_dot_product_attention(query, key, value, visible)
        mixed = self.after_attention(queries + self.merge(attended.transpose(1, 2).flatten(2)))
        outputs: Tensor = self.after_feed(mixed + self.feed(mixed))
        return outputs


class Features(nn.Module):
    """Puts what both stages say of a candidate into one row of features."""

    def __init__(self, reader: MaskedReader) -> None:
        super().__init__()
        self.reader = reader

    def forward(
        self,
        characters: Tensor,
        lengths: Tensor,
        columns: Tensor,
        probabilities: Tensor,
        suggestions: Tensor,
        confidences: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Features [rows, 10], and the language model's log probability of each suggestion."""
        blind = self.reader(characters, lengths, columns)
        blind[:, self.reader.unknown] = -20.0
        typed = self.reader.token_ids(characters.gather(1, columns.unsqueeze(1)))
        own = blind.gather(1, typed).squeeze(1).clamp(-16, -1e-4)
        offered = blind.gather(1, self.reader.token_ids(suggestions)).clamp(min=-20)
        rival = (offered + confidences).logsumexp(1)
        features = [
            torch.ones_like(own),
            torch.logit(probabilities, 1e-4),
            confidences[:, 0],
            own,
            own.clamp(min=-6),
            torch.log1p(-own.exp()),
            rival,
            rival.clamp(min=-3),
            offered.amax(1),
            blind.amax(1),
        ]
        return torch.stack(features, dim=1), offered


class ServedVerifier(Served):
    weights: Tensor

    def __init__(self, reader: MaskedReader, adapter: Adapter) -> None:
        super().__init__(verifier_manifest(adapter.threshold))
        self.extractor = Features(reader)
        self.register_buffer("weights", torch.tensor(adapter.weights))

    def forward(
        self,
        characters: Tensor,
        lengths: Tensor,
        columns: Tensor,
        kinds: Tensor,
        probabilities: Tensor,
        suggestions: Tensor,
        confidences: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        features, offered = self.extractor(
            characters, lengths, columns, probabilities, suggestions, confidences
        )
        probabilities = (features * self.weights[kinds.clamp(max=1)]).sum(1).sigmoid()
        # The mask hid a character, so it speaks only of what might replace that one.
        blended = torch.where(kinds.unsqueeze(1) == 0, 0.7 * (offered + confidences), confidences)
        confidences, order = blended.log_softmax(1).sort(dim=1, descending=True)
        return self.manifest, probabilities, suggestions.gather(1, order), confidences


def verifier_manifest(threshold: float) -> VerifierManifest:
    return VerifierManifest(context=CONTEXT, floor=FLOOR, threshold=threshold)


def export_verifier(reader: MaskedReader, adapter: Adapter, repository: Path) -> Path:
    sample: Tensors = {
        "characters": np.zeros((1, 1), np.int32),
        **{name: np.zeros(1, np.int64) for name in ("lengths", "columns", "kinds")},
        "probabilities": np.zeros(1, np.float32),
        "suggestions": np.zeros((1, 1), np.int32),
        "confidences": np.zeros((1, 1), np.float32),
    }
    return export(ServedVerifier(reader, adapter), sample, OUTPUTS, repository)


def _load(source: str) -> tuple[Any, Any]:
    try:
        config = AutoConfig.from_pretrained(source)
        if (config.model_type, getattr(config, "hidden_act", None)) != ("bert", "gelu"):
            raise WenliuError(f"{source} is a {config.model_type} model. The verifier needs BERT.")
        loaded: Any = BertForMaskedLM.from_pretrained(source, output_loading_info=True)
        tokenizer = AutoTokenizer.from_pretrained(source)
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise WenliuError(f"Cannot load {source} from a folder or the model hub: {cause}") from None
    model, report = loaded
    if report["missing_keys"]:
        raise WenliuError(f"{source} has no masked-language-model head, which the verifier needs.")
    if "的" not in tokenizer.get_vocab():
        raise WenliuError(f"{source} does not read Chinese: its vocabulary lacks 的.")
    return model.float().eval(), tokenizer
