"""The spans of Anthropic's own client follow the current conventions, and mark content that it left out."""

from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Loss, Step
from otel_bridge.processors.reading.payloads import Histories

NAME = "anthropic-client"
_TRUNCATED, _STOP = "anthropic.content.truncated", "anthropic.message.stop_reason"
MARKERS = frozenset({_TRUNCATED, _STOP})
NO_CONTENT = (_TRUNCATED, _STOP)


def read(record: Record, step: Step, histories: Histories) -> None:
    if record.attributes.get(_TRUNCATED):
        step.note(Loss.CUT_JSON, "Anthropic's client (raise ANTHROPIC_OPEN_TELEMETRY_TRACES_MAX_CONTENT_BYTES)")
