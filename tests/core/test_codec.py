"""Bytes to requests: every value gives a request or a named cause."""

import json
import tracemalloc

import jsonschema
import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wenliu.formats.codec import decode_fields, encode, make_request, plain_request
from wenliu.schemas import json_schemas
from wenliu.schemas.errors import BadMessage
from wenliu.schemas.messages import PlainRequest, Request

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=8,
)


def decode(value, content_type=None, text_field="text"):
    return make_request(decode_fields(value, content_type, text_field), "default", text_field)


def nested(depth):
    return b'{"text": "", "meta": ' + b'{"a":' * depth + b"1" + b"}" * (depth + 1)


@given(st.text(), st.integers(0, 2**63) | st.text(), st.dictionaries(st.text(max_size=3), VALUES))
def test_msgpack_and_json_give_the_same_request_with_or_without_a_header(text, id, meta):
    fields = {"text": text, "id": id, "meta": meta, "unknown": 1}
    for name, value in ("msgpack", msgpack.dumps(fields)), ("json", json.dumps(fields).encode()):
        for content_type in (None, f"Application/{name}; charset=utf-8"):
            assert decode(value, content_type) == Request(text=text, id=id, meta=meta)


@given(st.binary(max_size=30), st.sampled_from([b"", b'{"text":', b"\x82\xa4text\xa1a\xa4meta"]))
def test_any_bytes_give_a_request_or_a_bad_message(tail, opening):
    try:
        outcome = decode(opening + tail)
    except BadMessage as error:
        outcome = error
    assert isinstance(outcome, Request) or outcome.detail.endswith(".")


@given(st.text(st.sampled_from([*"\\ud83D好", "\ud83d", "\ude00"])))
def test_half_an_emoji_keeps_its_place(text):
    value = json.dumps({"text": text}).encode()
    sent = json.loads(value)["text"]
    assert decode(value).text == "".join("\ufffd" if "\ud800" <= c <= "\udfff" else c for c in sent)


@pytest.mark.parametrize(
    "text",
    ["", "好", "{好评}", "[强][强]", "[1]差评", "42", '"很好"', '"好"\n"差"', "\n\t好", "null"],
)
def test_what_does_not_open_as_a_map_is_plain_text(text):
    assert decode(text.encode()) == Request(text=text, id="default")


def test_chinese_after_a_line_feed_is_text_at_any_length():
    texts = ["\n好" + "." * dots for dots in range(300)]
    assert [decode(text.encode()).text for text in texts] == texts


REQUEST = json.dumps({"text": "太差了"})
CONFLUENT = b"\0\0\0\0\7"


@pytest.mark.parametrize("content_type", [None, "application/json"])
@pytest.mark.parametrize(
    "value",
    [
        CONFLUENT + REQUEST.encode(),
        json.dumps(REQUEST).encode(),
        json.dumps(json.dumps(REQUEST)).encode(),
        json.dumps("太差了").encode(),
    ],
    ids=["framed", "encoded twice", "three times", "a string"],
)
def test_wrapped_json_is_unwrapped(value, content_type):
    assert decode(value, content_type).text == "太差了"


@pytest.mark.parametrize(
    "value",
    [
        pytest.param(b"\x12" + "太差了".encode(), id="Avro"),
        pytest.param(b"\x0c" + "太差".encode(), id="shorter Avro"),
        pytest.param(b"(\x12" + "太差了".encode(), id="Avro with an id"),
        pytest.param(CONFLUENT + b"$" + "质量实在太差".encode(), id="framed Avro"),
        pytest.param(b"\n\t" + "太差了".encode(), id="Protobuf"),
        pytest.param(b"\n$" + "太差了".encode() * 4, id="longer Protobuf"),
        pytest.param("bad".encode("utf-16-le"), id="UTF-16"),
        pytest.param(f"[{REQUEST}]".encode(), id="an array of requests"),
        pytest.param(f"[{REQUEST},".encode(), id="cut short"),
        pytest.param(' ["太差了"]'.encode(), id="an array of texts"),
        pytest.param(b"[1, 2]", id="an array of numbers"),
        pytest.param(str({"text": "太差了"}).encode(), id="Python's repr"),
        pytest.param(json.dumps(REQUEST)[1:-1].encode(), id="escaped"),
        pytest.param(json.dumps(f"[{REQUEST}]").encode(), id="an array encoded twice"),
    ],
)
def test_a_binary_or_structured_value_is_never_taken_for_text(value):
    with pytest.raises(BadMessage):
        decode(value)


@pytest.mark.parametrize(
    "content_type",
    ['"application/json"', '"application/json;charset=UTF-8"', "application/vnd.shop.v1+json"],
)
def test_json_is_known_by_its_other_content_types(content_type):
    assert decode(REQUEST.encode(), content_type).text == "太差了"


def test_a_deep_map_key_is_refused_at_every_depth():
    for depth in [40, *range(850, 1050)]:
        with pytest.raises(BadMessage, match="deeper than 32"):
            decode(b"\x82\xa4text\xa1a\xa4meta\x81" + b"\x91" * depth + b"\x01\x01")


