"""Wrappers that give another exporter redacted copies of spans and logs. The originals are never changed."""

import copy
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

from opentelemetry.attributes import BoundedAttributes
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.sdk.util import BoundedList
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, Status

from otel_bridge.processors.inprocess.own_secrets import own_redactor, own_tokens
from otel_bridge.processors.masking.telemetry import Part, Scrubber
from otel_bridge.redaction import RedactionSettings

T = TypeVar("T")


class _Wrapper:
    def __init__(
        self,
        exporter: Any,
        *,
        content: bool = True,
        keep_attributes: Iterable[str] = (),
        redaction: RedactionSettings | None = None,
    ) -> None:
        """With `content=False`, only names, ids, counts and the attributes in `keep_attributes` go out."""
        if not isinstance(content, bool):
            raise ValueError("content must be True, for redacted content, or False, for none")
        if not callable(getattr(exporter, "export", None)):
            raise ValueError("wrap an exporter, and give the wrapper to a processor")
        self._exporter, self._settings, self._tokens = exporter, redaction, own_tokens()
        self._scrubber = Scrubber(own_redactor(redaction), content=content, keep_attributes=keep_attributes)

    def shutdown(self, timeout_millis: float = 30000) -> None:
        # As the SDK's batch processors do: not every exporter takes a time limit.
        if "timeout_millis" in inspect.getfullargspec(self._exporter.shutdown).args:
            self._exporter.shutdown(timeout_millis=timeout_millis)
        else:
            self._exporter.shutdown()

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        flush = getattr(self._exporter, "force_flush", None)
        return flush is None or flush(timeout_millis) is not False

    def _copies(self, records: Iterable[T], plan: Callable[[T, "_Parts"], Callable[[], T]]) -> list[T]:
        """All the parts of a batch are scrubbed together, so that a secret in one is known for the others."""
        if self._tokens != (tokens := own_tokens()):
            self._scrubber.redactor, self._tokens = own_redactor(self._settings), tokens
        parts = _Parts()
        makers = [plan(record, parts) for record in records]
        self._scrubber.scrub(parts.all)
        return [make() for make in makers]


class RedactingSpanExporter(_Wrapper, SpanExporter):
    """Use it in place of the exporter: `BatchSpanProcessor(RedactingSpanExporter(OTLPSpanExporter()))`."""

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result: SpanExportResult = self._exporter.export(self._copies(spans, _plan_span))
        return result


class RedactingLogExporter(_Wrapper):
    """Use it in place of the exporter: `BatchLogRecordProcessor(RedactingLogExporter(OTLPLogExporter()))`."""

    def export(self, batch: Sequence[Any]) -> Any:
        return self._exporter.export(self._copies(batch, _plan_log))


class _Parts:
    def __init__(self) -> None:
        self.all: list[Part] = []
        self._shared: dict[int, Callable[[], Any]] = {}

    def add(self, trace_id: int | None, name: str | None, attributes: Any, body: object = None) -> Part:
        self.all.append(part := Part(str(trace_id or ""), name or "", dict(attributes or {}), body))
        return part

    def resource(self, resource: Resource) -> Callable[[], Resource]:
        if id(resource) not in self._shared:
            part = self.add(None, None, resource.attributes)
            self._shared[id(resource)] = cache(lambda: Resource(part.attributes, resource.schema_url))
        return self._shared[id(resource)]

    def scope(self, scope: InstrumentationScope | None) -> Callable[[], InstrumentationScope | None]:
        if scope is None or not scope.attributes:
            return lambda: scope
        part = self.add(None, None, scope.attributes)
        return lambda: InstrumentationScope(scope.name, scope.version, scope.schema_url, part.attributes)


def _attributes(part: Part, original: Mapping[str, Any] | None = None, dropped: int = 0) -> BoundedAttributes:
    attributes = BoundedAttributes(None, part.attributes, extended_attributes=True)
    attributes.dropped = getattr(original, "dropped", dropped)
    return attributes


def _listed(items: Iterable[Any], dropped: int) -> Any:
    listed = BoundedList.from_seq(None, list(items))
    listed.dropped = dropped
    return listed


def _plan_span(span: ReadableSpan, parts: _Parts) -> Callable[[], ReadableSpan]:
    trace_id = span.context and span.context.trace_id
    own = parts.add(trace_id, span.name, span.attributes, span.status.description)
    events = [(event, parts.add(trace_id, event.name, event.attributes)) for event in span.events]
    links = [(link, parts.add(trace_id, None, link.attributes)) for link in span.links]
    resource, scope = parts.resource(span.resource), parts.scope(span.instrumentation_scope)
    return lambda: ReadableSpan(
        name=own.name,
        context=span.context,
        parent=span.parent,
        resource=resource(),
        attributes=_attributes(own, dropped=span.dropped_attributes),
        events=_listed(
            (Event(part.name, _attributes(part, event.attributes), event.timestamp) for event, part in events),
            span.dropped_events,
        ),
        links=_listed(
            (Link(link.context, _attributes(part, link.attributes)) for link, part in links), span.dropped_links
        ),
        kind=span.kind,
        status=Status(span.status.status_code, own.body),
        start_time=span.start_time,
        end_time=span.end_time,
        instrumentation_scope=scope(),
    )


def _plan_log(emitted: Any, parts: _Parts) -> Callable[[], Any]:
    log = emitted.log_record
    own = parts.add(log.trace_id, getattr(log, "event_name", None), log.attributes, log.body)
    # The SDK has moved the resource from the log to the object around it.
    resource = parts.resource(getattr(emitted, "resource", None) or log.resource)
    scope = parts.scope(emitted.instrumentation_scope)

    def make() -> Any:
        safe = _with(
            log,
            body=own.body,
            attributes=_attributes(own, log.attributes),
            event_name=own.name or None,
            resource=resource(),
            exception=None,
        )
        return _with(emitted, log_record=safe, resource=resource(), instrumentation_scope=scope())

    return make


def _with(original: T, **fields: object) -> T:
    """A copy with other values in those of the fields that it has."""
    changed = copy.copy(original)
    for name, value in fields.items():
        if hasattr(original, name):
            object.__setattr__(changed, name, value)
    return changed
