"""opentelemetry-instrumentation-openai-agents-v2, whose history holds the assistant's texts inside Python reprs."""

from contextlib import suppress

from otel_bridge.processors.observations import Item, Step, Text
from otel_bridge.processors.payloads import Histories, load_repr, object_of
from otel_bridge.processors.records import Record

NAME = "openai-agents-v2"
MARKERS = frozenset({"opentelemetry.instrumentation.openai_agents"})


def read(record: Record, step: Step, histories: Histories) -> None:
    step.input = tuple(map(_unwrapped, step.input))


def _unwrapped(item: Item) -> Item:
    if isinstance(item, Text) and item.role == "assistant" and item.text and item.text.startswith("{'"):
        with suppress(ValueError):
            part = object_of(load_repr(item.text))
            if part.get("type") == "output_text" and isinstance(part.get("text"), str):
                return Text("assistant", part["text"])
    return item
