"""A Hugging Face BERT's own weights, under a forward pass that TorchScript can compile."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoConfig, AutoTokenizer, BertForMaskedLM

from wenliu.schemas.errors import WenliuError
from wenliu.training.networks.layers import real_steps
from wenliu.training.typo.alphabet import CODE_POINTS, is_han

# Normalisation made punctuation narrow, which BERT saw wide; and it has no curly quotes.
_AS_PRETRAINED = dict(zip(",!?;:()“”", "，！？；：（）「」", strict=True))


class Bert(nn.Module):
    """Reads code points, and says which Han character belongs at each place."""

    tokens: Tensor
    continuations: Tensor
    han: Tensor  # the code point of each output
    output_of_code_point: Tensor  # -1 for any other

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
        han = torch.tensor([ord(c) for c in characters if is_han(c) and c in vocabulary])
        outputs = torch.full((CODE_POINTS,), -1).index_put_((han,), torch.arange(len(han)))
        self.register_buffer("tokens", torch.tensor(tokens))
        self.register_buffer("continuations", torch.tensor([*continuations, 0]))
        self.register_buffer("han", han)
        self.register_buffer("output_of_code_point", outputs)

        embeddings, head = model.bert.embeddings, model.cls.predictions
        self.words, self.normalise = embeddings.word_embeddings, embeddings.LayerNorm
        self.positions = nn.Parameter(
            embeddings.position_embeddings.weight + embeddings.token_type_embeddings.weight[0]
        )
        heads = model.config.num_attention_heads
        self.layers = nn.ModuleList(_Layer(layer, heads) for layer in model.bert.encoder.layer)
        decoder = nn.Linear(model.config.hidden_size, len(han))
        decoder.load_state_dict(
            {n: w[self.tokens[han]] for n, w in head.decoder.named_parameters()}
        )
        self.head = nn.Sequential(
            head.transform.dense, nn.GELU(), head.transform.LayerNorm, decoder
        )
        self.requires_grad_(False)

    def outputs(self, code_points: Tensor) -> Tensor:
        return self.output_of_code_point[code_points.clamp(0, self.tokens.size(0) - 1)]

    def forward(self, characters: Tensor, lengths: Tensor, masked: Tensor, asked: Tensor) -> Tensor:
        """Log probabilities [places, outputs] where `asked`, with the `masked` places hidden."""
        continuations = self.continuations[characters.clamp(0, 128)]
        in_word = (continuations > 0) & (functional.pad(continuations, (1, 0))[:, :-1] > 0)
        tokens = self.tokens[characters.clamp(0, self.tokens.size(0) - 1)]
        ids = torch.where(in_word, continuations, tokens).masked_fill(masked, self.mask)
        ids = functional.pad(ids, (1, 1), value=float(self.opening))
        ids[torch.arange(ids.size(0), device=ids.device), lengths + 1] = self.closing

        visible = real_steps(lengths + 2, ids.size(1))[:, None, None]
        states = self.normalise(self.words(ids) + self.positions[: ids.size(1)])
        for layer in self.layers:
            states = layer(states, visible)
        logits: Tensor = self.head(states[:, 1:-1][asked])
        return logits.float().log_softmax(1)


class _Layer(nn.Module):
    def __init__(self, layer: Any, heads: int) -> None:
        super().__init__()
        self.heads = heads
        own, merged = layer.attention.self, layer.attention.output
        self.query, self.key, self.value = own.query, own.key, own.value
        self.merge, self.after_attention = merged.dense, merged.LayerNorm
        self.feed = nn.Sequential(layer.intermediate.dense, nn.GELU(), layer.output.dense)
        self.after_feed = layer.output.LayerNorm

    def forward(self, states: Tensor, visible: Tensor) -> Tensor:
        query, key, value = [
            part.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for part in [self.query(states), self.key(states), self.value(states)]
        ]
        attended = functional.scaled_dot_product_attention(query, key, value, visible)
        mixed = self.after_attention(states + self.merge(attended.transpose(1, 2).flatten(2)))
        outputs: Tensor = self.after_feed(mixed + self.feed(mixed))
        return outputs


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
