"""New questions made from real ones, for a teacher to label."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from random import Random

from torch import Tensor, nn

from wenliu.schemas.manifest import Segmenter
from wenliu.text import normalise, segment

_NEIGHBOURS = 30


def variants(
    questions: Sequence[str],
    segmenter: Segmenter,
    words: Sequence[str],
    vectors: Tensor,
    fixed: frozenset[str],
    count: int,
) -> list[str]:
    """Swap words for near neighbours among `words`, or join two questions at a word they share.

    `fixed` words, the interrogatives and particles, are never swapped.
    """
    random = Random(0)
    originals = segment(normalise(questions), segmenter).word_strings()
    neighbours = _neighbours(set(chain.from_iterable(originals)) - fixed, words, vectors)
    endings = defaultdict(list)
    for question in originals:
        for place, word in enumerate(question):
            endings[word].append(question[place:])

    def variant() -> list[str]:
        question = random.choice(originals)
        joints = [place for place, word in enumerate(question) if word in fixed]
        if joints and random.random() < 0.4:
            joint = random.choice(joints)
            question = question[:joint] + random.choice(endings[question[joint]])
        return [
            random.choice(neighbours[word])
            if word in neighbours and random.random() < 0.45
            else word
            for word in question
        ]

    space = " " if segmenter.name == "english" else ""
    return list(dict.fromkeys(space.join(variant()) for _ in range(count)))


def _neighbours(wanted: set[str], words: Sequence[str], vectors: Tensor) -> dict[str, list[str]]:
    rows = [row for row, word in enumerate(words) if word in wanted and word.isalpha()]
    unit = nn.functional.normalize(vectors, dim=1)
    nearest = (
        row
        for part in unit[rows].split(512)
        for row in (part @ unit.T).topk(_NEIGHBOURS)[1].tolist()
    )
    return {words[row]: [words[n] for n in near] for row, near in zip(rows, nearest, strict=True)}
