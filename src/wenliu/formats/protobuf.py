"""Protobuf messages of a registry's schemas, read without generated classes."""

import base64
import io
from collections.abc import Mapping
from typing import Any

# Importing it makes known the files that any schema may import, such as google/type/money.proto.
import confluent_kafka.schema_registry.protobuf  # noqa: F401
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

_ROOT = "wenliu-root.proto"


def parse(definition: str, references: Mapping[str, str]) -> Any:
    """Each file is a descriptor in base64, which is the registry's `serialized` format."""
    pool, added = descriptor_pool.DescriptorPool(), set()
    sources = {**references, _ROOT: definition}

    def add(name: str) -> None:
        if name in added:
            return
        added.add(name)
        if name in sources:
            serialized = base64.b64decode(sources[name])
        else:
            serialized = descriptor_pool.Default().FindFileByName(name).serialized_pb
        file = descriptor_pb2.FileDescriptorProto.FromString(serialized)
        file.name = name
        for dependency in file.dependency:
            add(dependency)
        pool.Add(file)

    add(_ROOT)
    return pool.FindFileByName(_ROOT)


def decode(payload: bytes, file: Any) -> object:
    """The payload opens with the position of its message type in the file."""
    stream, position = io.BytesIO(bytes(5) + payload), SchemaId("PROTOBUF")
    position.from_bytes(stream)
    first, *nested = position.message_indexes or [0]
    descriptor = list(file.message_types_by_name.values())[first]
    for index in nested:
        descriptor = descriptor.nested_types[index]
    return _plain(message_factory.GetMessageClass(descriptor).FromString(stream.read()))


def _plain(message: Any) -> Any:
    """`MessageToDict` would turn 64-bit integers into strings, and reorder the fields."""
    if message.DESCRIPTOR.file.name == "google/protobuf/wrappers.proto":
        return message.value
    if message.DESCRIPTOR.full_name.removeprefix("google.protobuf.") in _WITH_A_JSON_FORM:
        return json_format.MessageToDict(message)
    return {field.name: _field(message, field) for field in message.DESCRIPTOR.fields}


_WITH_A_JSON_FORM = ("Timestamp", "Duration", "FieldMask", "Struct", "Value", "ListValue")


def _field(message: Any, field: Any) -> Any:
    value = getattr(message, field.name)
    if field.has_presence:
        return _value(value, field) if message.HasField(field.name) else None
    if field.message_type and field.message_type.GetOptions().map_entry:
        values = field.message_type.fields_by_name["value"]
        return {str(key): _value(value[key], values) for key in sorted(value)}
    if field.is_repeated:
        return [_value(each, field) for each in value]
    return _value(value, field)


def _value(value: Any, field: Any) -> Any:
    if field.message_type:
        return _plain(value)
    if field.enum_type and value in field.enum_type.values_by_number:
        return field.enum_type.values_by_number[value].name
    return value
