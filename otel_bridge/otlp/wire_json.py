"""OTLP/JSON as structs with the protobuf classes' attribute names, so that one function reads both encodings.

protobuf's own JSON parser is slow, and reads hex ids as base64.
"""

from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from otel_bridge.processors.model.jsontext import standard

_VALUE_FIELDS = (
    "string_value",
    "int_value",
    "bool_value",
    "double_value",
    "array_value",
    "kvlist_value",
    "bytes_value",
)


class _Message(Struct, rename="camel", gc=False):
    pass


class AnyValue(_Message):
    string_value: str | None = None
    int_value: int | None = None
    bool_value: bool | None = None
    double_value: float | None = None
    array_value: "ArrayValue | None" = None
    kvlist_value: "KeyValueList | None" = None
    bytes_value: bytes | None = None

    def WhichOneof(self, group: str) -> str | None:
        for name in _VALUE_FIELDS:
            if getattr(self, name) is not None:
                return name
        return None


class KeyValue(_Message):
    key: str = ""
    value: AnyValue = field(default_factory=AnyValue)


class ArrayValue(_Message):
    values: list[AnyValue] = []


class KeyValueList(_Message):
    values: list[KeyValue] = []


class Status(_Message):
    code: int | str = 0
    message: str = ""


class WireEvent(_Message):
    time_unix_nano: int = 0
    name: str = ""
    attributes: list[KeyValue] = []
    dropped_attributes_count: int = 0


class Ids(_Message):
    trace_id: str | None = None
    span_id: str | None = None


class Span(Ids):
    parent_span_id: str | None = None
    flags: int = 0
    name: str = ""
    kind: int | str = 0
    start_time_unix_nano: int = 0
    end_time_unix_nano: int = 0
    attributes: list[KeyValue] = []
    dropped_attributes_count: int = 0
    events: list[WireEvent] = []
    dropped_events_count: int = 0
    status: Status = field(default_factory=Status)


class LogRecord(Ids):
    time_unix_nano: int = 0
    observed_time_unix_nano: int = 0
    event_name: str = ""
    body: AnyValue | None = None
    attributes: list[KeyValue] = []
    dropped_attributes_count: int = 0


class Resource(_Message):
    attributes: list[KeyValue] = []


class Scope(_Message):
    name: str = ""
    version: str | None = None


class ScopeRecords(_Message):
    scope: Scope = field(default_factory=Scope)
    spans: list[Raw] = []
    log_records: list[Raw] = []


class ResourceRecords(_Message):
    resource: Resource = field(default_factory=Resource)
    scope_spans: list[ScopeRecords] = []
    scope_logs: list[ScopeRecords] = []


class WireRequest(_Message):
    resource_spans: list[ResourceRecords] = []
    resource_logs: list[ResourceRecords] = []


# Not strict, since 64-bit integers arrive as strings or numbers.
_DECODERS: dict[type[_Message], msgspec.json.Decoder[Any]] = {
    kind: msgspec.json.Decoder(kind, strict=False) for kind in (WireRequest, Span, LogRecord, Ids)
}


def parse(kind: type[_Message], text: bytes | Raw) -> tuple[Any, bool]:
    """The message, and whether bad Unicode in it was replaced. Raises ValueError or RecursionError."""
    decoder = _DECODERS[kind]
    try:
        return decoder.decode(text), False
    except ValueError:
        raw = bytes(text)
        mended = standard(raw.decode("utf-8-sig", "replace"))
        # In protobuf's JSON, null stands for a field's default.
        plain = _without_nulls(msgspec.json.decode(mended))
        return decoder.decode(msgspec.json.encode(plain)), mended.count("\ufffd") > raw.count("\ufffd".encode())


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
