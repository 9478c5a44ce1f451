"""Semantic Kernel's plain log lines. Its spans and its messages follow the GenAI conventions."""

from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Loss, Step
from otel_bridge.processors.reading.payloads import Histories

NAME = "semantic-kernel"
MARKERS = frozenset({"semantic_kernel.kernel", "sk.available_functions"})
NO_CONTENT = ("sk.available_functions",)


def read(record: Record, step: Step, histories: Histories) -> None:
    if isinstance(record.body, str) and record.body.startswith("Calling ") and " function with args: " in record.body:
        step.note(Loss.LEAK, "the INFO lines of the logger semantic_kernel.kernel")
