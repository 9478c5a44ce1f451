"""From the body of an export to records. One bad record costs that record alone."""

import base64
import re
import sys
import zlib
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
from google.protobuf.message import DecodeError, Message

from otel_bridge.otlp import salvage, wire_json
from otel_bridge.otlp.protos import RECORDS, REQUESTS, RESOURCE, SCOPE, Signal
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.records import Origin, Record, SpanEvent

# A parsed message can take a hundred times its size, so a larger export is parsed one record at a time.
_WHOLE_PARSE_BYTES = 2 << 20
_PARENT_IS_REMOTE = 0x200
_ERROR, _SERVER = (2, "STATUS_CODE_ERROR"), (2, "SPAN_KIND_SERVER")
_NO_TRACE, _NO_SPAN = "0" * 32, "0" * 16
_HEX = re.compile("[0-9a-fA-F]*")
_REPLACEMENT = "\ufffd".encode()
_MAX_TIME_NS = 2**64 - 1


class UndecodableError(ValueError):
    """The body is not OTLP. The message holds none of it."""


class TooManyRecordsError(UndecodableError):
    pass


class Export(msgspec.Struct, frozen=True):
    signal: Signal
    body: bytes
    is_json: bool = False
    run_header: str | None = None
    case_header: str | None = None
    max_records: int = sys.maxsize

    __repr__ = object.__repr__


def decode(export: Export, choose: Callable[[list[str]], Container[str]] | None = None) -> list[Record]:
    """Its records. `choose` is given each one's trace id, and says which traces to keep. Raises UndecodableError."""
    convert = _span if export.signal == "traces" else _log
    hex_of: Callable[[Any], str] = _hex_text if export.is_json else bytes.hex

    def found() -> Iterator[tuple[Any, str, Origin]]:
        for resource, scope, messages in _json_groups(export) if export.is_json else protobuf_groups(export):
            attributes = mapping_of(resource.attributes)
            origin = Origin(scope.name, scope.version or "", attributes, export.run_header, export.case_header)
            for message in messages:
                yield message, hex_of((message.salvaged if type(message) is Damaged else message).trace_id), origin

    entries: Iterable[tuple[Any, str, Origin]] = found()
    if choose:
        entries = list(entries)
        wanted = choose([trace_id for _, trace_id, _ in entries])
        entries = [entry for entry in entries if entry[1] in wanted]
    return [
        message.record(convert, hex_of, origin)
        if type(message) is Damaged
        else convert(message, trace_id, hex_of, origin)
        for message, trace_id, origin in entries
    ]


class Damaged(msgspec.Struct):
    """A record that was mended, or of which only the ids could be read."""

    salvaged: Any
    refusal: str = ""
    checksum: int = 0

    def record(self, convert: Callable[..., Record], hex_of: Callable[[Any], str], origin: Origin) -> Record:
        trace_id = hex_of(self.salvaged.trace_id)
        if not self.refusal:
            return msgspec.structs.replace(convert(self.salvaged, trace_id, hex_of, origin), mended=True)
        # The checksum stands in for a missing span id, so that two such records count as two.
        span_id = _valid(hex_of(self.salvaged.span_id), _NO_SPAN) or f"{self.checksum:016x}"
        return Record(_valid(trace_id, _NO_TRACE), span_id, "", "", 0, 0, {}, origin, refusal=self.refusal)


_Group = tuple[Any, Any, Any]


def protobuf_groups(export: Export) -> Iterator[_Group]:
    request_type = REQUESTS[export.signal]
    try:
        whole = request_type.FromString(export.body) if len(export.body) <= _WHOLE_PARSE_BYTES else None
    except DecodeError:
        whole = None
    if whole is not None:
        yield from _counted(whole, export)
        return
    try:
        for resource, scope, bodies in _counted(salvage.parse_leniently(request_type, export.body), export):
            messages = (_protobuf_record(RECORDS[export.signal], body) for body in bodies)
            yield salvage.strictly(RESOURCE, resource), salvage.strictly(SCOPE, scope), messages
    except DecodeError:
        raise UndecodableError(f"the body is not an OTLP protobuf export of {export.signal}") from None


def _counted(request: Any, export: Export) -> Iterator[_Group]:
    """An empty record takes two bytes, so the limit on size is no limit on work."""

    def check(count: int) -> None:
        if count > export.max_records:
            raise TooManyRecordsError(f"the export holds over {export.max_records:,} records; send smaller batches")

    check(len(request.resource_spans if export.signal == "traces" else request.resource_logs))
    count = 0
    for group in groups_of(request, export.signal):
        check(count := count + max(1, len(group[2])))
        yield group


def _protobuf_record(record_type: type[Message], body: bytes) -> Any:
    try:
        message, mended = salvage.parse_record(record_type, body)
    except DecodeError:
        # A failed merge leaves the fields that came before the fault.
        with suppress(DecodeError):
            (partial := record_type()).MergeFromString(body)
        return Damaged(partial, "it is corrupt or nested too deeply", zlib.crc32(body))
    return Damaged(message) if mended else message


