"""What pretrained encoders know of each word, as fixed features for a `Table`."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from wenliu.training.classifiers import teachers
from wenliu.training.classifiers.encoding import Lexicon
from wenliu.training.classifiers.vectors import principal_components
from wenliu.training.hub import CHINESE_BERT, MULTILINGUAL_ENCODER
from wenliu.training.pretrained import pretrained_vectors


def encoded_alone(encoder: str, words: Sequence[str], width: int, work: Path) -> Tensor:
    """Each word read as a sentence. The answers are kept beside `work`, for every recipe."""
    kept = work.parent / "words" / f"{Path(encoder).name}.pt"
    vectors = teachers.remembered(lambda: teachers.sentence_vectors(encoder), kept)(words)
    return principal_components(torch.cat(vectors), width)


def chinese_features(lexicon: Lexicon, work: Path) -> tuple[Tensor, Tensor]:
    """Of the words, and of the characters, which are their pieces."""
    characters = [chr(code_point) for code_point in lexicon.pieces]
    return (
        encoded_alone(MULTILINGUAL_ENCODER, lexicon.words, 160, work),
        pretrained_vectors(CHINESE_BERT, characters, 256),
    )
