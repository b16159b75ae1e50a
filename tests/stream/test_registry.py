"""Values that Confluent's serialisers wrote, and results that its deserialiser reads."""

import json
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache

import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from support.background import entered, eventually
from support.events import ENVELOPE, RESULT, answer, codec_for, record_of
from support.servers import SchemaRegistry
from wenliu.kafka.decoding import open_registry, read_output
from wenliu.schemas.errors import BadMessage, Unavailable
from wenliu.settings import RegistrySettings

PRICE = {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 2}
ROW = {
    "type": "record",
    "name": "shop.Row",
    "fields": [
        {"name": "id", "type": "long"},
        {"name": "body", "type": "string"},
        {"name": "price", "type": PRICE},
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    ],
}
CHANGE = {
    "type": "record",
    "name": "shop.Change",
    "fields": [{"name": "after", "type": ["null", "shop.Row"]}, {"name": "op", "type": "string"}],
}
AT, BIG = datetime(2027, 1, 2, tzinfo=UTC), Decimal("1234567890123456789012.10")
PATHS = {"text_field": "after.body", "id_field": "after.id"}
PROTO_FILES = (
    """name: "shop/row.proto" package: "shop" syntax: "proto3"
    dependency: "google/protobuf/timestamp.proto"
    message_type { name: "Row"
      field { name: "id" number: 1 type: TYPE_INT64 }
      field { name: "body" number: 2 type: TYPE_STRING }
      field { name: "stars" number: 3 type: TYPE_INT32 }
      field { name: "tags" number: 4 type: TYPE_STRING label: LABEL_REPEATED }
      field { name: "at" number: 5 type_name: ".google.protobuf.Timestamp" } }""",
    """name: "shop/change.proto" package: "shop" syntax: "proto3" dependency: "shop/row.proto"
    message_type { name: "Other" }
    message_type { name: "Log" nested_type { name: "Change"
      field { name: "before" number: 1 type_name: ".shop.Row" }
      field { name: "after" number: 2 type_name: ".shop.Row" } } }""",
)


@pytest.fixture
def server():
    with entered(SchemaRegistry().running()) as server:
        yield server


@pytest.fixture
def client(server):
    with SchemaRegistryClient(server.client) as client:
        yield client


@pytest.fixture
async def registry(server):
    async with open_registry(RegistrySettings(**server.settings)) as registry:
        yield registry


def context(headers=None):
    return SerializationContext("in", MessageField.VALUE, headers)


def change(number, body="好"):
    return {"after": {"id": number, "body": body, "price": BIG, "at": AT}, "op": "c"}


def avro(client, event, headers=None):
    client.register_schema("row", Schema(json.dumps(ROW), "AVRO"))
    schema = Schema(json.dumps(CHANGE), "AVRO", [SchemaReference("shop.Row", "row", 1)])
    options = {} if headers is None else {"schema.id.serializer": header_schema_id_serializer}
    return AvroSerializer(client, schema, conf=options)(event, context(headers))


