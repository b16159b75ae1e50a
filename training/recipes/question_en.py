"""question_en: the TREC answer types, distilled from e5-small-v2."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from wenliu.schemas.manifest import Probe, Segmenter
from wenliu.tensors.arrays import Array
from wenliu.training.classifiers import teachers
from wenliu.training.classifiers.dataset import Dataset
from wenliu.training.classifiers.encoding import Lexicon
from wenliu.training.classifiers.features import encoded_alone
from wenliu.training.classifiers.patterns import Patterns
from wenliu.training.classifiers.question import TEMPERATURE, QuestionRecipe, build_question_model
from wenliu.training.classifiers.sentences import sentences, some
from wenliu.training.datasets import load, load_for_training
from wenliu.training.hub import ENGLISH_ENCODER
from wenliu.training.pretrained import pretrained_vectors

TEACHER = "intfloat/e5-small-v2"
PLAN = teachers.FineTuning(TEACHER, layers=12, frozen=4, learning_rate=2e-4)

_INTERROGATIVE = re.compile(r"(?i)\b(what|which|who|whose|where|when|why|how)\b")
_AUXILIARY = re.compile(r"(?i)(is|are|was|were|do|does|did|can|could|will|would|should|has|have)\b")
_FUNCTION_WORDS = """what which who whose whom where when why how many much name is are was were do
    does did can the a an of in on for to by from that and 's"""


def build(data: Path, repository: Path, work: Path) -> None:
    mixed = sentences(load(data, "corpus_masc/all"), 8, 160)
    news = sentences(load(data, "corpus_rte/all"), 15, 200)
    films = sentences(load_for_training(data, "imdb/train"), 8, 200)
    products = load(data, "product_reviews/train") + some(load(data, "pros_cons/all"), 8000)

    asked = [text for text in mixed + films if re.fullmatch(r"[^?.!]{12,90}\?", text)]
    yes_or_no = [t for t in asked if _AUXILIARY.match(t) and not _INTERROGATIVE.search(t)]
    told = [*mixed, *news, *some(films, 25_000), *sentences(products, 4, 200)]

    def features(lexicon: Lexicon) -> tuple[Tensor, None]:
        alone = encoded_alone(ENGLISH_ENCODER, lexicon.words, 160, work)
        return torch.cat([alone, pretrained_vectors(TEACHER, lexicon.words, 96)], dim=1), None

    recipe = QuestionRecipe(
        lang="en",
        segmenter=Segmenter(name="english"),
        probe=Probe(text="What city is the capital of Kenya?", answer="LOC"),
        benchmark="trec",
        teacher=partial(_ask_teacher, work),
        features=features,
        function_words=frozenset(_FUNCTION_WORDS.split()),
        variants=30_000,
        unlabelled=[text for text in asked if _INTERROGATIVE.match(text)],
        yes_or_no=[{"text": t, "label": "DESC:desc"} for t in yes_or_no],
        statements=[text for text in dict.fromkeys(told) if "?" not in text],
        patterns=Patterns("en", _fillers(news)),
        frames=[
            "{hello}{question}{please}",
            "{hello}{tell}(|,) {question}",
            "({statement}|{statement}|{mine} is {faulty})(.|.|,) {question}",
            "{question}(?|?|,) {statement}",
            "{question}? (thanks|thank you|please advise|i need to {act}|let me know|{smile})",
        ],
        question_marks="(||?|?|?|?|?|??)",
        full_stops="(|||.|.|.|.|.|.|!|?)",
        # These four pay on TREC's validation rows, and not on HIT's.
        dropout=0.3,
        perturbation=6.0,
        coarse_too=True,
        free_words=1500,
    )
    build_question_model(recipe, data, repository, work)


def _ask_teacher(work: Path, gold: Dataset, texts: Sequence[str]) -> Array:
    assert gold.targets is not None
    examples = list(zip(gold.texts, torch.from_numpy(gold.targets > 0).split(1), strict=True))
    heads, checkpoint = [gold.targets.shape[1]], work / "teacher.pt"
    teacher = teachers.remembered(
        lambda: teachers.fine_tuned(PLAN, examples[200:], examples[:200], heads, checkpoint),
        work / "teacher_logits.pt",
    )
    return (torch.cat(teacher(texts)) / TEMPERATURE).softmax(1).numpy()


def _fillers(news: list[str]) -> dict[str, list[str]]:
    text = "\n".join(news)
    return {
        "name": re.findall(r"(?<=[a-z] )[A-Z][a-z]+(?: [A-Z][a-z]+)?", text),
        "phrase": re.findall(r"\b[a-z]{3,}ed(?: \w+){2,5}(?=[.,])", text),
    }
