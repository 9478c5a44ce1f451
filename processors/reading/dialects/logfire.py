"""What Logfire and Pydantic AI add to the current conventions, and what they sent before those."""

from otel_bridge.processors.model.jsontext import Json, decoded, dump
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Detail, Kind, Step, Topic
from otel_bridge.processors.reading.dialects.filling import (
    claim,
    fill_request,
    fill_response,
    fill_tool,
    has_content,
    mark_outcome,
)
from otel_bridge.processors.reading.dialects.genai_events import fill_events
from otel_bridge.processors.reading.payloads import (
    Histories,
    closing_text,
    list_of,
    make_text,
    object_of,
    read_json,
    text_of,
)

NAME = "logfire"
REQUEST, RESPONSE, _MESSAGES = "request_data", "response_data", "pydantic_ai.all_messages"
_DEFERRAL = "pydantic_ai.tool.deferral.name"
MARKERS = frozenset({"pydantic-ai", "logfire.openai", "logfire.anthropic", "logfire.openai_agents", _MESSAGES})


def read(record: Record, step: Step, histories: Histories) -> None:
    attributes = record.attributes
    get = attributes.get
    if get("logfire.span_type") == "pending_span":
        # It announces a span that has begun and will be sent again.
        step.kind, step.operation, step.input, step.output = Kind.OTHER, "pending", (), ()
    elif step.kind is Kind.TOOL:
        fill_tool(step, None, None, get("tool_arguments"), get("tool_response"))
        if _DEFERRAL in attributes:
            mark_outcome(step, "paused", get(_DEFERRAL))
    elif step.kind is Kind.AGENT or ("agent_name" in attributes and claim(step, Kind.AGENT) is Kind.AGENT):
        step.agent = step.agent or text_of(get("agent_name"))
        if _read_deferred(step, get("final_result")):
            return
        step.output = step.output or make_text("assistant", get("final_result", ""))
        step.output = step.output or closing_text(decoded(get(_MESSAGES)))
    elif not has_content(step) and not record.is_log:
        _read_older(record, step)


def _read_deferred(step: Step, final_result: Json) -> bool:
    """An agent that pauses has the calls that wait for its result. Its model never said that."""
    waiting = object_of(decoded(final_result))
    calls = [object_of(call) for key in ("calls", "approvals") for call in list_of(waiting.get(key))]
    if not calls or "approvals" not in waiting or not all("tool_call_id" in call for call in calls):
        return False
    for call in list_of(waiting["approvals"]):
        name, call_id = text_of(call.get("tool_name")), text_of(call["tool_call_id"])
        step.details += (Detail(Topic.APPROVAL_REQUEST, name, dump(decoded(call.get("args"))), "", call_id),)
    return True


def _read_older(record: Record, step: Step) -> None:
    get = record.attributes.get
    if step.kind is Kind.MODEL and "events" in record.attributes:
        events = map(object_of, list_of(read_json(get("events"), step, "events")))
        fill_events(step, [(text_of(event.get("event.name")), event) for event in events])
    elif "messages" in object_of(request := read_json(get(REQUEST), step, REQUEST)) and claim(step, Kind.MODEL):
        fill_request(step, request, REQUEST)
        response = object_of(read_json(get(RESPONSE), step, RESPONSE))
        fill_response(step, response.get("combined_chunk_content", response), RESPONSE)
