"""OpenTelemetry's instrumentor of google-genai: the current conventions, with made-up call ids and unjoined chunks."""

from msgspec.structs import replace

from otel_bridge.processors.model.jsontext import decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Call, Item, Kind, Result, Step
from otel_bridge.processors.reading.payloads import (
    Histories,
    gemini,
)

NAME = "google-genai"
MARKERS = frozenset({"opentelemetry.instrumentation.google_genai"})


def read(record: Record, step: Step, histories: Histories) -> None:
    if step.kind not in (Kind.MODEL, Kind.FRAGMENT):
        return
    tools = {item.name for item in step.input + step.output if isinstance(item, Call)}
    step.input, step.output = (
        gemini.join_chunks([_as_sent(item, tools) for item in items]) for items in (step.input, step.output)
    )


def _as_sent(item: Item, tools: set[str]) -> Item:
    """Where Gemini sent no id, it has one made of the tool's name and the part's place in its message.

    So a call and its result differ in theirs, and later calls have the same again.
    """
    if not isinstance(item, Call | Result):
        return item
    if isinstance(item, Result) and item.structured and (item.value or "").startswith('{"error":'):
        item = replace(item, is_error=gemini.is_failure(decoded(item.value)))
    name, _, place = item.id.rpartition("_")
    return replace(item, id="", name=name) if name in tools and place.isdigit() else item
