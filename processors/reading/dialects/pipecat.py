"""Pipecat's model spans: the request's messages and tools, and the reply's text. Its calls show only in history."""

from msgspec.structs import replace

from otel_bridge.processors.model.folding import fold_in
from otel_bridge.processors.model.jsontext import decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Item, Kind, Result, Step
from otel_bridge.processors.reading.dialects.filling import (
    add_details,
    claim,
)
from otel_bridge.processors.reading.payloads import (
    Histories,
    make_text,
)

NAME = "pipecat"
_INPUT, _OUTPUT, _TOOLS = "input", "output", "tools"
MARKERS = frozenset({NAME, "pipecat.turn"})
READS = {Kind.MODEL: (_INPUT, _OUTPUT, _TOOLS)}
NO_CONTENT = ("conversation.id", "conversation.type", "turn.*", "metrics.*", "param.model", "param.user_turn_*")


def read(record: Record, step: Step, histories: Histories) -> None:
    get = record.attributes.get
    if record.is_log or get("gen_ai.operation.name") != "chat" or claim(step, Kind.MODEL) is not Kind.MODEL:
        return
    history = tuple(map(_unquoted, histories.read(get(_INPUT), step, _INPUT)))
    fold_in(step, input=history, output=make_text("assistant", get(_OUTPUT, "")))
    add_details(step, histories.read_tools(get(_TOOLS), step, _TOOLS))


def _unquoted(item: Item) -> Item:
    """Each result is sent to the model as JSON, so a text is in quotes."""
    is_quoted = isinstance(item, Result) and not item.structured and (item.value or "").startswith('"')
    return replace(item, value=decoded(item.value)) if isinstance(item, Result) and is_quoted else item
