"""Semantic Kernel's plain log lines. Its spans and its messages follow the GenAI conventions."""

from otel_bridge.processors.observations import Loss, Step
from otel_bridge.processors.payloads import Histories
from otel_bridge.processors.records import Record

NAME = "semantic-kernel"
MARKERS = frozenset({"semantic_kernel.kernel"})


def read(record: Record, step: Step, histories: Histories) -> None:
    if isinstance(record.body, str) and record.body.startswith("Calling ") and " function with args: " in record.body:
        step.note(Loss.LEAK, "the INFO lines of the logger semantic_kernel.kernel")
