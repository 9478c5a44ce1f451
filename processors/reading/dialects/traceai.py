"""traceAI: OpenInference's flattened messages, under the names of the GenAI conventions."""

from otel_bridge.processors.model.folding import fold_in
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Kind, Step
from otel_bridge.processors.reading.dialects.filling import (
    claim,
    keep_unread,
)
from otel_bridge.processors.reading.dialects.flattened import fill_history
from otel_bridge.processors.reading.dialects.openinference_messages import FIELDS, read_flat, unflattened
from otel_bridge.processors.reading.payloads import (
    Histories,
    is_placeholder,
    numbered,
    read_choices,
)

NAME = "traceai"
_HISTORY, _REPLY = "gen_ai.input.messages.", "gen_ai.output.messages."
# The reply again, as prose.
_RETOLD = "output.value"
MARKERS = frozenset({f"{_HISTORY}0.message.role", f"{_REPLY}0.message.role"})
READS = {Kind.MODEL: (_RETOLD, *(f"{side}*.message.{field}" for side in (_HISTORY, _REPLY) for field in FIELDS))}
NO_CONTENT = ("gen_ai.span.kind", "*.mime_type")


def read(record: Record, step: Step, histories: Histories) -> None:
    attributes = record.attributes
    if record.is_log or attributes.get("gen_ai.span.kind", "LLM") != "LLM" or not claim(step, Kind.MODEL):
        return
    fill_history(record, step, histories, _HISTORY, read_flat)
    fold_in(step, output=read_choices([unflattened(fields, "assistant") for fields in numbered(attributes, _REPLY)]))
    if not step.output and not is_placeholder(retold := attributes.get(_RETOLD)):
        keep_unread(step, _RETOLD, retold)
