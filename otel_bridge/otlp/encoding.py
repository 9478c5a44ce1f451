"""Makes protobuf messages of what did not come as protobuf: parsed OTLP/JSON, and records made in this process."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec import Raw, Struct

from otel_bridge.otlp import wire_json
from otel_bridge.otlp.exports import Group, Signal
from otel_bridge.otlp.protos import RECORDS, RESOURCE, SCOPE
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.records import Record

_ID_FIELDS = ("trace_id", "span_id", "parent_span_id")
_UNPARSED_FIELDS: dict[str, Any] = {"links": list[wire_json.Link], "attributes": list[wire_json.KeyValue]}
_SCALAR_FIELDS = {bool: "bool_value", int: "int_value", float: "double_value"}
_INT64 = range(-(2**63), 2**63)


def from_json(signal: Signal, group: Group) -> Group:
    """A field with a value that protobuf can't hold is left out, and the rest of its record stays."""
    messages = [_copied(struct, RECORDS[signal]()) for struct in group.messages]
    return Group(_copied(group.resource, RESOURCE()), _copied(group.scope, SCOPE()), messages)


def _copied(struct: Struct, message: Any) -> Any:
    for name in struct.__struct_fields__:
        if (value := getattr(struct, name)) is not None:
            with suppress(TypeError, ValueError, RecursionError):
                _set_field(message, name, value)
    return message


def _set_field(message: Any, name: str, value: Any) -> None:
    if isinstance(value, Raw):
        value, _ = wire_json.parse_as(_UNPARSED_FIELDS[name], value)
    target = getattr(message, name)
    if name in _ID_FIELDS:
        setattr(message, name, bytes.fromhex(wire_json.hex_id(value)))
    elif name == "int_value":
        fill_value(message, value)
    elif isinstance(target, int) and isinstance(value, str) and value.isdecimal():
        setattr(message, name, int(value))
    elif isinstance(target, str | bytes | int | float):
        setattr(message, name, value)
    elif isinstance(value, list):
        for item in value:
            _copied(item, target.add())
    else:
        target.SetInParent()
        _copied(value, target)


def from_record(record: Record) -> Group:
    """A group of one, which decodes to that record."""
    resource: Any = RESOURCE()
    fill_pairs(resource.attributes, record.origin.resource)
    scope: Any = SCOPE()
    scope.name, scope.version = record.origin.scope, record.origin.version
    message: Any = RECORDS["logs" if record.is_log else "traces"]()
    message.trace_id, message.span_id = bytes.fromhex(record.trace_id), bytes.fromhex(record.span_id)
    fill_pairs(message.attributes, record.attributes)
    if record.is_log:
        message.event_name = record.name
        message.time_unix_nano, message.observed_time_unix_nano = record.start_ns, record.end_ns
        fill_value(message.body, record.body)
    else:
        message.name, message.parent_span_id = record.name, bytes.fromhex(record.parent_id)
        message.start_time_unix_nano, message.end_time_unix_nano = record.start_ns, record.end_ns
        for event in record.events:
            fill_pairs(message.events.add(name=event.name, time_unix_nano=record.end_ns).attributes, event.attributes)
        if record.error is not None:
            message.status.code, message.status.message = "STATUS_CODE_ERROR", record.error
    return Group(resource, scope, [message])


def fill_pairs(pairs: Any, values: Mapping[str, Json]) -> None:
    for key, value in values.items():
        fill_value(pairs.add(key=key).value, value)


def fill_value(target: Any, value: Json) -> None:
    """An integer beyond 64 signed bits becomes its digits."""
    if isinstance(value, dict):
        target.kvlist_value.SetInParent()
        fill_pairs(target.kvlist_value.values, value)
    elif isinstance(value, list | tuple):
        target.array_value.SetInParent()
        for item in value:
            fill_value(target.array_value.values.add(), item)
    elif type(value) is int and value not in _INT64:
        target.string_value = str(value)
    elif value is not None:
        setattr(target, _SCALAR_FIELDS.get(type(value), "string_value"), value)
