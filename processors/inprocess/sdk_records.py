"""The SDK's spans and logs as records, equal to those that OTLP would have brought."""

import base64
import time
from collections.abc import Mapping
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import SpanKind, StatusCode

from otel_bridge.processors.model.jsontext import Json, valid_text
from otel_bridge.processors.model.python_values import json_value, text_form
from otel_bridge.processors.model.records import Origin, Record, SpanEvent


def _as_otlp(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return base64.b64encode(data).decode()


class RecordMaker:
    """For the records of one run. The run is known already, so the resource is not read."""

    def __init__(self) -> None:
        self._origins: dict[tuple[str, str | None], Origin] = {}

    def of_span(self, span: ReadableSpan) -> Record:
        """A span that is still open ends now."""
        context, parent, status = span.context, span.parent, span.status
        assert context is not None
        record = Record(
            f"{context.trace_id:032x}",
            f"{context.span_id:016x}",
            f"{parent.span_id:016x}" if parent and parent.span_id else "",
            text_form(span.name),
            int(span.start_time or 0),
            int(span.end_time or time.time_ns()),
            {},
            self._origin(span.instrumentation_scope),
            is_server=span.kind is SpanKind.SERVER,
            dropped_attributes=span.dropped_attributes,
            dropped_events=span.dropped_events,
        )
        record.attributes = _mapping(span.attributes, record)
        if status.status_code is StatusCode.ERROR:
            record.error = text_form(status.description or "")
        if events := span.events:
            record.events = [SpanEvent(text_form(event.name), _mapping(event.attributes, record)) for event in events]
            record.dropped_attributes += sum(event.dropped_attributes for event in events)
        return record

    def of_log(self, emitted: Any) -> Record:
        """`emitted` is what the SDK gives a log processor. Its class differs between versions; these fields don't."""
        log = emitted.log_record
        record = Record(
            f"{log.trace_id:032x}" if log.trace_id else "",
            f"{log.span_id:016x}" if log.trace_id and log.span_id else "",
            "",
            text_form(getattr(log, "event_name", None) or ""),
            int(log.timestamp or 0),
            int(log.observed_timestamp or 0),
            {},
            self._origin(emitted.instrumentation_scope),
            dropped_attributes=getattr(log.attributes, "dropped", 0),
            is_log=True,
            body=json_value(log.body, _as_otlp),
        )
        record.attributes = _mapping(log.attributes, record)
        return record

    def _origin(self, scope: Any) -> Origin:
        key = (scope.name, scope.version) if scope else ("", None)
        if (origin := self._origins.get(key)) is None:
            origin = self._origins[key] = Origin(text_form(key[0]), text_form(key[1] or ""))
        return origin


def _is_unicode(text: str) -> bool:
    """Several times faster than a search for lone surrogates."""
    try:
        text.encode("utf-32")
    except UnicodeEncodeError:
        return False
    return True


def _mapping(attributes: Any, record: Record) -> Mapping[str, Json]:
    # The SDK's `copy` gives a dict in one step, where reading it key by key is slow.
    values: dict[str, Json] = attributes.copy() if attributes else {}
    for key, value in values.items():
        if type(value) is str:
            if not (value.isascii() or _is_unicode(value)):
                values[key], record.mended = valid_text(value), True
        elif type(value) is not int:
            values[key] = json_value(value, _as_otlp)
    return values if "".join(values).isascii() else {valid_text(key): value for key, value in values.items()}
