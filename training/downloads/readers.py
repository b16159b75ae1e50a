"""The published formats of the public data sets, read into rows."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any
from xml.etree import ElementTree

from opencc import OpenCC

from wenliu.training.datasets import Row
from wenliu.training.downloads.prose import paragraphs

Files = Mapping[str, bytes]
"""A split's upstream files by path, in the catalogue's order; an archive's members are sorted."""

POLARITIES = ("negative", "positive")


def lines(files: Files, encoding: str = "utf-8-sig") -> list[str]:
    """Split at line feeds alone: MR's lines hold 0x85, which `splitlines` would break at."""
    texts = (content.decode(encoding, "replace") for content in files.values())
    return [line.rstrip("\r") for text in texts for line in text.split("\n") if line.strip()]


def hit_questions(files: Files) -> Iterator[Row]:
    for line in lines(files):
        fine, text = line.split("\t", 1)
        yield {"text": text.strip(), "label": fine.partition("_")[0], "fine_label": fine}


def trec(files: Files) -> Iterator[Row]:
    for line in lines(files, "latin-1"):
        fine, text = line.split(" ", 1)
        yield {"text": text.strip(), "label": fine.partition(":")[0], "fine_label": fine}


def squad_questions(files: Files) -> Iterator[Row]:
    for paragraph in squad_paragraphs(files):
        for pair in paragraph["qas"]:
            yield {"text": pair["question"].strip(), "answer": pair["answers"][0]["text"]}


def squad_paragraphs(files: Files) -> list[Any]:
    articles = (article for content in files.values() for article in json.loads(content)["data"])
    return [paragraph for article in articles for paragraph in article["paragraphs"]]


def mr(files: Files) -> Iterator[Row]:
    for path, content in files.items():
        for line in lines({path: content}, "cp1252"):
            yield {"text": line.strip(), "label": POLARITIES[path.endswith(".pos")]}


def sst2(files: Files) -> Iterator[Row]:
    for line in lines(files):
        yield {"text": line[2:].strip(), "label": POLARITIES[int(line[0])]}


def sst_phrases(files: Files, neutral_sentences: bool = False) -> Iterator[Row]:
    """Every distinct node of the sentiment treebank that is not neutral."""
    grades: dict[str, int] = {}
    for tree in lines(files):
        if neutral_sentences or tree[1] != "2":
            for phrase, grade in _tree_nodes(tree):
                if grade != 2:
                    grades.setdefault(phrase, grade)
    return ({"text": text, "label": POLARITIES[n > 2]} for text, n in grades.items())


def sst_phrases_of_all_trees(files: Files) -> Iterator[Row]:
    return sst_phrases(files, neutral_sentences=True)


def _tree_nodes(tree: str) -> Iterator[tuple[str, int]]:
    words: list[str] = []
    opened: list[tuple[int, int]] = []
    for token in re.findall(r"\(\d|\)|[^\s()]+", tree):
        if token[0] == "(":
            opened.append((len(words), int(token[1])))
        elif token == ")":
            first, grade = opened.pop()
            yield " ".join(words[first:]), grade
        else:
            words.append(token.lower())


def imdb(files: Files) -> Iterator[Row]:
    for name, content in files.items():
        path = PurePosixPath(name)
        label = {"neg": {"label": "negative"}, "pos": {"label": "positive"}}.get(
            path.parent.name, {}
        )
        yield {"text": content.decode(), **label, "id": path.stem}


def chnsenticorp(files: Files) -> Iterator[Row]:
    for line in lines(files):
        label, text = line.split("\t", 1)
        if label != "label":
            yield {"text": text.strip(), "label": POLARITIES[int(label)]}


def online_shopping(files: Files) -> Iterator[Row]:
    for content in files.values():
        for row in csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")):
            if text := row["review"].strip():
                yield {"text": text, "label": POLARITIES[int(row["label"])], "category": row["cat"]}


def weibo2018(files: Files) -> Iterator[Row]:
    for line in lines(files):
        _, label, text = line.split(",", 2)
        yield {"text": text.strip(), "label": POLARITIES[int(label)]}


def vader_lexicon(files: Files) -> Iterator[Row]:
    for line in lines(files):
        word, score, *_ = line.split("\t")
        yield {"word": word, "score": float(score)}


def pros_cons(files: Files) -> Iterator[Row]:
    for line in lines(files, "latin-1"):
        if found := re.search(r"<(Pros|Cons)>\s*(\S.*?)\s*</\1>", line):
            yield {"text": found[2], "label": POLARITIES[found[1] == "Pros"]}


def product_reviews(files: Files) -> Iterator[Row]:
    """`feature[+2], feature[-1]##sentence`. Only sentences whose marks all agree are kept."""
    for line in lines(files, "latin-1"):
        marks, _, text = line.partition("##")
        signs = set(re.findall(r"\[([+-])\d?\]", marks))
        if len(signs) == 1 and text.strip():
            yield {"text": text.strip(), "label": POLARITIES["+" in signs]}