@pytest.mark.parametrize(
    "fields",
    [{"tasks": [1] * 200_000}, {"tasks": ["a"] * 200_000}, {"meta": {"a": [[]] * 20_000}}],
    ids=["numbers for tasks", "tasks", "lists in meta"],
)
def test_a_message_of_very_many_items_is_refused_in_little_memory(fields):
    value = msgpack.dumps({"text": "好", **fields})
    tracemalloc.start()
    try:
        with pytest.raises(BadMessage, match="at most") as refusal:
            decode(value)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
    assert refusal.value.reason == "invalid_request"


def test_a_header_overrules_the_opening():
    assert decode(b'{"text": "x"}', "text/plain").text == '{"text": "x"}'


def test_an_existing_topic_is_read_as_it_is():
    value = b'\xef\xbb\xbf {"body": "hi", "text": 5, "lang": "zh-TW", "tasks": null, "id": null}'
    assert decode(value, text_field="body") == Request(text="hi", id="default", lang="zh")


def test_the_limits_themselves_are_allowed():
    assert len(decode(("好" * 100_000).encode()).text) == 100_000
    assert decode(nested(32)).meta


@pytest.mark.parametrize(
    ("value", "content_type", "reason", "cause"),
    [
        (b'{"text": 5}', None, "invalid_request", "`text`"),
        (b'{"body": "x"}', None, "invalid_request", "`text` is missing"),
        (b'{"text": "x", "id": 1.5}', None, "invalid_request", "`id`"),
        (b'{"text": "x", "id": true}', None, "invalid_request", "`id`"),
        (b'{"text": "x", "tasks": []}', None, "invalid_request", "`tasks`"),
        (b'{"text": "x", "lang": "fr"}', None, "invalid_request", "'zh' or 'en'"),
        (b"[1]", "application/json", "invalid_request", "not list"),
        (b'{"text": "\xff"}', None, "invalid_json", "(?i)UTF-8"),
        (b"x", "image/png", "unsupported_content_type", "image/png"),
        pytest.param(nested(33), None, "meta_too_deep", "32", id="deep"),
        pytest.param(nested(100_000), None, "meta_too_deep", "32", id="deeper"),
        pytest.param(b"\x81\xa1a" * 200_000, None, "meta_too_deep", "32", id="deep msgpack"),
    ],
)
def test_a_refusal_names_its_cause(value, content_type, reason, cause):
    with pytest.raises(BadMessage, match=cause) as refusal:
        decode(value, content_type)
    assert refusal.value.reason == reason


def test_what_the_output_format_cannot_hold_is_a_bad_message():
    request = decode(b'{"text": "x", "id": 123456789012345678901234567890}')
    assert json.loads(encode({"id": request.id}, "json"))["id"] == 123456789012345678901234567890
    with pytest.raises(BadMessage, match="cannot be written as msgpack"):
        encode({"id": request.id}, "msgpack")


def test_the_committed_json_schemas_are_those_of_the_models():
    committed = {f: f.read_text("utf-8") for f in json_schemas.FOLDER.glob("*.schema.json")}
    assert committed == json_schemas.generate(), "run `make schemas`"
    for schema in committed.values():
        jsonschema.Draft202012Validator.check_schema(json.loads(schema))


def read(decoder, value):
    try:
        request = decoder(value)
    except BadMessage as error:
        return error.reason
    return request and repr([getattr(request, name) for name in Request.model_fields])


def assert_read_alike(value):
    plain = read(lambda value: plain_request(value, None), value)
    assert plain in (
        None,
        read(lambda value: make_request(decode_fields(value, None), None), value),
    )


def test_a_plain_request_has_the_fields_of_any_other():
    fields = {"text": "好", "id": 1, "tasks": ["typo"], "lang": "zh", "meta": {"a": [1.0]}}
    assert fields.keys() == Request.model_fields.keys()
    for name in ("json", "msgpack"):
        assert plain_request(encode(fields, name), None) == PlainRequest(**fields)


NEAR_MISSES = st.sampled_from(
    ["zh", "zh-CN", "fr", 1.0, b"bytes", [], ["typo"] * 100, ["typo"] * 101, {1: 2}, 2**64 - 1]
) | st.sampled_from([100_000, 100_001]).map("好".__mul__)


@given(
    st.dictionaries(st.sampled_from(list(Request.model_fields)), VALUES | NEAR_MISSES, max_size=2)
)
def test_what_is_read_as_a_plain_request_is_read_alike_in_full(fields):
    for name in ("json", "msgpack"):
        assert_read_alike(encode({"text": ""} | fields, name))


@pytest.mark.parametrize(
    "value",
    [
        rb'{"text": "\ud83d"}',
        b'{"text": "\xff"}',
        b'{"text": "a", "text": "b"}',
        '{"text": "谢谢", "user": "小明"}'.encode("gbk"),  # this text alone is also UTF-8
        b'{"text": "a"} {}',
        b'{"text": "a", "id": 123456789012345678901234567890}',
        b'{"text": "a", "meta": {"a": 1e999}}',
        b"\x81\xa4text\xa1\xff",
        b"\x81\xa4text\xa1a\x00",
        b"\x82\xa4text\xa1a\xa4user\xa1\xff",
        b"\x82\xa4text\xa1a\xa4meta\x81\x80\x01",
        b"\x82\xa4text\xa1a\xa4meta\x81\x91\x01\x01",
        *map(nested, (32, 33, 100_000)),
    ],
    ids=lambda value: repr(value[:40]),
)
def test_odd_bytes_are_not_read_otherwise_as_a_plain_request(value):
    assert_read_alike(value)
