"""OpenLLMetry's instrumentor of LangChain.js: the current conventions, with a list of blocks sent as one text."""

from collections.abc import Sequence

from otel_bridge.processors.model.jsontext import decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Item, Kind, Step, Text
from otel_bridge.processors.reading.payloads import (
    Histories,
    list_of,
    make_text,
    object_of,
)

NAME = "traceloop"
MARKERS = frozenset({"@traceloop/instrumentation-langchain"})


def read(record: Record, step: Step, histories: Histories) -> None:
    if step.kind is Kind.MODEL:
        step.input, step.output = (
            tuple(text for item in items for text in _unwrapped(item)) for items in (step.input, step.output)
        )


def _unwrapped(item: Item) -> Sequence[Item]:
    """Only blocks that hold nothing but text, since a text that is such JSON looks the same."""
    if not (isinstance(item, Text) and item.text and item.text.startswith('[{"type":"text"')):
        return (item,)
    blocks = [object_of(block) for block in list_of(decoded(item.text))]
    if not all(block.keys() == {"type", "text"} and block["type"] == "text" for block in blocks):
        return (item,)
    return [text for block in blocks for text in make_text(item.role, block["text"])]
