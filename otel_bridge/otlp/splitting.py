"""Divides an export's records among smaller exports, without reading their content."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import islice
from typing import Any

import msgspec
from google.protobuf.message import DecodeError
from msgspec.structs import replace

from otel_bridge.otlp import wire_json
from otel_bridge.otlp.exports import Export, Group, Signal, UndecodableError, add_group, counted_groups
from otel_bridge.otlp.protos import RECORDS, REQUESTS
from otel_bridge.otlp.wire_protobuf import parse_leniently

_TRACE_ID_TAG = b"\n\x10"
# Is given each record's trace id, and gives the number of each one's share.
Deal = Callable[[list[Hashable]], Sequence[int]]


def split(export: Export, deal: Deal) -> dict[int, Export]:
    """The shares by their numbers. Raises UndecodableError, also for some damage that `decode` gets round."""
    groups = _json_outline(export) if export.is_json else _protobuf_outline(export)
    every = [record for group in groups for record in group.messages]
    if export.is_json:
        numbers = deal([wire_json.ids_of(record).trace_id for record in every])
    else:
        numbers = deal([_protobuf_trace_id(export.signal, record) for record in every])
    if len(set(numbers)) <= 1:
        return {numbers[0] if numbers else 0: export}
    shares: dict[int, list[Group]] = {}
    rest = iter(numbers)
    for resource, scope, records in groups:
        dealt: dict[int, list[Any]] = {}
        for record, number in zip(records, islice(rest, len(records)), strict=True):
            dealt.setdefault(number, []).append(record)
        for number, share in dealt.items():
            shares.setdefault(number, []).append(Group(resource, scope, share))
    encode = _json_body if export.is_json else _protobuf_body
    return {number: replace(export, body=encode(export.signal, share)) for number, share in shares.items()}


def halves(signal: Signal, body: bytes) -> list[bytes]:
    """A sound protobuf request as two, or as itself if it holds one record."""
    shares = split(Export(signal, body), lambda ids: [2 * place // len(ids) for place in range(len(ids))])
    return [share.body for share in shares.values()]


def pieces(signal: Signal, body: bytes, max_bytes: int) -> Iterator[bytes]:
    """A sound protobuf request as several, in order. Only one that holds a single record is over the size."""
    if len(body) <= max_bytes or len(parts := halves(signal, body)) == 1:
        yield body
        return
    for part in parts:
        yield from pieces(signal, part, max_bytes)


def _protobuf_outline(export: Export) -> list[Group]:
    try:
        request = parse_leniently(REQUESTS[export.signal], export.body)
    except DecodeError:
        raise UndecodableError("the body is damaged") from None
    return [Group(resource, scope, list(records)) for resource, scope, records in counted_groups(request, export)]


def _protobuf_trace_id(signal: Signal, record: bytes) -> bytes:
    # Encoders write a span's trace id first, so it needs no parsing. Workers can't share this work.
    if signal == "traces" and record.startswith(_TRACE_ID_TAG):
        return record[len(_TRACE_ID_TAG) : len(_TRACE_ID_TAG) + 16]
    try:
        return bytes(parse_leniently(RECORDS[signal], record).trace_id)
    except DecodeError:
        return b""


def _protobuf_body(signal: Signal, groups: list[Group]) -> bytes:
    request = parse_leniently(REQUESTS[signal], b"")
    for group in groups:
        add_group(request, signal, *group)
    return bytes(request.SerializeToString())


def _json_outline(export: Export) -> list[Group]:
    request, mended = wire_json.parse_request(export)
    if mended:
        raise UndecodableError("the body is damaged")
    return list(counted_groups(request, export))


def _json_body(signal: Signal, groups: list[Group]) -> bytes:
    names = (
        ("resourceSpans", "scopeSpans", "spans") if signal == "traces" else ("resourceLogs", "scopeLogs", "logRecords")
    )
    resources, scopes, records = names
    listed = [
        {"resource": group.resource, scopes: [{"scope": group.scope, records: group.messages}]} for group in groups
    ]
    return msgspec.json.encode({resources: listed})
