"""OTLP/JSON as structs with the protobuf classes' attribute names, so that one function reads both encodings.

protobuf's own JSON parser is slow, and reads hex ids as base64.
"""

import base64
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct, field

from otel_bridge.otlp.exports import Damaged, Export, Group, UndecodableError, counted_groups
from otel_bridge.processors.model.jsontext import standard

T = TypeVar("T")

_VALUE_FIELDS = (
    "string_value",
    "int_value",
    "bool_value",
    "double_value",
    "array_value",
    "kvlist_value",
    "bytes_value",
)


class _Message(Struct, rename="camel", omit_defaults=True, gc=False):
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


class Link(Ids):
    trace_state: str = ""
    flags: int = 0
    attributes: list[KeyValue] = []
    dropped_attributes_count: int = 0


# A field that only forwarding uses is `Any` or `Raw`, so that no fault in it costs the evidence a record.


class Span(Ids):
    parent_span_id: str | None = None
    trace_state: Any = None
    flags: int = 0
    name: str = ""
    kind: int | str = 0
    start_time_unix_nano: int = 0
    end_time_unix_nano: int = 0
    attributes: list[KeyValue] = []
    dropped_attributes_count: int = 0
    events: list[WireEvent] = []
    dropped_events_count: int = 0
    links: Raw = Raw(b"[]")
    dropped_links_count: Any = None
    status: Status = field(default_factory=Status)


class LogRecord(Ids):
    time_unix_nano: int = 0
    observed_time_unix_nano: int = 0
    event_name: str = ""
    severity_number: Any = None
    severity_text: Any = None
    flags: Any = None
    body: AnyValue | None = None
    attributes: list[KeyValue] = []
    dropped_attributes_count: int = 0


class Resource(_Message):
    attributes: list[KeyValue] = []
    dropped_attributes_count: Any = None


class Scope(_Message):
    name: str = ""
    version: str | None = None
    attributes: Raw = Raw(b"[]")
    dropped_attributes_count: Any = None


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
_DECODERS: dict[object, msgspec.json.Decoder[Any]] = {
    kind: msgspec.json.Decoder(kind, strict=False)
    for kind in (WireRequest, Span, LogRecord, Ids, list[Link], list[KeyValue])
}
# A float would round a time in nanoseconds.
_decode_exactly = msgspec.json.Decoder(float_hook=Decimal).decode
_INTEGER_FIELD = re.compile(r"intValue|flags|\w+UnixNano|dropped\w+Count")
_MAX_INTEGER_DIGITS = 40
_HEX = re.compile("[0-9a-fA-F]*")
_REPLACEMENT = "\ufffd".encode()


def groups(export: Export) -> Iterator[Group]:
    """Raises UndecodableError."""
    request, mended = parse_request(export)
    record_type = Span if export.signal == "traces" else LogRecord
    for resource, scope, bodies in counted_groups(request, export):
        messages = [_record(record_type, body, mended and _REPLACEMENT in bytes(body)) for body in bodies]
        yield Group(resource, scope, messages)


def parse_request(export: Export) -> tuple[WireRequest, bool]:
    """The request, with its records unparsed, and whether bad Unicode in it was replaced. Raises UndecodableError."""
    try:
        request, mended = parse_as(WireRequest, export.body or b"{}")
        # As unknown fields, names such as resource_spans would make a whole export vanish.
        if not (request.resource_spans or request.resource_logs) and b'"resource_' in export.body:
            request, mended = _parse_unusual(WireRequest, export.body)
    except (ValueError, RecursionError) as error:
        raise UndecodableError(f"the body is not an OTLP/JSON export of {export.signal}: {_cause(error)}") from None
    if request.resource_logs if export.signal == "traces" else request.resource_spans:
        raise UndecodableError(f"the body holds another signal than {export.signal}")
    return request, mended


def _record(record_type: type[Ids], body: Raw, was_mended: bool) -> Any:
    try:
        message, mended = parse_as(record_type, body)
    except (ValueError, RecursionError) as error:
        return Damaged(ids_of(body), _cause(error), zlib.crc32(bytes(body)))
    return Damaged(message) if mended or was_mended else message


def ids_of(record: Raw) -> Ids:
    try:
        return parse_as(Ids, record)[0]
    except (ValueError, RecursionError):
        return Ids()


def hex_id(text: str | None) -> str:
    """OTLP writes ids in hex, and protobuf's own JSON printer in base64. Anything else gets a length that no id has."""
    if not text or _HEX.fullmatch(text):
        return (text or "").lower()
    try:
        return base64.b64decode(_standard_base64(text), validate=True).hex() or "?"
    except ValueError:
        return "?"


def _cause(error: Exception) -> str:
    # msgspec's messages name types and paths, never values.
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)[:200]


def parse_as(kind: type[T], text: bytes | Raw) -> tuple[T, bool]:
    """The message, and whether bad Unicode in it was replaced. Raises ValueError or RecursionError."""
    try:
        return _DECODERS[kind].decode(text), False
    except ValueError:
        return _parse_unusual(kind, bytes(text))


def _parse_unusual(kind: type[T], text: bytes) -> tuple[T, bool]:
    mended = standard(text.decode("utf-8-sig", "replace"))
    usual = msgspec.json.encode(_usual_form(_decode_exactly(mended)))
    return _DECODERS[kind].decode(usual), mended.count("\ufffd") > text.count(_REPLACEMENT)


def _usual_form(value: Any, name: str = "") -> Any:
    """Protobuf's JSON also allows null for a default, a field's own name, any base64, and an exponent in an integer."""
    if isinstance(value, dict):
        fields = ((_camel_case(key), item) for key, item in value.items() if item is not None)
        return {key: _usual_form(item, key) for key, item in fields}
    if isinstance(value, list):
        return [_usual_form(item) for item in value]
    if name == "bytesValue" and isinstance(value, str):
        return _standard_base64(value)
    if isinstance(value, str | Decimal) and _INTEGER_FIELD.fullmatch(name):
        with suppress(ArithmeticError, ValueError):
            number = Decimal(value)
            if number.adjusted() < _MAX_INTEGER_DIGITS and number == int(number):
                return int(number)
    return value


def _camel_case(name: str) -> str:
    return re.sub("_([a-z])", lambda hump: hump[1].upper(), name) if "_" in name else name


def _standard_base64(text: str) -> str:
    return text.replace("-", "+").replace("_", "/") + "=" * (-len(text) % 4)
