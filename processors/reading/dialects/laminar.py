"""Laminar, and the OpenHands SDK that traces with it. Its instrumentors' model spans follow the GenAI conventions."""

import re

from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Kind, Step
from otel_bridge.processors.reading.dialects.filling import (
    claim,
    fill_request,
    fill_response,
    fill_tool,
)
from otel_bridge.processors.reading.payloads import (
    Histories,
    Object,
    list_of,
    make_result,
    object_of,
    read_encoded,
    text_of,
)

NAME = "laminar"
_KIND, _INPUT, _OUTPUT = "lmnr.span.type", "lmnr.span.input", "lmnr.span.output"
_CALL_ID = "lmnr.association.properties.metadata.tool_call_id"
MARKERS = frozenset({_KIND})
READS = {Kind.MODEL: (_INPUT, _OUTPUT), Kind.TOOL: (_INPUT, _OUTPUT, _CALL_ID)}
NO_CONTENT = (
    *(_KIND, "lmnr.span.*path", "lmnr.span.instrumentation_*", "lmnr.span.*_version"),
    *("lmnr.association.properties.session_id", "lmnr.association.properties.trace_type"),
    *("llm.headers", "llm.is_streaming", "llm.usage.*"),
)
_OBSERVATION_KEYS = frozenset({"content", "is_error", "kind"})
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


def read(record: Record, step: Step, histories: Histories) -> None:
    get = record.attributes.get
    if record.is_log:
        return
    if get(_KIND) == "TOOL" and claim(step, Kind.TOOL) is Kind.TOOL:
        given, outcome = (read_encoded(get(key), step, key) for key in (_INPUT, _OUTPUT))
        action = object_of(object_of(given).get("action"))
        if action.get("kind") == record.name and len(given) == 1:
            _read_action(step, get(_CALL_ID), action, outcome)
        else:
            fill_tool(step, get(_CALL_ID), get("gen_ai.tool.name") or record.name, given, outcome)
    # An LLM span with no model and no content only wraps the real one, for its cost.
    elif get(_KIND) == "LLM" and (get(_INPUT) or get(_OUTPUT)) and claim(step, Kind.MODEL) is Kind.MODEL:
        request, response = (read_encoded(get(key), step, key) for key in (_INPUT, _OUTPUT))
        fill_request(step, request, _INPUT, histories)
        fill_response(step, response, _OUTPUT)


def _read_action(step: Step, call_id: Json, action: Object, observation: Json) -> None:
    """OpenHands names a span after the class of the tool's action: FileEditorAction for file_editor."""
    name = _HUMP.sub("_", text_of(action["kind"]).removesuffix("Action")).lower()
    arguments = {key: value for key, value in action.items() if key != "kind"}
    fields = object_of(observation)
    if "content" in fields and _OBSERVATION_KEYS.issuperset(fields):
        observation = [_without_caching(block) for block in list_of(fields["content"])] or ""
    result = make_result(call_id, name, observation, is_error=fields.get("is_error") is True)
    fill_tool(step, call_id, name, arguments, result)


def _without_caching(block: Json) -> Json:
    return {key: value for key, value in block.items() if key != "cache_prompt"} if isinstance(block, dict) else block
