"""What Logfire and Pydantic AI add to the current conventions, and what they sent before those."""

from otel_bridge.processors.model.jsontext import decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Kind, Step
from otel_bridge.processors.reading.dialects.filling import claim, fill_request, fill_response, fill_tool, has_content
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
MARKERS = frozenset({"pydantic-ai", "logfire.openai", "logfire.anthropic", "logfire.openai_agents", _MESSAGES})


def read(record: Record, step: Step, histories: Histories) -> None:
    attributes = record.attributes
    get = attributes.get
    if get("logfire.span_type") == "pending_span":
        # It announces a span that has begun and will be sent again.
        step.kind, step.operation, step.input, step.output = Kind.OTHER, "pending", (), ()
    elif step.kind is Kind.TOOL:
        fill_tool(step, None, None, get("tool_arguments"), get("tool_response"))
    elif step.kind is Kind.AGENT or ("agent_name" in attributes and claim(step, Kind.AGENT) is Kind.AGENT):
        step.agent = step.agent or text_of(get("agent_name"))
        step.output = step.output or make_text("assistant", get("final_result", ""))
        step.output = step.output or closing_text(decoded(get(_MESSAGES)))
    elif not has_content(step) and not record.is_log:
        _read_older(record, step)


def _read_older(record: Record, step: Step) -> None:
    get = record.attributes.get
    if step.kind is Kind.MODEL and "events" in record.attributes:
        events = map(object_of, list_of(read_json(get("events"), step, "events")))
        fill_events(step, [(text_of(event.get("event.name")), event) for event in events])
    elif "messages" in object_of(request := read_json(get(REQUEST), step, REQUEST)) and claim(step, Kind.MODEL):
        fill_request(step, request, REQUEST)
        response = object_of(read_json(get(RESPONSE), step, RESPONSE))
        fill_response(step, response.get("combined_chunk_content", response), RESPONSE)