def _json_groups(export: Export) -> Iterator[_Group]:
    try:
        request, mended = wire_json.parse(wire_json.WireRequest, export.body or b"{}")
    except (ValueError, RecursionError) as error:
        raise UndecodableError(f"the body is not an OTLP/JSON export of {export.signal}: {_cause(error)}") from None
    if request.resource_logs if export.signal == "traces" else request.resource_spans:
        raise UndecodableError(f"the body holds another signal than {export.signal}")
    record_type = wire_json.Span if export.signal == "traces" else wire_json.LogRecord
    for resource, scope, bodies in _counted(request, export):
        yield (
            resource,
            scope,
            [_json_record(record_type, body, mended and _REPLACEMENT in bytes(body)) for body in bodies],
        )


def _json_record(record_type: type[wire_json.Ids], body: msgspec.Raw, was_mended: bool) -> Any:
    try:
        message, mended = wire_json.parse(record_type, body)
    except (ValueError, RecursionError) as error:
        ids = wire_json.Ids()
        with suppress(ValueError, RecursionError):
            ids, _ = wire_json.parse(wire_json.Ids, body)
        return Damaged(ids, _cause(error), zlib.crc32(bytes(body)))
    return Damaged(message) if mended or was_mended else message


def _cause(error: Exception) -> str:
    # msgspec's messages name types and paths, never values.
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)[:200]


def groups_of(request: Any, signal: Signal) -> Iterator[_Group]:
    if signal == "traces":
        return ((by.resource, of.scope, of.spans) for by in request.resource_spans for of in by.scope_spans)
    return ((by.resource, of.scope, of.log_records) for by in request.resource_logs for of in by.scope_logs)


def _hex_text(text: str | None) -> str:
    """Anything but hex gets a length that no id has."""
    return "" if not text else text.lower() if _HEX.fullmatch(text) else "?"


def _valid(hex_id: str, zeros: str) -> str:
    return hex_id if len(hex_id) == len(zeros) and hex_id != zeros else ""


def _span(span: Any, trace_id: str, hex_of: Callable[[Any], str], origin: Origin) -> Record:
    record = Record(
        _valid(trace_id, _NO_TRACE),
        _valid(hex_of(span.span_id), _NO_SPAN),
        _valid(hex_of(span.parent_span_id), _NO_SPAN),
        span.name,
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        mapping_of(span.attributes),
        origin,
        is_server=span.kind in _SERVER,
        remote_parent=span.flags & _PARENT_IS_REMOTE != 0,
        dropped_attributes=span.dropped_attributes_count,
        dropped_events=span.dropped_events_count,
    )
    if (status := span.status).code in _ERROR:
        record.error = status.message
    if events := span.events:
        record.events = [SpanEvent(event.name, mapping_of(event.attributes)) for event in events]
        record.dropped_attributes += sum(event.dropped_attributes_count for event in events)
    if not (record.trace_id and record.span_id):
        record.refusal = "its trace id or span id is not valid"
    return _in_range(record)


def _log(log: Any, trace_id: str, hex_of: Callable[[Any], str], origin: Origin) -> Record:
    trace_id = _valid(trace_id, _NO_TRACE)
    record = Record(
        trace_id,
        _valid(hex_of(log.span_id), _NO_SPAN) if trace_id else "",
        "",
        log.event_name,
        log.time_unix_nano,
        log.observed_time_unix_nano,
        mapping_of(log.attributes),
        origin,
        dropped_attributes=log.dropped_attributes_count,
        is_log=True,
        body=None if log.body is None else decode_value(log.body),
    )
    return _in_range(record)


def _in_range(record: Record) -> Record:
    """JSON can hold numbers that protobuf can't. A negative one also sets the high bits."""
    if not 0 <= record.start_ns | record.end_ns | record.dropped_attributes | record.dropped_events <= _MAX_TIME_NS:
        record.start_ns = record.end_ns = record.dropped_attributes = record.dropped_events = 0
        record.refusal = "a time or a count in it is out of range"
    return record


def mapping_of(pairs: Iterable[Any]) -> dict[str, Json]:
    return {pair.key: (value := pair.value).string_value or value.int_value or decode_value(value) for pair in pairs}


def decode_value(value: Any) -> Json:
    kind = value.WhichOneof("value")
    if kind == "kvlist_value":
        return mapping_of(value.kvlist_value.values)
    if kind == "array_value":
        return [decode_value(item) for item in value.array_value.values]
    if kind == "bytes_value":
        # As text, a secret in them can be found.
        with suppress(UnicodeDecodeError):
            return value.bytes_value.decode()
        return base64.b64encode(value.bytes_value).decode()
    return getattr(value, kind) if kind else None
