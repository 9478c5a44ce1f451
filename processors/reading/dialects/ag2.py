"""AG2 follows the current conventions, and adds a span for each call's usage that names the model too."""

from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Kind, Step
from otel_bridge.processors.reading.dialects.filling import (
    claim,
)
from otel_bridge.processors.reading.payloads import (
    Histories,
)

NAME = "ag2"
_KIND = "ag2.span.type"
MARKERS = frozenset({_KIND})
NO_CONTENT = (_KIND, "ag2.usage.*")


def read(record: Record, step: Step, histories: Histories) -> None:
    if record.name.startswith("record_usage"):
        claim(step, Kind.OTHER, "record_usage")
