"""From the body of an export to records. One bad record costs that record alone."""

import base64
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from otel_bridge.otlp import wire_json
from otel_bridge.otlp.exports import Damaged, Export, Group
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.records import Origin, Record, SpanEvent

_PARENT_IS_REMOTE = 0x200
_ERROR, _SERVER = (2, "STATUS_CODE_ERROR"), (2, "SPAN_KIND_SERVER")
_NO_TRACE, _NO_SPAN = "0" * 32, "0" * 16
_MAX_TIME_NS = 2**64 - 1


def decode(export: Export) -> list[Record]:
    """Raises UndecodableError."""
    return [record for group in parse(export) for record in records_of(export, group)]


def parse(export: Export) -> Iterator[Group]:
    """The first half of `decode`. Each group's messages can be gone through once."""
    if export.is_json:
        return wire_json.groups(export)
    from otel_bridge.otlp import wire_protobuf

    return wire_protobuf.groups(export)


def records_of(export: Export, group: Group) -> list[Record]:
    """The second half of `decode`: a record for each message."""
    convert = _span if export.signal == "traces" else _log
    hex_of: Callable[[Any], str] = wire_json.hex_id if export.is_json else bytes.hex
    resource, scope = mapping_of(group.resource.attributes), group.scope
    origin = Origin(scope.name, scope.version or "", resource, export.run_header, export.case_header)

    def of_damaged(damaged: Damaged) -> Record:
        message = damaged.salvaged
        if not damaged.refusal:
            record = convert(message, hex_of, origin)
            record.mended = True
            return record
        trace_id = _valid(hex_of(message.trace_id), _NO_TRACE)
        # The checksum stands in for a missing span id, so that two such records count as two.
        span_id = _valid(hex_of(message.span_id), _NO_SPAN) or f"{damaged.checksum:016x}"
        return Record(trace_id, span_id, "", "", 0, 0, {}, origin, refusal=damaged.refusal)

    records = [
        of_damaged(message) if type(message) is Damaged else convert(message, hex_of, origin)
        for message in group.messages
    ]
    return list(map(_in_range, records)) if export.is_json else records


def _valid(hex_id: str, zeros: str) -> str:
    return hex_id if len(hex_id) == len(zeros) and hex_id != zeros else ""


def _span(span: Any, hex_of: Callable[[Any], str], origin: Origin) -> Record:
    record = Record(
        _valid(hex_of(span.trace_id), _NO_TRACE),
        _valid(hex_of(span.span_id), _NO_SPAN),
        _valid(hex_of(span.parent_span_id), _NO_SPAN),
        span.name,
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        mapping_of(span.attributes),
        origin,
    )
    # Keywords cost several times more here, for every span.
    record.is_server, record.remote_parent = span.kind in _SERVER, span.flags & _PARENT_IS_REMOTE != 0
    record.dropped_attributes, record.dropped_events = span.dropped_attributes_count, span.dropped_events_count
    if (status := span.status).code in _ERROR:
        record.error = status.message
    if events := span.events:
        record.events = [SpanEvent(event.name, mapping_of(event.attributes)) for event in events]
        record.dropped_attributes += sum(event.dropped_attributes_count for event in events)
    if not (record.trace_id and record.span_id):
        record.refusal = "its trace id or span id is not valid"
    return record


def _log(log: Any, hex_of: Callable[[Any], str], origin: Origin) -> Record:
    trace_id = _valid(hex_of(log.trace_id), _NO_TRACE)
    return Record(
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


def _in_range(record: Record) -> Record:
    """JSON can hold numbers that protobuf can't. A negative one also sets the high bits."""
    if not 0 <= record.start_ns | record.end_ns | record.dropped_attributes | record.dropped_events <= _MAX_TIME_NS:
        record.start_ns = record.end_ns = record.dropped_attributes = record.dropped_events = 0
        record.refusal = "a time or a count in it is out of range"
    return record


def mapping_of(pairs: Sequence[Any]) -> dict[str, Json]:
    mapping = {}
    # Protobuf's lists are quicker to copy than to go through.
    for pair in pairs[:]:
        mapping[pair.key] = (value := pair.value).string_value or value.int_value or decode_value(value)
    return mapping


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
