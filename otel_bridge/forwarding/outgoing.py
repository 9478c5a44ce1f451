"""Splits what was received by trace and redacts it, for the outbox."""

from collections.abc import Iterable, Sequence
from typing import Any

from otel_bridge.otlp import encoding
from otel_bridge.otlp.decoding import parse, records_of
from otel_bridge.otlp.exports import Damaged, Export, Group, Signal, add_group
from otel_bridge.otlp.protos import REQUESTS
from otel_bridge.otlp.rewriting import rewrite
from otel_bridge.otlp.splitting import pieces
from otel_bridge.processors.masking.telemetry import Scrubber
from otel_bridge.processors.model.ids import UNTRACED_RUN
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.reading.reader import run_named_by
from otel_bridge.store.outbox import Outgoing

# Well under the 4 MiB that a gRPC server takes by default, also once masks have lengthened it.
_PART_BYTES = 1 << 20


def decode_and_copy(export: Export, scrubber: Scrubber) -> tuple[list[Record], list[Outgoing]]:
    """What `decode` gives, and a redacted copy of exactly those records that it did not refuse."""
    records: list[Record] = []
    parts = _Parts(export.signal)
    for resource, scope, messages in parse(export):
        messages = list(messages)
        of_group = records_of(export, Group(resource, scope, messages))
        records += of_group
        sound = [
            message.salvaged if isinstance(message, Damaged) else message
            for record, message in zip(of_group, messages, strict=True)
            if not record.refusal
        ]
        group = Group(resource, scope, sound)
        accepted = [record for record in of_group if not record.refusal]
        parts.add(accepted, encoding.from_json(export.signal, group) if export.is_json else group)
    return records, parts.redacted(scrubber)


def copy_records(signal: Signal, records: Iterable[Record], scrubber: Scrubber) -> list[Outgoing]:
    """For records that never were OTLP."""
    parts = _Parts(signal)
    for record in records:
        if not record.refusal:
            parts.add([record], encoding.from_record(record))
    return parts.redacted(scrubber)


class _Parts:
    """A protobuf request for each trace."""

    def __init__(self, signal: Signal) -> None:
        self._signal: Signal = signal
        self._requests: dict[str, Any] = {}
        self._run_ids: dict[str, set[str]] = {}

    def add(self, records: Sequence[Record], group: Group) -> None:
        by_trace: dict[str, list[Any]] = {}
        for record, message in zip(records, group.messages, strict=True):
            run_id = run_named_by(record)
            trace = record.trace_id or run_id or UNTRACED_RUN
            by_trace.setdefault(trace, []).append(message)
            self._run_ids.setdefault(trace, set()).update([run_id] if run_id else [])
        for trace, messages in by_trace.items():
            request = self._requests.setdefault(trace, REQUESTS[self._signal]())
            add_group(request, self._signal, group.resource, group.scope, messages)

    def redacted(self, scrubber: Scrubber) -> list[Outgoing]:
        outgoing = []
        for trace, request in self._requests.items():
            # What has neither a trace nor a run never ends, so its secrets would pile up.
            remembered = "" if trace == UNTRACED_RUN else trace
            learned = rewrite(self._signal, request, remembered, scrubber.scrub).get(trace, frozenset())
            for body in pieces(self._signal, request.SerializeToString(), _PART_BYTES):
                outgoing.append(Outgoing(trace, self._signal, body, learned, frozenset(self._run_ids[trace])))
        return outgoing
