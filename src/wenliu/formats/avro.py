"""Avro: records of a registry's schemas in, and results out."""

import io
from collections.abc import Mapping, Sequence
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import fastavro

from wenliu.formats import json
from wenliu.schemas.errors import BadMessage
from wenliu.schemas.messages import RESULTS_FIELD, Request, Result

_NAMESPACE = "wenliu"
_PRIMITIVES = {NoneType: "null", bool: "boolean", int: "long", float: "double", str: "string"}
_KINDS = get_args(Result)
_OPTIONAL = frozenset().union(*(kind.__optional_keys__ for kind in _KINDS))
_KIND_BY_KEYS = {kind.__required_keys__: kind for kind in _KINDS}


def _type_of(hint: Any, defined: set[Any]) -> Any:
    """Avro's form of a message's type. Labels are strings, so that a new one needs no schema."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return sorted((_type_of(each, defined) for each in arguments), key=lambda t: t != "null")
    if origin is Literal or (origin is dict and arguments[1] is Any):  # the second is `meta`
        return "string"
    if origin is dict:
        return {"type": "map", "values": _type_of(arguments[1], defined)}
    if origin is list:
        return {"type": "array", "items": _type_of(arguments[0], defined)}
    return _PRIMITIVES.get(hint) or _record_of(hint, defined)


def _record_of(kind: Any, defined: set[Any]) -> Any:
    name = f"{_NAMESPACE}.{kind.__name__}"
    if kind in defined:
        return name
    defined.add(kind)
    fields = [
        {"name": key, "type": _type_of(hint | None, defined), "default": None}
        if key in kind.__optional_keys__
        else {"name": key, "type": _type_of(hint, defined)}
        for key, hint in get_type_hints(kind).items()
    ]
    return {"type": "record", "name": name, "fields": fields}


def _results_type() -> list[Any]:
    defined: set[Any] = set()
    return ["null", {"type": "map", "values": [_record_of(kind, defined) for kind in _KINDS]}]


RESULT_SCHEMAS = {kind: _record_of(kind, set()) for kind in _KINDS}
REQUEST_SCHEMA = {
    "type": "record",
    "name": f"{_NAMESPACE}.Request",
    "fields": [
        {"name": "id", "type": _type_of(str | int | None, set())},
        {"name": "text", "type": "string"},
    ],
}
_PARSED = {kind: fastavro.parse_schema(schema) for kind, schema in RESULT_SCHEMAS.items()}
_PARSED_RESULTS = fastavro.parse_schema(_results_type())


def parse(definition: Any, references: Sequence[Any] = ()) -> Any:
    """`references` come in an order in which each needs only those before it."""
    named: dict[str, Any] = {}
    for reference in references:
        fastavro.parse_schema(reference, named)
    return fastavro.parse_schema(definition, named)


def decode(payload: bytes, schema: Any) -> object:
    stream = io.BytesIO(payload)
    record = fastavro.schemaless_reader(stream, schema)
    if stream.tell() != len(payload):
        raise ValueError("bytes are left over")
    return record


def kind_of(result: Result) -> Any:
    return _KIND_BY_KEYS[frozenset(result.keys() - _OPTIONAL)]


def encode_result(result: Result) -> bytes:
    return _encode(_for_avro(result), _PARSED[kind_of(result)])


def encode_request(request: Request) -> bytes:
    return _encode({"id": request.id, "text": request.text}, REQUEST_SCHEMA)


def with_results(definition: dict[str, Any]) -> dict[str, Any]:
    """A record's schema with one more field, which comes last."""
    if any(field["name"] == RESULTS_FIELD for field in definition["fields"]):
        raise BadMessage("result_not_encodable", f"The schema has a field `{RESULTS_FIELD}`.")
    added = {"name": RESULTS_FIELD, "type": _results_type(), "default": None}
    return {**definition, "fields": [*definition["fields"], added]}


def encode_results(results: Mapping[str, Result]) -> bytes:
    """That field's bytes. An Avro record is only its fields' bytes, one after another."""
    named = {
        task: (RESULT_SCHEMAS[kind_of(result)]["name"], _for_avro(result))
        for task, result in results.items()
    }
    return _encode(named or None, _PARSED_RESULTS)


def restore_result(record: dict[str, Any]) -> dict[str, Any]:
    """A result as the other formats have it."""
    result = {key: each for key, each in record.items() if each is not None or key not in _OPTIONAL}
    if isinstance(meta := result.get("meta"), str):
        result["meta"] = json.decode(meta.encode())
    return result


def _for_avro(result: Result) -> Mapping[str, Any]:
    if "meta" not in result:
        return result
    try:
        return {**result, "meta": json.encode(result["meta"]).decode()}
    except (TypeError, UnicodeEncodeError):
        raise BadMessage("result_not_encodable", "`meta` cannot be written as JSON.") from None


def _encode(record: Any, schema: Any) -> bytes:
    stream = io.BytesIO()
    try:
        fastavro.schemaless_writer(stream, schema, record)
    except (ValueError, OverflowError):  # whose message would quote the record
        detail = "Avro cannot hold an `id` past 64 bits, or a string that is not valid Unicode."
        raise BadMessage("result_not_encodable", detail) from None
    return stream.getvalue()
