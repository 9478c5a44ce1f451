"""opentelemetry-instrumentation-openai-agents-v2, which sends calls and earlier replies as Python reprs."""

from contextlib import suppress

from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Item, Step, Text
from otel_bridge.processors.reading.payloads import Histories, load_repr, object_of

NAME = "openai-agents-v2"
MARKERS = frozenset({"opentelemetry.instrumentation.openai_agents"})


def read(record: Record, step: Step, histories: Histories) -> None:
    step.input, step.output = tuple(map(_unwrapped, step.input)), tuple(map(_marked, step.output))
    # Spans below an agent get this in place of its name.
    step.agent = "" if step.agent == "OpenAI Agent" else step.agent


def _marked(item: Item) -> Item:
    """A call that is told as a repr stays text, since the model could have written the same."""
    if isinstance(item, Text) and item.text and item.text.startswith("ResponseFunctionToolCall("):
        return Text(item.role, item.text, "tool-call", item.choice)
    return item


def _unwrapped(item: Item) -> Item:
    if isinstance(item, Text) and item.role == "assistant" and item.text and item.text.startswith("{'"):
        with suppress(ValueError):
            part = object_of(load_repr(item.text))
            if part.get("type") == "output_text" and isinstance(part.get("text"), str):
                return Text("assistant", part["text"])
    return item
