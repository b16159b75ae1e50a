"""Paths into events, what `--enrich` makes of them, and the settings for both."""

import json
from decimal import Decimal

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.events import RESULT, answer, codec_for, record_of
from support.worker import wenliu
from wenliu.files import read_rows
from wenliu.formats.codec import parse_output
from wenliu.formats.paths import FieldPath
from wenliu.schemas.errors import WenliuError
from wenliu.settings import KafkaSettings
from wenliu.workers.records import to_message

BODY = "payload.after.body"
DEBEZIUM = {"schema": {}, "payload": {"after": {"id": 7, "body": "好"}, "op": "c"}}
DELETE = {"schema": {}, "payload": {"before": {"id": 7}, "after": None, "op": "d"}}
CLOUD_EVENT = {"specversion": "1.0", "id": "e1", "meta": "web", "data": {"评论": "好"}}
FILEBEAT = {"@metadata": {"_id": "f1"}, "lang": "fr", "json": {"lines": [{"text": "好"}]}}
MONGODB = {"after": json.dumps({"_id": {"$oid": "5f"}, "body": "好", "title": None})}


def decode(event, **options):
    message = to_message(record_of(json.dumps(event).encode()))
    return codec_for(**options).decode(message) or message.outcome


@pytest.mark.parametrize("enrich", [False, True])
@pytest.mark.parametrize(
    ("event", "text_field", "id_field", "expected"),
    [
        (DEBEZIUM, BODY, "payload.after.id", 7),
        (DEBEZIUM, BODY, "payload.before.id || payload.after.id", 7),
        (DEBEZIUM, BODY, "payload.absent", "in:0:0"),
        (MONGODB, "after.body", "after._id.$oid", "5f"),
        ({"body": "好", "meta": "web"}, "body", "id", "in:0:0"),
        (CLOUD_EVENT, "data.评论", "id", "e1"),
        (FILEBEAT, "json.lines[0].text", "@metadata._id", "f1"),
        ({"a.b": "好", "a": {"b": "差"}, "编号(旧)": 3}, "a.b", "编号(旧)", 3),
    ],
)
def test_the_text_and_id_are_found_where_producers_put_them(
    event, text_field, id_field, expected, enrich
):
    request = decode(event, text_field=text_field, id_field=id_field, enrich=enrich)
    assert (request.text, request.id, request.lang, request.meta) == ("好", expected, None, None)


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (DELETE, "`payload.after` is null"),
        ({"payload": {"after": {"bdy": "好"}}}, "`payload.after` has no `body`"),
        ({"payload": "好"}, "`payload` has no `after`"),
        ({"payload": "{好"}, "`payload` has no `after`"),
        ({"payload": {"after": '{"body": null}'}}, "`payload.after.body` is null"),
        ({"after": {}}, "the event has no `payload`"),
    ],
)
def test_a_path_that_finds_nothing_names_the_step(event, cause):
    assert decode(event, text_field=BODY).detail == f"The path `{BODY}` finds nothing: {cause}."


@given(st.text('ab.[]0"|*(@评 ', max_size=8))
def test_no_path_raises(path):
    event = {"a": {"b": [1, None], "a": None}, "b": "x"}
    assert FieldPath(path).find(event) is not None or FieldPath(path).miss(event).detail


def test_paths_lead_into_the_lines_of_a_file(tmp_path):
    file = tmp_path / "events.jsonl"
    file.write_text(f"{json.dumps(DEBEZIUM | {'lang': 'fr'})}\n{json.dumps(DELETE)}")
    rows = read_rows(file, columns={"text": BODY, "id": "payload.after.id"})
    found, refused = (row.request() for row in rows)
    assert (found.text, found.id) == ("好", 7)
    assert "`payload.after` is null" in refused.detail


def test_a_line_with_its_own_kind_of_meta_is_read(tmp_path):
    (file := tmp_path / "events.jsonl").write_text('{"body": "x", "meta": "web"}')
    assert [row.request().text for row in read_rows(file, columns={"text": "body"})] == ["x"]


EXACT = b'{"z":123456789012345678901234567890,"price":0.10000000000000000001,"text":"x","a":[1.50]}'


