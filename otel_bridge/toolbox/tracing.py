"""GenAI spans on the caller's provider, with content only where the caller asked for it."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode, TracerProvider

from otel_bridge.toolbox.content import valid_unicode

CAPTURE_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


class GenAITracer:
    """Spans reach every exporter on the provider unredacted, so content is opt-in, as the conventions ask."""

    def __init__(self, provider: TracerProvider | None, capture_content: bool | None) -> None:
        self._tracer = trace.get_tracer("otel_bridge.toolbox", tracer_provider=provider)
        if capture_content is None:
            capture_content = os.environ.get(CAPTURE_VARIABLE, "").lower() in ("true", "span_only", "span_and_event")
        self.capture_content = capture_content

    @contextmanager
    def span(self, operation: str, target: str, kind: SpanKind, attributes: Mapping[str, Any]) -> Iterator[Span]:
        known = {name: value for name, value in attributes.items() if value is not None}
        with self._tracer.start_as_current_span(
            f"{operation} {target}",
            kind=kind,
            attributes={"gen_ai.operation.name": operation, **known},
            # An exception's text can quote content.
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            try:
                yield span
            except BaseException as error:
                self.fail(span, type(error).__name__, str(error))
                raise

    def content(self, span: Span, name: str, value: Any) -> None:
        if self.capture_content and span.is_recording():
            span.set_attribute(name, valid_unicode(value) if isinstance(value, str) else json.dumps(value))

    def fail(self, span: Span, error_type: str, message: str) -> None:
        span.set_attribute("error.type", error_type)
        span.set_status(StatusCode.ERROR, valid_unicode(message) if self.capture_content and message else error_type)
