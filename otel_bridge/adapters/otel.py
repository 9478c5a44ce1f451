"""Evidence from the spans and logs on your own providers, and redaction for the other exporters on them."""

from otel_bridge.processors.inprocess.exporters import RedactingLogExporter, RedactingSpanExporter
from otel_bridge.processors.inprocess.logs import OTelGenAILogProcessor
from otel_bridge.processors.inprocess.probe import ContentCaptureProbe
from otel_bridge.processors.inprocess.spans import OTelGenAISpanProcessor

__all__ = [
    "ContentCaptureProbe",
    "OTelGenAILogProcessor",
    "OTelGenAISpanProcessor",
    "RedactingLogExporter",
    "RedactingSpanExporter",
]