def rte(files: Files) -> Iterator[Row]:
    for content in files.values():
        for element in ElementTree.fromstring(content).iter():
            if element.tag in {"t", "h"} and element.text:
                yield {"text": element.text.strip()}


def masc(files: Files) -> Iterator[Row]:
    """One sentence a line, as `word_TAG` pairs."""
    for path, content in files.items():
        for line in lines({path: content}):
            words = (pair.rpartition("_")[0] for pair in line.split())
            yield {"text": " ".join(words).strip(), "doc": PurePosixPath(path).stem}


def sighan(files: Files) -> Iterator[Row]:
    """Two files with a sentence a line: as written, then as corrected."""
    written, corrected = (lines({path: content}) for path, content in files.items())
    for text, correction in zip(written, corrected, strict=True):
        yield {"text": text.strip(), "corrected": correction.strip()}


def json_pairs(files: Files) -> Iterator[Row]:
    for content in files.values():
        for pair in json.loads(content):
            text, corrected = ("src", "tgt") if "src" in pair else ("source", "target")
            yield {"text": pair[text], "corrected": pair[corrected]}


def tab_pairs(files: Files) -> Iterator[Row]:
    for line in lines(files):
        text, corrected = line.split("\t")
        yield {"text": text, "corrected": corrected}


def mucgec(files: Files) -> Iterator[Row]:
    for line in lines(files):
        number, text, *given = line.split("\t")
        references = [text if one == "没有错误" else one for one in given if one != "无法标注"]
        if references:
            yield {"id": number, "text": text, "corrected": references[0], "references": references}


def sighan_confusions(files: Files) -> Iterator[Row]:
    """A table of sounds under a header, then `character,similar shapes`."""
    sounds, shapes = (lines({path: content}) for path, content in files.items())
    kinds = [f"{a}_sound_{b}_tone" for a in ("same", "near") for b in ("same", "other")]
    entries = [*_columns(sounds[1:], [*kinds, "same_radical_same_strokes"])]
    pairs = (line.split(",", 1) for line in shapes)
    return _confusions(entries + [(one, "shape", similar) for one, similar in pairs if one])


def pycorrector_confusions(files: Files) -> Iterator[Row]:
    """A table of sounds, then groups of like shapes. Both have comments."""
    sounds, shapes = (
        [line for line in lines({path: content}) if not line.startswith("#")]
        for path, content in files.items()
    )
    entries = [*_columns(sounds, ["same_sound_same_tone", "same_sound_other_tone"])]
    return _confusions(entries + [(one, "shape", line) for line in shapes for one in line.split()])


def wang_confusions(files: Files) -> Iterator[Row]:
    return _confusions([(line[0], "ocr_or_asr", line[2:]) for line in lines(files)])


def _columns(table: list[str], kinds: list[str]) -> Iterator[tuple[str, str, str]]:
    for character, *cells in (line.split("\t") for line in table):
        yield from ((character, kind, cell) for kind, cell in zip(kinds, cells, strict=False))


def _confusions(entries: list[tuple[str, str, str]]) -> Iterator[Row]:
    merged: dict[tuple[str, str], str] = defaultdict(str)
    for character, kind, similar in entries:
        merged[character, kind] += "".join(similar.split()).replace(character, "")
    for (character, kind), similar in merged.items():
        if similar:
            yield {"char": character, "kind": kind, "similar": "".join(dict.fromkeys(similar))}


def peoples_daily(files: Files) -> Iterator[Row]:
    for line in lines(files):
        words, _, tags = zip(*(pair.rpartition("/") for pair in line.split()), strict=True)
        yield {"text": "".join(words), "words": words, "pos": tags}


def kdconv(files: Files) -> Iterator[Row]:
    chats = (chat for content in files.values() for chat in json.loads(content))
    return paragraphs("\n".join(turn["message"] for turn in chat["messages"]) for chat in chats)


def markdown(files: Files) -> Iterator[Row]:
    kept = (content for path, content in files.items() if "/案例/" not in path)  # cases, not laws
    return paragraphs(content.decode(errors="replace") for content in kept)


def sogou_news(files: Files) -> Iterator[Row]:
    return paragraphs(content.decode("gb18030", "replace") for content in files.values())


def json_documents(files: Files) -> Iterator[Row]:
    """A JSON object a line, whose longest string is the document."""
    return paragraphs(max(map(str, json.loads(line).values()), key=len) for line in lines(files))


def wikipedia(files: Files) -> Iterator[Row]:
    squad = {path: content for path, content in files.items() if path.endswith(".json")}
    shards = {path: content for path, content in files.items() if path not in squad}
    passages = [paragraph["context"] for paragraph in squad_paragraphs(squad)]
    articles = [json.loads(line)["text"] for line in lines(shards)]
    return paragraphs(map(OpenCC("t2s").convert, passages + articles))
