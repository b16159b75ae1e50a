"""`wenliu data`, against a local server."""

import hashlib
import io
import json
import lzma
import re
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import cramjam
import pytest
from typer.testing import CliRunner

from support.workbooks import workbook
from wenliu.cli import app
from wenliu.schemas.errors import WenliuError
from wenliu.training import downloads
from wenliu.training.datasets import load
from wenliu.training.downloads import READERS, Split, Upstream

COMMIT = re.compile("/[0-9a-f]{40}[/.]")


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Its URL, and a function that publishes a file as https://HOST/PATH."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    root = tmp_path / "mirror"

    def publish(url, content):
        file = root / url.removeprefix("https://")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        return hashlib.sha256(content).hexdigest()

    handler = partial(SimpleHTTPRequestHandler, directory=root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", publish
        server.shutdown()
    downloads._fetch.cache_clear()


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def tar_zst(name, text):
    content, member = io.BytesIO(), tarfile.TarInfo(name)
    member.size = len(text.encode())
    with tarfile.open(fileobj=content, mode="w") as archive:
        archive.addfile(member, io.BytesIO(text.encode()))
    return bytes(cramjam.zstd.compress(content.getvalue()))


def run(url, folder, *names):
    return CliRunner().invoke(app, ["data", *names, "--data", str(folder), "--mirror", url])


def test_the_command_reads_an_archive_into_splits_and_keeps_them(mirror, tmp_path):
    url, publish = mirror
    parts = ["train/pos/1_9", "train/neg/0_2", "train/unsup/0_0", "test/neg/4_1"]
    archive = zipped({f"top/aclImdb/{part}.txt": f"Of {part}.<br />" for part in parts})
    publish(downloads.catalogue()["imdb/train"].files[0].url, archive)

    assert run(url, tmp_path, "imdb").stdout.splitlines()[0] == "imdb/train: 2 rows"
    assert load(tmp_path, "imdb/train") == [
        {"text": "Of train/neg/0_2.<br />", "label": "negative", "id": "0_2"},
        {"text": "Of train/pos/1_9.<br />", "label": "positive", "id": "1_9"},
    ]
    assert load(tmp_path, "imdb/unsup") == [{"text": "Of train/unsup/0_0.<br />", "id": "0_0"}]
    assert run(url, tmp_path, "imdb").stdout.count("kept") == 3


def test_a_changed_file_and_a_missing_one_are_named_and_nothing_is_written(mirror, tmp_path):
    url, publish = mirror
    publish(downloads.catalogue()["trec/train"].files[0].url, b"HUM:ind Who ?\n")
    result = run(url, tmp_path / "data", "trec")
    assert "TREC.train: SHA256 hash of downloaded file" in result.stderr
    assert "TREC.test: 404" in result.stderr
    assert isinstance(result.exception, WenliuError)
    assert not (tmp_path / "data").exists()


def test_a_file_with_the_right_hash_is_written(mirror, tmp_path):
    url, publish = mirror
    digest = publish("https://example.org/q.txt", b"HUM:ind Who is Zo\xeb ?\n")
    split = Split("trec", (Upstream("https://example.org/q.txt", digest),))
    assert downloads.download(split, tmp_path / "trec/test.jsonl.gz", url) == "1 rows"
    expected = {"text": "Who is Zoë ?", "label": "HUM", "fine_label": "HUM:ind"}
    assert load(tmp_path, "trec/test") == [expected]


@pytest.mark.parametrize(
    ("content", "digest", "cause"),
    [
        (b"<html>", None, "not a sound zip"),
        (zipped({"a.txt": "1 good"}), "0" * 64, "has changed"),
        (zipped({"a.txt": "good"}), None, "not in its known format"),
        (zipped({"a.csv": "1 good"}), None, "holds no rows"),
    ],
    ids=["no archive", "changed members", "other format", "no members"],
)
def test_a_bad_archive_is_refused_with_its_cause(mirror, tmp_path, content, digest, cause):
    url, publish = mirror
    publish("https://example.org/a.zip", content)
    split = Split("sst2", (Upstream("https://example.org/a.zip", None, "*.txt", digest),))
    with pytest.raises(WenliuError, match=cause):
        downloads.download(split, tmp_path / "a.jsonl.gz", url)


def test_rows_that_differ_from_those_trained_on_are_announced(mirror, tmp_path):
    url, publish = mirror
    publish("https://example.org/a.txt", b"1 good")
    digest = hashlib.sha256(b'{"text":"good","label":"positive"}\n').hexdigest()
    same, other = (
        downloads.download(
            Split("sst2", (Upstream("https://example.org/a.txt"),), rows), tmp_path / "a.gz", url
        )
        for rows in (digest, "0" * 64)
    )
    assert (same, "not exactly" in other) == ("1 rows", True)


def test_support_chat_is_a_fixed_part_of_the_conversations_without_private_turns():
    turns = [(0, " 在吗 "), (1, "电话13800138000"), (1, "在的")]
    chat = "".join(
        f"c{n}\tu\t{who}\t0\t0\tnan\t{text}\n" for n in range(398) for who, text in turns
    )
    assert list(READERS["support_chat"]({"": chat.encode()})) == [
        {"text": "在吗", "role": "customer", "doc": 0},
        {"text": "在的", "role": "agent", "doc": 0},
    ]


def test_ewect_is_read_from_a_workbook_too():
    book = workbook([["数据编号", "文本", "情绪标签"], [1, "真烦", "angry"], [2, None, "sad"]])
    (row,) = READERS["ewect"]({"a.xlsx": book})
    assert row == {"text": "真烦", "label": "negative", "fine_label": "angry"}


def test_the_word_model_is_rounded_to_two_decimals():
    model = tar_zst("lm_sc.arpa", "ngram 1=2\n-6.243\t<unk>\t0\n-3.056\t1.234 做\t-0.368\n")
    written = lzma.decompress(READERS["libime_model"]({"": model})).decode()
    assert written == "ngram 1=2\n-6.24\t<unk>\t0\n-3.06\t1.234 做\t-0.37\n"


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(WenliuError, match=r"No data set is called sst3\. .*sst2"):
        downloads.catalogue(["sst3"])


def test_every_upstream_file_is_pinned_and_has_a_reader():
    for split in downloads.catalogue().values():
        assert callable(READERS[split.reader])
        assert all(f.sha256 or f.members_sha256 or COMMIT.search(f.url) for f in split.files)


PROSE = "今天的会议在三楼举行，请大家准时参加。"
OPINIONS = """id,AspectTerms,A_start,A_end,OpinionTerms,O_start,O_end,Categories,Polarities
1,_, , ,便宜,1,3,价格,正面"""
OPINION = {
    "category": "价格",
    "label": "positive",
    "term": None,
    "term_span": None,
    "opinion": "便宜",
    "opinion_span": [1, 3],
}
SQUAD = {
    "data": [
        {
            "paragraphs": [
                {"context": PROSE, "qas": [{"question": "在哪？", "answers": [{"text": "三楼"}]}]}
            ]
        }
    ]
}


@pytest.mark.parametrize(
    ("reader", "files", "expected"),
    [
        ("hit_questions", ["\ufeffUNKNOWN_\t靠什么\r\n"], [("靠什么", "UNKNOWN", "UNKNOWN_")]),
        ("squad_questions", [json.dumps(SQUAD)], [("在哪？", "三楼")]),
        ("mr", [b"dull\x85 very . \n"], [("dull… very .", "negative")]),
        ("sst2", ["1 a joy .\n"], [("a joy .", "positive")]),
        (
            "sst_phrases",
            ["(1 (2 Not) (3 good))\n(2 (2 a) (4 gem))\n"],
            [("good", "positive"), ("not good", "negative")],
        ),
        ("chnsenticorp", ["label\ttext_a\n0\t太吵\n"], [("太吵", "negative")]),
        (
            "online_shopping",
            ['cat,label,review\n书籍,1,"好,\n很好"\n书籍,0,\n'],
            [("好,\n很好", "positive", "书籍")],
        ),
        ("weibo2018", ["42,1,开心,真的\n"], [("开心,真的", "positive")]),
        ("vader_lexicon", [":)\t2.0\t1.1\t[2, 2]\r\n"], [(":)", 2.0)]),
        ("pros_cons", ["  <Cons>Loud </Cons>\n<Pros></Pros>\n"], [("Loud", "negative")]),
        (
            "product_reviews",
            ["a[+2]##Fine.\na[+1],b[-1]##Mixed.\n##Fact.\n"],
            [("Fine.", "positive")],
        ),
        ("rte", ["<c><pair><t>It rained.</t><h>Wet.</h></pair></c>"], [("It rained.",), ("Wet.",)]),
        ("masc", ["O_K_UH ._. \n\n"], [("O_K .", "0")]),
        ("sighan", ["做业\n", "作业\n"], [("做业", "作业")]),
        ("json_pairs", ['[{"src": "做业", "tgt": "作业"}]'], [("做业", "作业")]),
        ("mucgec", ["1\t好\t没有错误\n2\t坏\t无法标注\n"], [("1", "好", "好", ["好"])]),
        (
            "pycorrector_confusions",
            ["#字\n一\t壹一\t以\n", "己\t已\n"],
            [
                ("一", "same_sound_same_tone", "壹"),
                ("一", "same_sound_other_tone", "以"),
                ("己", "shape", "已"),
                ("已", "shape", "己"),
            ],
        ),
        ("wang_confusions", ["炕:抗坑\n"], [("炕", "ocr_or_asr", "抗坑")]),
        ("peoples_daily", ["新/a  世纪/n\n"], [("新世纪", ("新", "世纪"), ("a", "n"))]),
        ("kdconv", [json.dumps([{"messages": [{"message": PROSE}] * 2}])], [(PROSE, "0")]),
        (
            "markdown",
            [f"# 总则\n\n第十条 {PROSE}\n這裡的會議在三樓舉行，請準時參加。"],
            [(PROSE, "0")],
        ),
        (
            "jddc",
            ["在吗,在吗,嗯\n", "在的\n", "单号1234567,单号[ORDERID_10005629]\n", "好的\n"],
            [("在吗", 0), ("在的", 0), ("单号[ORDERID_10005629]", 1), ("好的", 1)],
        ),
        (
            "cic",
            ['{"label": "5", "sentence": "包邮吗", "label_des": "运费"}'],
            [("包邮吗", "运费")],
        ),
        ("eprstmt", ['{"sentence": "很好", "label": "Positive"}'], [("很好", "positive")]),
        (
            "eprstmt_unlabelled",
            ['{"sentence": "很好"}\n{"sentence": "很差"}', '{"sentence": "很好"}'],
            [("很差",)],
        ),
        ("ewect", ['[{"content": "早", "label": "neural"}]'], [("早", "neutral", "neutral")]),
        ("cosmetics_aspects", ["id,Reviews\n1,很便宜\n", OPINIONS], [("很便宜", [OPINION])]),
        ("smp2017_intents", ["打开相机\r\n"], [("打开相机", "0")]),
        ("tab_pairs", ["做业\t作业"], [("做业", "作业")]),
        (
            "libime_dictionary",
            [tar_zst("dict_sc.txt", "阿\ta\t-0.5\n组字 zu'zi\n")],
            [("阿", ["a"], -0.5), ("组字", ["zu", "zi"], 0)],
        ),
        ("sogou_news", [f"&nbsp;{PROSE}\r\n".encode("gbk")], [(PROSE, "0")]),
        ("json_documents", [json.dumps({"year": 1999, "text": PROSE})], [(PROSE, "0")]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_published_format_is_read(reader, files, expected):
    contents = {str(n): f if isinstance(f, bytes) else f.encode() for n, f in enumerate(files)}
    assert [tuple(row.values()) for row in READERS[reader](contents)] == expected