@pytest.mark.parametrize(
    "value",
    [EXACT, b"\xef\xbb\xbf" + EXACT, bytes(5) + EXACT, json.dumps(EXACT.decode()).encode()],
)
async def test_an_enriched_event_keeps_its_numbers_and_order(value):
    _, enriched, _, _ = await answer(codec_for(enrich=True), record_of(value))
    assert enriched.startswith(EXACT[:-1] + b',"wenliu":{"sentiment":{')


async def test_an_enriched_event_keeps_a_repeated_key_and_half_an_emoji():
    event = rb'{"a": 1, "a": "wenliu", "\u540d": "\ud83d", "text": "x"}'
    _, enriched, _, _ = await answer(codec_for(enrich=True), record_of(event + b"\n"))
    assert enriched.startswith(event[:-1] + b',"wenliu":{')
    assert parse_output(enriched, exactly=True)["名"] == "\ufffd"


@pytest.mark.parametrize("count", [3, 14, 15, 16, 65_535, 65_536])
async def test_an_enriched_msgpack_map_of_any_size_keeps_every_pair(count):
    pairs = [("text", "wenliu"), *[("a", 1)] * (count - 1)]
    record = record_of(msgpack.Packer().pack_map_pairs(pairs))
    _, enriched, _, _ = await answer(codec_for(enrich=True), record)
    *own, (added, _) = msgpack.loads(enriched, object_pairs_hook=list)
    assert (own, added) == (pairs, "wenliu")


async def test_an_event_that_was_enriched_before_gets_new_results():
    record = record_of(b'{"wenliu": 1, "text": "x", "id": {"oid": 1}}')
    _, enriched, _, _ = await answer(codec_for(enrich=True), record)
    assert json.loads(enriched, object_pairs_hook=len) == 3
    assert json.loads(enriched)["wenliu"] == {"sentiment": RESULT | {"id": "in:0:0"}}


@pytest.mark.parametrize(
    ("value", "output_format", "loads", "fields"),
    [
        (msgpack.dumps({"text": "x", "raw": b"\xff"}), None, msgpack.loads, {"raw": b"\xff"}),
        (msgpack.dumps({"text": "x", "n": 2**63}), "json", json.loads, {"n": 2**63}),
        (b'{"text":"x","p":0.10000000000000000001}', "msgpack", msgpack.loads, None),
        (b"x", None, json.loads, {}),
    ],
)
async def test_an_event_changes_format_only_as_asked(value, output_format, loads, fields):
    codec = codec_for(enrich=True, output_format=output_format)
    _, enriched, headers, _ = await answer(codec, record_of(value))
    fields = {"p": str(Decimal("0.10000000000000000001"))} if fields is None else fields
    assert loads(enriched) == {"text": "x", **fields, "wenliu": loads(enriched)["wenliu"]}
    assert headers == [("content-type", f"application/{loads.__module__.split('.')[0]}".encode())]


def test_only_the_input_may_have_several_topics():
    kafka = KafkaSettings(topic=["text=a", "text=wenliu.b", "text=a"])
    assert (kafka.input_topics, kafka.is_output("wenliu.b")) == (["a", "wenliu.b"], False)
    with pytest.raises(ValueError, match="two topics for typo"):
        KafkaSettings(topic=["typo=a", "typo=b"])


def test_the_file_gives_way_to_the_environment_and_that_to_arguments(tmp_path, monkeypatch):
    file = tmp_path / "wenliu.toml"
    lines = 'group = "f"', 'brokers = "f:1"', 'topic-prefix = "f"', 'topic = ["text=a"]', "port = 1"
    file.write_text("\r\n".join(lines), "utf-8-sig")
    for name, value in {"CONFIG": str(file), "GROUP": "e", "BROKERS": "e:1"}.items():
        monkeypatch.setenv(f"WENLIU_{name}", value)
    kafka = KafkaSettings(brokers="a:1")
    assert (kafka.brokers, kafka.group, kafka.topic_prefix) == ("a:1", "e", "f")
    assert kafka.input_topics == ["a"]
    file.write_text("group = ")
    with pytest.raises(WenliuError, match=r"wenliu\.toml as TOML"):
        KafkaSettings()


def test_a_mistyped_option_in_the_file_is_named(tmp_path):
    (file := tmp_path / "wenliu.toml").write_text('text_feild = "body"')
    ended = wenliu("worker", "--config", file)
    assert "there is no option text_feild. Is it text_field?" in ended.stderr
