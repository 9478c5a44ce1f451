"""An export as it arrived, and the shape that it has in either encoding."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from msgspec import Struct

Signal = Literal["traces", "logs"]


class UndecodableError(ValueError):
    """The body is not OTLP. The message holds none of it."""


class TooManyRecordsError(UndecodableError):
    pass


class Export(Struct, frozen=True):
    signal: Signal
    body: bytes
    is_json: bool = False
    run_header: str | None = None
    case_header: str | None = None
    max_records: int = sys.maxsize

    __repr__ = object.__repr__


class Group(NamedTuple):
    """The spans or logs of one scope of one resource."""

    resource: Any
    scope: Any
    messages: Any


class Damaged(Struct):
    """A span or log that was mended or, if it has a refusal, of which only the ids could be read."""

    salvaged: Any
    refusal: str = ""
    checksum: int = 0


def groups_of(request: Any, signal: Signal) -> Iterator[Group]:
    if signal == "traces":
        return (Group(by.resource, of.scope, of.spans) for by in request.resource_spans for of in by.scope_spans)
    return (Group(by.resource, of.scope, of.log_records) for by in request.resource_logs for of in by.scope_logs)


def add_group(request: Any, signal: Signal, resource: Any, scope: Any, messages: Iterable[Any]) -> None:
    """Copies a group into a protobuf request."""
    if signal == "traces":
        request.resource_spans.add(resource=resource).scope_spans.add(scope=scope).spans.extend(messages)
    else:
        request.resource_logs.add(resource=resource).scope_logs.add(scope=scope).log_records.extend(messages)


def counted_groups(request: Any, export: Export) -> Iterator[Group]:
    """Raises TooManyRecordsError. An empty record takes two bytes, so the limit on size is no limit on work."""

    def check(count: int) -> None:
        if count > export.max_records:
            raise TooManyRecordsError(f"the export holds over {export.max_records:,} records; send smaller batches")

    check(len(request.resource_spans if export.signal == "traces" else request.resource_logs))
    count = 0
    for group in groups_of(request, export.signal):
        check(count := count + max(1, len(group.messages)))
        yield group
