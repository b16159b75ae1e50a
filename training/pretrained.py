"""Starting vectors from a pretrained encoder's embedding table."""

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import AutoModel, AutoTokenizer


def pretrained_vectors(encoder: str, tokens: Sequence[str], width: int) -> Tensor:
    """[tokens, width] principal components of unit mean variance; 0 for a token that it lacks.

    A token of several word pieces gets their mean.
    """
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    table = AutoModel.from_pretrained(encoder).get_input_embeddings().weight.detach().float()
    pieces = tokenizer(list(tokens), add_special_tokens=False)["input_ids"]
    known = [row for row, ids in enumerate(pieces) if ids and tokenizer.unk_token_id not in ids]
    vectors = torch.stack([table[pieces[row]].mean(0) for row in known])
    vectors -= vectors.mean(0)
    components = vectors @ torch.linalg.svd(vectors, full_matrices=False).Vh[:width].T
    reduced = torch.zeros(len(tokens), width)
    reduced[known, : components.size(1)] = components / components.std()
    return reduced