@cache
def protobuf_class():
    pool = descriptor_pool.Default()
    for source in PROTO_FILES:
        pool.Add(text_format.Parse(source, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Log.Change"))


def protobuf(client):
    kind = protobuf_class()
    message = kind(after={"id": 2**60, "body": "好", "tags": ["a"], "at": AT})
    return ProtobufSerializer(kind, client)(message, context())


async def test_each_format_is_read_and_enriched_as_json(server, client, registry):
    codec = codec_for(enrich=True, registry=registry, **PATHS)
    row, headers = {"id": 2**60, "body": "好"}, []
    schema = json.dumps({"title": "Change", "type": "object"})
    at = {"at": "2027-01-02T00:00:00Z"}
    from_avro = {"after": row | {"price": BIG} | at, "op": "c"}
    from_protobuf = {"before": None, "after": row | {"stars": 0, "tags": ["a"]} | at}
    cases = [
        (record_of(avro(client, change(2**60))), from_avro),
        (record_of(avro(client, change(2**60), headers), headers), from_avro),
        (record_of(protobuf(client)), from_protobuf),
        (record_of(JSONSerializer(schema, client)({"after": row}, context())), {"after": row}),
    ]
    for record, expected in cases:
        _, value, written, _ = await answer(codec, record)
        enriched = json.loads(value, parse_float=Decimal)
        assert enriched.pop("wenliu")["sentiment"]["id"] == 2**60
        assert (repr(enriched), written) == (
            repr(expected),
            [("content-type", b"application/json")],
        )
    fetches = len(server.fetches)
    for record, _ in cases:
        await answer(codec, record)
    assert len(server.fetches) == fetches


TYPO = {"start": 0, "end": 1, "kind": "wrong", "text": "a", "suggestions": [], "probability": 0.5}


@pytest.mark.parametrize(
    "result",
    [
        RESULT | {"probabilities": {"positive": 0.75}, "meta": {"shop": [1]}},
        ENVELOPE | {"label": None, "probability": None, "skipped": "empty"},
        ENVELOPE | {"has_error": True, "probability": 0.5, "errors": [TYPO]},
        ENVELOPE | {"aspects": []},
    ],
)
async def test_results_in_avro_are_read_back_whole(server, client, registry, result):
    codec = codec_for(registry=registry, output_format="avro", **server.settings)
    _, value, _ = await answer(codec, record_of(b'{"text": "x", "id": 5}'), result)
    assert AvroDeserializer(client)(value, context())["id"] == 5
    assert await read_output(record_of(value), registry, is_event=False) == result | {"id": 5}
    assert list(server.subjects) == ["wenliu.sentiment-value"]


async def test_an_avro_event_gains_one_field_or_is_refused(server, client, registry):
    options = {"enrich": True, "registry": registry, "output_format": "avro"}
    codec, read = codec_for(**options, **PATHS, **server.settings), AvroDeserializer(client)
    delete = {"after": None, "op": "d"}
    outputs = [await answer(codec, record_of(avro(client, each))) for each in (change(1), delete)]
    created, deleted = (read(output[1], context()) for output in outputs)
    assert created.pop("wenliu")["sentiment"].items() >= (RESULT | {"id": 1}).items()
    assert (created, deleted) == (change(1), delete | {"wenliu": None})
    with pytest.raises(BadMessage, match="Only an Avro record"):
        await answer(codec, record_of(b'{"after": {"body": "x"}}'))
    server.incompatible.add("wenliu.enriched-value")
    row = AvroSerializer(client, json.dumps(ROW))(change(1)["after"], context())
    with pytest.raises(BadMessage, match="incompatible"):
        await answer(codec, record_of(row))


async def test_a_value_that_does_not_fit_its_schema_is_refused(client, registry):
    whole = avro(client, change(1))
    for value in (whole[:9], whole + b"more", protobuf(client)[:-3]):
        with pytest.raises(BadMessage, match="does not fit its schema"):
            await answer(codec_for(registry=registry, **PATHS), record_of(value))


@pytest.mark.parametrize("wrong", ["schema_registry_password", "schema_registry"])
async def test_a_wrong_password_or_url_is_no_fault_of_the_message(server, client, wrong):
    settings = RegistrySettings(**server.settings | {wrong: f"{server.url}/wrong"})
    async with open_registry(settings) as registry:
        with pytest.raises(Unavailable, match=r"40[14]"):
            await answer(codec_for(registry=registry), record_of(avro(client, change(1))))


def test_a_worker_waits_out_the_registry_and_refuses_only_an_unknown_schema(
    embedded, deploy, server, client
):
    deployment = deploy(embedded, tasks=("enriched",))
    values = [avro(client, change(1)), b"\0\0\0\1\0unknown", avro(client, change(2, "差"))]
    deployment.produce(*values, key="k", partition=0)
    server.is_down = True
    options = {"enrich": True, **server.settings}
    worker = deployment.start_worker(output_format="avro", **options, **PATHS)
    eventually(lambda: "schema registry" in worker.get("/readyz")[1])
    assert (deployment.committed(), deployment.outputs()) == (0, [])
    server.is_down = False
    eventually(lambda: deployment.committed() == 3 and worker.is_ready())

    printed = deployment.command("tail", "--no-follow", **options).stdout
    lines = [json.loads(line, parse_float=Decimal) for line in printed.splitlines()]
    events = [(e["after"]["price"], e["wenliu"]["sentiment"]["label"]) for e in lines if "op" in e]
    assert events == [(BIG, "positive"), (BIG, "negative")]
    assert [line["reason"] for line in lines if "reason" in line] == ["unknown_schema"]
    assert "lost none" in deployment.command("loadtest", "--duration=0.1", **options).stdout
    assert server.PASSWORD not in worker.log()
