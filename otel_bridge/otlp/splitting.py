"""Divides an export's records among smaller exports, without reading their content."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any

import msgspec
from google.protobuf.descriptor_pb2 import DescriptorProto
from google.protobuf.message import DecodeError
from msgspec.structs import replace

from otel_bridge.otlp import wire_json
from otel_bridge.otlp.exports import Export, Group, Signal, UndecodableError, add_group, counted_groups
from otel_bridge.otlp.protos import REQUESTS, message_classes

# Is given each record's trace id, and gives the number of each one's share.
Deal = Callable[[list[Hashable]], Sequence[int]]


def split(export: Export, deal: Deal) -> dict[int, Export]:
    """The shares by their numbers. Raises UndecodableError, also for damage that `decode` could get round."""
    groups = _json_outline(export) if export.is_json else _protobuf_outline(export)
    if export.is_json:
        trace_ids = [wire_json.ids_of(record).trace_id for group in groups for record in group.messages]
    else:
        trace_ids = [record.trace_id for group in groups for record in group.messages]
    numbers = deal(list(trace_ids))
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


def _keep_trace_id(message: DescriptorProto) -> None:
    """The rest is then unknown fields, which protobuf carries along unparsed."""
    if message.name in ("Span", "LogRecord", "Resource", "InstrumentationScope"):
        kept = [field for field in message.field if field.name == "trace_id"]
        del message.field[:]
        message.field.extend(kept)


@cache
def _outline_type(signal: Signal) -> Any:
    return message_classes(_keep_trace_id)(REQUESTS[signal].DESCRIPTOR.full_name)


def _protobuf_outline(export: Export) -> list[Group]:
    try:
        request = _outline_type(export.signal).FromString(export.body)
    except DecodeError:
        raise UndecodableError("the body is damaged") from None
    return [Group(resource, scope, list(records)) for resource, scope, records in counted_groups(request, export)]


def _protobuf_body(signal: Signal, groups: list[Group]) -> bytes:
    request = _outline_type(signal)()
    for group in groups:
        add_group(request, signal, *group)
    body: bytes = request.SerializeToString()
    return body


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
