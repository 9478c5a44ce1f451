"""Genkit: a span for each action, with its input and output as JSON."""

from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Kind, Step
from otel_bridge.processors.reading.dialects.filling import (
    claim,
    fill_answer,
    fill_request,
    fill_response,
    fill_retrieval,
    fill_tool,
    mark_outcome,
)
from otel_bridge.processors.reading.payloads import (
    Histories,
    object_of,
    read_encoded,
    read_response,
    text_of,
)

NAME = "genkit"
_TYPE, _SUBTYPE, _NAME = "genkit:type", "genkit:metadata:subtype", "genkit:name"
_INPUT, _OUTPUT, _INTERRUPT = "genkit:input", "genkit:output", "genkit:metadata:interrupt"
MARKERS = frozenset({_TYPE})
READS = {Kind.MODEL: (_INPUT, _OUTPUT), Kind.TOOL: (_INPUT, _OUTPUT, _INTERRUPT)}
NO_CONTENT = (_TYPE, _SUBTYPE, _NAME, "genkit:key", "genkit:path", "genkit:state", "genkit:is*")
_KINDS = {"model": Kind.MODEL, "tool": Kind.TOOL, "tool.v2": Kind.TOOL, "retriever": Kind.TOOL, "flow": Kind.AGENT}


def read(record: Record, step: Step, histories: Histories) -> None:
    get = record.attributes.get
    named, name = text_of(get(_SUBTYPE) or get(_TYPE)), text_of(get(_NAME)) or record.name
    if record.is_log or not claim(step, _KINDS.get(named, Kind.OTHER), named):
        return
    given, outcome = (read_encoded(get(key), step, key) for key in (_INPUT, _OUTPUT))
    if step.kind is Kind.MODEL:
        step.model = name
        fill_request(step, given, _INPUT, histories)
        _read_reply(step, outcome)
    elif step.kind is Kind.AGENT:
        step.agent = name
        fill_answer(step, outcome)
    elif named == "retriever":
        fill_retrieval(step, name, given, object_of(outcome).get("documents", outcome))
    else:
        fill_tool(step, None, name, given, outcome)
        if _INTERRUPT in record.attributes:
            mark_outcome(step, "paused", get(_INTERRUPT))


def _read_reply(step: Step, response: Json) -> None:
    fill_response(step, response, _OUTPUT)
    # A plugin may drop the text beside a call, which the provider's own reply still has.
    raw = object_of(response).get("raw")
    if isinstance(raw, dict) and read_response(raw):
        fill_response(step, raw, _OUTPUT)
