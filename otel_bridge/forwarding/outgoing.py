"""Splits an export by trace and redacts it, for the outbox."""

import base64
from collections.abc import Container, Iterator
from contextlib import suppress
from typing import Any

from google.protobuf import json_format

from otel_bridge.otlp.decoding import Damaged, Export, protobuf_groups
from otel_bridge.otlp.protos import RECORDS, REQUESTS, RESOURCE, SCOPE
from otel_bridge.otlp.rewriting import rewrite
from otel_bridge.processors.masking.telemetry import Scrubber
from otel_bridge.processors.model.ids import RUN_ATTRIBUTE, is_run_id
from otel_bridge.processors.model.jsontext import Json, load
from otel_bridge.store.outbox import Outgoing

_ID_KEYS = ("traceId", "spanId", "parentSpanId")
_JSON_KEYS = {"traces": ("resourceSpans", "scopeSpans", "spans"), "logs": ("resourceLogs", "scopeLogs", "logRecords")}


def outgoing_of(export: Export, traces: Container[str] | None, scrubber: Scrubber) -> list[Outgoing]:
    """Of all traces, or only of `traces`. Leaves out only the records that can't be decoded."""
    requests: dict[str, Any] = {}
    run_ids: dict[str, set[str]] = {}
    for resource, scope, records in _from_json(export) if export.is_json else protobuf_groups(export):
        named = [pair.value.string_value for pair in resource.attributes if pair.key == RUN_ATTRIBUTE]
        named = [run_id for run_id in (*named, export.run_header or "") if is_run_id(run_id)]
        lists: dict[str, Any] = {}
        for found in records:
            record = (None if found.refusal else found.salvaged) if isinstance(found, Damaged) else found
            if record is None or (traces is not None and record.trace_id.hex() not in traces):
                continue
            trace = record.trace_id.hex() if any(record.trace_id) else next(iter(named), "")
            if trace not in lists:
                request = requests.setdefault(trace, REQUESTS[export.signal]())
                run_ids.setdefault(trace, set()).update(named)
                if export.signal == "traces":
                    lists[trace] = request.resource_spans.add(resource=resource).scope_spans.add(scope=scope).spans
                else:
                    lists[trace] = request.resource_logs.add(resource=resource).scope_logs.add(scope=scope).log_records
            lists[trace].append(record)
    outgoing = []
    for trace, request in requests.items():
        learned = rewrite(export.signal, request, trace, scrubber.scrub).get(trace, frozenset())
        outgoing.append(Outgoing(trace, export.signal, request.SerializeToString(), learned, frozenset(run_ids[trace])))
    return outgoing


def _from_json(export: Export) -> Iterator[tuple[Any, Any, list[Any]]]:
    resources, scopes, records = _JSON_KEYS[export.signal]
    for by in load(export.body.decode("utf-8-sig", "replace") or "{}").get(resources) or ():
        for of in (by or {}).get(scopes) or ():
            messages = [_parsed(record, RECORDS[export.signal]()) for record in (of or {}).get(records) or ()]
            resource, scope = (
                _parsed(by.get("resource"), RESOURCE()),
                _parsed((of or {}).get("scope"), SCOPE()),
            )
            yield resource or RESOURCE(), scope or SCOPE(), messages


def _parsed(value: Json, message: Any) -> Any:
    with suppress(json_format.ParseError, ValueError, TypeError, AttributeError):
        for holder in (value, *(value.get("links") or ())):
            # OTLP writes ids in hex, where protobuf's parser expects base64.
            holder.update(
                {key: base64.b64encode(bytes.fromhex(holder[key])).decode() for key in _ID_KEYS if holder.get(key)}
            )
        return json_format.ParseDict(value, message, ignore_unknown_fields=True)
    return None
