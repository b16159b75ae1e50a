"""The pretrained encoder that teaches a user's classifier. It is never served."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from wenliu.schemas.errors import WenliuError
from wenliu.schemas.messages import Language
from wenliu.text import normalise
from wenliu.training.custom.vectors import CharacterVectors
from wenliu.training.hub import CHINESE_BERT, ENGLISH_ENCODER

NO_TEACHER = "none"
DEFAULTS = {"zh": CHINESE_BERT, "en": ENGLISH_ENCODER}
# The last layers of an untuned BERT serve its own task, and tell topics apart less well.
_LAYERS = {CHINESE_BERT: 9}
# In all the texts together, which one core reads in about two minutes.
_CHARACTERS_READ = {"zh": 400_000, "en": 4_000_000}
_CHARACTERS = [*map(chr, [*range(0x21, 0x7F), *range(0x3001, 0x3020), *range(0x4E00, 0xA000)])]
_CHARACTER_WIDTH = 128


@dataclass(frozen=True)
class Encoder:
    name: str
    folder: str
    layers: int | None  # how many of them are read, if not all
    lang: Language

    def sentence_vectors(self, texts: Sequence[str]) -> Tensor:
        """[texts, width]. The more texts there are, the less of a long one is read."""
        from wenliu.training.classifiers.teachers import sentence_vectors

        longest = _CHARACTERS_READ[self.lang] // len(texts)
        openings = [text[:longest] for text in normalise(texts).strings()]
        return torch.cat(sentence_vectors(self.folder, self.layers)(openings))

    def character_vectors(self) -> CharacterVectors:
        from wenliu.training.pretrained import pretrained_vectors

        vectors = pretrained_vectors(self.folder, _CHARACTERS, _CHARACTER_WIDTH)
        known = vectors.any(dim=1)
        return CharacterVectors(torch.tensor([*map(ord, _CHARACTERS)])[known], vectors[known])


def find_encoder(named: str | None, lang: Language) -> Encoder | None:
    """Download it unless it is cached. Training can do without the default, but not a named one."""
    if named == NO_TEACHER:
        return None
    name = named or DEFAULTS[lang]
    try:
        return Encoder(Path(name).name, _folder_of(name), _LAYERS.get(name), lang)
    except Exception as error:  # the hub's client lets its network library's errors through
        if named:
            cause = str(error).partition("\n")[0]
            raise WenliuError(f"Cannot load --teacher {name}: {cause}") from None
    print(
        f"warning: the teacher, {name}, could not be downloaded, so it is left out and the model "
        "will be less accurate. Set HF_ENDPOINT to a mirror of Hugging Face, or give --teacher a "
        "folder that holds it.",
        file=sys.stderr,
    )
    return None


def _folder_of(name: str) -> str:
    """From a folder, it loads without asking the network for a newer version."""
    import transformers  # slow to import
    from transformers.utils.hub import cached_file

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    def load(*, cached: bool) -> str:
        config = cached_file(name, "config.json", local_files_only=cached)
        transformers.AutoModel.from_pretrained(name, local_files_only=cached)
        transformers.AutoTokenizer.from_pretrained(name, local_files_only=cached)
        return str(Path(str(config)).parent)

    try:
        return load(cached=True)
    except OSError:
        print(f"Downloading the teacher, {name}.", file=sys.stderr)
        return load(cached=False)
