"""Google's Agent Development Kit: Gemini's request and response in attributes of its own, in schema version 1."""

from otel_bridge.processors.model.jsontext import decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Kind, Step
from otel_bridge.processors.reading.dialects.filling import claim, fill_request, fill_response, fill_tool, is_withheld
from otel_bridge.processors.reading.dialects.genai import CALL_ID, OPERATION, RESULT, TOOL
from otel_bridge.processors.reading.payloads import Histories, object_of, read_json, read_response, text_of

NAME = "adk"
_PREFIX = "gcp.vertex.agent."
REQUEST, RESPONSE = f"{_PREFIX}llm_request", f"{_PREFIX}llm_response"
_ARGUMENTS, _RESULT = f"{_PREFIX}tool_call_args", f"{_PREFIX}tool_response"
MARKERS = frozenset({REQUEST, f"{_PREFIX}event_id"})
READS = {
    Kind.MODEL: (REQUEST, RESPONSE),
    Kind.TOOL: (_ARGUMENTS, _RESULT),
    # The span that merges parallel results has only stand-ins there.
    Kind.OTHER: (TOOL, "gen_ai.tool.description", _ARGUMENTS),
}
NO_CONTENT = (f"{_PREFIX}*_id",)


def read(record: Record, step: Step, histories: Histories) -> None:
    attributes = record.attributes
    get = attributes.get
    if record.is_log:
        return
    if get(TOOL) == "(merged tools)":
        claim(step, Kind.OTHER, "merge_tool_results")
    elif get(OPERATION) == "execute_tool" or _ARGUMENTS in attributes:
        if claim(step, Kind.TOOL) is Kind.TOOL:
            arguments, outcome = (
                None if is_withheld(value) or value == "<not specified>" else decoded(value)
                for value in (get(_ARGUMENTS), get(RESULT, get(_RESULT)))
            )
            fill_tool(step, get(CALL_ID), get(TOOL), arguments, outcome)
    elif REQUEST in attributes and claim(step, Kind.MODEL) is Kind.MODEL:
        fill_request(step, read_json(get(REQUEST), step, REQUEST), REQUEST, histories)
        response = read_json(get(RESPONSE), step, RESPONSE)
        if code := object_of(response).get("error_code"):
            step.error = text_of(response.get("error_message") or code)
        # A reply that was blocked, or is empty, has no content.
        if read_response(response):
            fill_response(step, response, RESPONSE)
