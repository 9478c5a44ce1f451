"""What Logfire and Pydantic AI add to the current conventions, and what they sent before those."""

from otel_bridge.processors.model.jsontext import Json, decoded, dump
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Detail, Kind, Step, Topic
from otel_bridge.processors.reading.dialects.filling import (
    add_details,
    claim,
    fill_request,
    fill_response,
    fill_tool,
    has_content,
    keep_unread,
    mark_outcome,
)
from otel_bridge.processors.reading.dialects.genai_events import fill_events
from otel_bridge.processors.reading.payloads import (
    Histories,
    Object,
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
_PARAMETERS = "model_request_parameters"
_TOOL_LISTS = ("function_tools", "output_tools")
_SETTINGS = ("tool_visibility", "output_mode", "allow_text_output", "allow_image_output")
MARKERS = frozenset({"pydantic-ai", "logfire.openai", "logfire.anthropic", "logfire.openai_agents", _MESSAGES})
READS = {Kind.MODEL: (_PARAMETERS,), Kind.TOOL: ("tool_arguments", "tool_response")}
NO_CONTENT = (
    *(f"logfire.{key}" for key in ("json_schema", "level_num", "msg", "msg_template", "span_type", "tags", "metrics")),
    *(f"pydantic_ai.{key}" for key in ("*capabilities", "instructions", "*_id", "*_index", "toolsets", "tool.retry.*")),
    *("pydantic_ai.tool.failure_stage", _DEFERRAL, "agent_name", "model_name", "operation.cost"),
    *("gen_ai.agent.call.id", "gen_ai.aggregated_usage.*"),
)


def read(record: Record, step: Step, histories: Histories) -> None:
    attributes = record.attributes
    get = attributes.get
    if step.kind is Kind.MODEL and _PARAMETERS in attributes:
        _read_parameters(attributes, step, histories)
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


def _read_parameters(attributes: Object, step: Step, histories: Histories) -> None:
    """Older releases have the tools' definitions only here."""
    parameters = decoded(attributes[_PARAMETERS])
    if isinstance(parameters, dict):
        if "gen_ai.tool.definitions" not in attributes:
            tools = [tool for key in _TOOL_LISTS for tool in list_of(parameters.get(key))]
            add_details(step, histories.read_decoded_tools(tools))
        instructions = [object_of(part).get("content") for part in list_of(parameters.get("instruction_parts"))]
        parameters = {**parameters, "instruction_parts": instructions}
        parameters = {key: value for key, value in parameters.items() if value and key not in _TOOL_LISTS + _SETTINGS}
    keep_unread(step, _PARAMETERS, parameters)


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
