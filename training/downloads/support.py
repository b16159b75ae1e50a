"""The published formats of the support chats, reviews and posts, read into rows."""

import csv
import io
import json
import random
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

import openpyxl

from wenliu.training.datasets import Row
from wenliu.training.downloads.readers import Files, lines

_FIRST_CONVERSATION = 397  # those before it, after a shuffle, are not used
_URL = re.compile(r"https?:|www\.")
_LONG_NUMBER = re.compile(r"(?<![\d_])\d{7}")  # but not that of a mask such as [ORDERID_10005629]
_TWO_HAN = re.compile("[一-鿿].*[一-鿿]")
_EMOTIONS = {"happy": "positive", "angry": "negative", "sad": "negative", "fear": "negative"}
_POLARITIES = {"正面": "positive", "负面": "negative", "中性": "neutral"}


def support_chat(files: Files) -> Iterator[Row]:
    """A turn a line: conversation, user, whether the agent speaks, three more cells, the text."""
    conversations = defaultdict(list)
    for line in lines(files):
        conversation, _, is_agent, *rest = line.split("\t", 6)
        conversations[conversation].append((is_agent == "1", "".join(rest[3:]).strip()))
    shuffled = sorted(conversations)
    random.Random(0).shuffle(shuffled)
    for number, conversation in enumerate(shuffled[_FIRST_CONVERSATION:]):
        for by_agent, text in conversations[conversation]:
            if text and not (_URL.search(text) or re.search(r"\d{7}|USERID", text)):
                yield {"text": text, "role": "agent" if by_agent else "customer", "doc": number}


def jddc(files: Files) -> Iterator[Row]:
    """Pairs of files: on each line some turns with commas between them, and the next reply."""
    columns = [content.decode().removesuffix("\n").split("\n") for content in files.values()]
    pairs = zip(columns[::2], columns[1::2], strict=True)
    exchanges = (",".join(both) for pair in pairs for both in zip(*pair, strict=False))
    seen = set()
    for number, exchange in enumerate(exchanges):
        for text in map(str.strip, exchange.split(",")):
            is_private = _URL.search(text) or _LONG_NUMBER.search(text)
            if text not in seen and _TWO_HAN.search(text) and not is_private:
                seen.add(text)
                yield {"text": text, "doc": number}


def cic(files: Files) -> Iterator[Row]:
    for row in map(json.loads, lines(files)):
        yield {"text": row["sentence"].strip(), "label": row["label_des"]}


def eprstmt(files: Files) -> Iterator[Row]:
    for row in map(json.loads, lines(files)):
        yield {"text": row["sentence"].strip(), "label": row["label"].lower()}


def eprstmt_unlabelled(files: Files) -> Iterator[Row]:
    """The first file's texts, less those of the test files after it."""
    texts, *tests = (
        [json.loads(line)["sentence"].strip() for line in lines({path: content})]
        for path, content in files.items()
    )
    reserved = set().union(*tests)
    return ({"text": text} for text in texts if text and text not in reserved)


def ewect(files: Files) -> Iterator[Row]:
    for path, content in files.items():
        if path.endswith(".xlsx"):
            _, *table = openpyxl.load_workbook(io.BytesIO(content)).worksheets[0].values
            posts = [(text, emotion) for _, text, emotion, *_ in table]
        else:
            posts = [(post["content"], post["label"]) for post in json.loads(content)]
        for text, emotion in posts:
            if text:
                fine = emotion.replace("neural", "neutral")
                yield {"text": str(text), "label": _EMOTIONS.get(fine, fine), "fine_label": fine}


def cosmetics_aspects(files: Files) -> Iterator[Row]:
    """A table of reviews, and one of opinions, in which `_` stands for no term."""
    reviews, opinions = (
        csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline=""))
        for content in files.values()
    )
    aspects = defaultdict(list)
    for row in opinions:
        aspect: Row = {"category": row["Categories"], "label": _POLARITIES[row["Polarities"]]}
        for name, column in ("term", "AspectTerms"), ("opinion", "OpinionTerms"):
            span = [row[f"{column[0]}_{side}"] for side in ("start", "end")]
            is_named = row[column] != "_"
            aspect[name] = row[column] if is_named else None
            aspect[f"{name}_span"] = list(map(int, span)) if is_named else None
        aspects[row["id"]].append(aspect)
    return ({"text": row["Reviews"], "aspects": aspects[row["id"]]} for row in reviews)


def smp2017_intents(files: Files) -> Iterator[Row]:
    """A file for each label, named as in `develop_weather.txt`."""
    for path, content in files.items():
        label = PurePosixPath(path).stem.rpartition("_")[2]
        yield from ({"text": line.strip(), "label": label} for line in lines({path: content}))
