"""OpenInference for smolagents and LlamaIndex, whose raw values on a model's span are reprs of the flattened ones."""

from otel_bridge.processors.model.jsontext import decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Kind, Step
from otel_bridge.processors.reading.dialects.filling import (
    is_whole,
    keep_unread,
)
from otel_bridge.processors.reading.payloads import (
    Histories,
    is_placeholder,
)

NAME = "openinference"
MARKERS = frozenset({"openinference.instrumentation.smolagents", "openinference.instrumentation.llama_index"})
_RAW = ("input.value", "output.value")
READS = {Kind.MODEL: _RAW}


def read(record: Record, step: Step, histories: Histories) -> None:
    if step.kind is Kind.MODEL and (record.dropped_attributes or not is_whole(step)):
        # The reprs may then be all that is left of some messages.
        for key in _RAW:
            if not is_placeholder(raw := record.attributes.get(key)):
                keep_unread(step, key, decoded(raw))
