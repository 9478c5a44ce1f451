"""Changes the free text of a protobuf export in place, wherever OTLP can carry some."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from otel_bridge.otlp.decoding import decode_value, mapping_of
from otel_bridge.otlp.encoding import fill_pairs, fill_value
from otel_bridge.otlp.exports import Signal, groups_of
from otel_bridge.otlp.protos import REQUESTS
from otel_bridge.processors.masking.telemetry import Part, sweep_parts
from otel_bridge.redaction import Sweeper

T = TypeVar("T")


class _Holder:
    """A message as a Part. `name` and `body` say which of its fields those are."""

    def __init__(self, trace_id: str, message: Any, name: str = "", body: str = "", *, attributes: bool = True) -> None:
        self._message, self._name, self._body = message, name, body
        self._before = Part(
            trace_id, getattr(message, name) if name else "", mapping_of(message.attributes) if attributes else {}
        )
        if body:
            self._before.body = decode_value(message.body) if body == "body" else message.status.message or None
        self.part = Part(trace_id, self._before.name, self._before.attributes, self._before.body)

    def write_back(self) -> None:
        part, before, message = self.part, self._before, self._message
        if part.name != before.name:
            setattr(message, self._name, part.name)
        # A key that is there twice hides its first value from the scrubber.
        if part.attributes != before.attributes or (
            before.attributes and len(message.attributes) > len(before.attributes)
        ):
            del message.attributes[:]
            fill_pairs(message.attributes, part.attributes)
        if part.body != before.body and self._body == "body":
            message.ClearField("body")
            fill_value(message.body, part.body)
        elif part.body != before.body:
            message.status.message = part.body or ""


def _holders(signal: Signal, request: Any, trace_id: str) -> Iterator[_Holder]:
    for resource, scope, records in groups_of(request, signal):
        yield _Holder(trace_id, resource)
        yield _Holder(trace_id, scope, "name")
        yield _Holder(trace_id, scope, "version", attributes=False)
        for record in records:
            if signal == "logs":
                yield _Holder(trace_id, record, "event_name", "body")
                yield _Holder(trace_id, record, "severity_text", attributes=False)
                continue
            yield _Holder(trace_id, record, "name", "status")
            if record.trace_state:
                yield _Holder(trace_id, record, "trace_state", attributes=False)
            yield from (_Holder(trace_id, event, "name") for event in record.events)
            yield from (_Holder(trace_id, link, "trace_state") for link in record.links)


def rewrite(signal: Signal, request: Any, trace_id: str, change: Callable[[Sequence[Part]], T]) -> T:
    """`request` holds one trace's records. Fields that this version of OTLP doesn't know are dropped unread."""
    request.DiscardUnknownFields()
    holders = list(_holders(signal, request, trace_id))
    outcome = change([holder.part for holder in holders])
    for holder in holders:
        holder.write_back()
    return outcome


def sweep_request(signal: Signal, body: bytes, sweeper: Sweeper) -> bytes | None:
    """The request without bare copies of secrets; None if it holds none."""
    request = REQUESTS[signal].FromString(body)
    rewrite(signal, request, "", lambda parts: sweep_parts(parts, sweeper))
    return None if (swept := request.SerializeToString()) == body else swept
