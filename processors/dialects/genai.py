"""The current GenAI and MCP conventions (1.37 on): content in attributes of a span, a span event or a log."""

from collections.abc import Mapping

from otel_bridge.processors.jsontext import Json
from otel_bridge.processors.observations import Kind, Loss, Step
from otel_bridge.processors.payloads import (
    Histories,
    make_call,
    make_result,
    read_choices,
    read_json,
    read_messages,
    text_of,
)
from otel_bridge.processors.records import Record

NAME = "genai"
OPERATION, DETAILS = "gen_ai.operation.name", "gen_ai.client.inference.operation.details"
SYSTEM, INPUT, OUTPUT = "gen_ai.system_instructions", "gen_ai.input.messages", "gen_ai.output.messages"
MCP_METHOD = "mcp.method.name"
MARKERS = frozenset({OPERATION, DETAILS, SYSTEM, INPUT, OUTPUT, MCP_METHOD, "gen_ai.request.model", "gen_ai.tool.name"})
_REFERENCES = frozenset(f"{key}_ref" for key in (SYSTEM, INPUT, OUTPUT))
_KINDS = {
    "chat": Kind.MODEL,
    "generate_content": Kind.MODEL,
    "text_completion": Kind.MODEL,
    "execute_tool": Kind.TOOL,
    "invoke_agent": Kind.AGENT,
}


def read(record: Record, step: Step, histories: Histories) -> None:
    attributes = record.attributes
    get = attributes.get
    step.operation = step.operation or text_of(get(OPERATION))
    if record.is_log:
        step.kind = Kind.FRAGMENT
    elif not step.kind:
        step.kind = _KINDS.get(step.operation, Kind.TOOL if get(MCP_METHOD) == "tools/call" else Kind.OTHER)
    if not step.kind:
        return
    step.agent = step.agent or text_of(get("gen_ai.agent.name"))
    if step.kind is Kind.TOOL:
        call_id, name = get("gen_ai.tool.call.id"), get("gen_ai.tool.name") or record.name.partition(" ")[2]
        step.output = step.output or (
            make_call(call_id, name, get("gen_ai.tool.call.arguments")),
            make_result(call_id, name, get("gen_ai.tool.call.result")),
        )
        if MCP_METHOD in attributes:
            step.mcp_side = "server" if record.is_server else "client"
        return
    step.model = step.model or text_of(get("gen_ai.request.model"))
    step.response_id = step.response_id or text_of(get("gen_ai.response.id"))
    step.input_tokens = _count(get("gen_ai.usage.input_tokens", get("gen_ai.usage.prompt_tokens")))
    step.output_tokens = _count(get("gen_ai.usage.output_tokens", get("gen_ai.usage.completion_tokens")))
    _read_content(attributes, step, histories)
    for event in record.events:
        if event.name == DETAILS:
            _read_content(event.attributes, step, histories)


def _read_content(attributes: Mapping[str, Json], step: Step, histories: Histories) -> None:
    if not step.system and SYSTEM in attributes:
        step.system = read_messages(read_json(attributes[SYSTEM], step, SYSTEM), "system")
    if not step.input and INPUT in attributes:
        step.input = histories.read(attributes[INPUT], step, INPUT)
    if not step.output and OUTPUT in attributes:
        output = read_json(attributes[OUTPUT], step, OUTPUT)
        step.output = read_messages(output, "assistant") if step.kind is Kind.AGENT else read_choices(output)
    for key in sorted(_REFERENCES & attributes.keys()):
        if key.removesuffix("_ref") not in attributes:
            step.note(Loss.BY_REFERENCE, key)


def _count(value: Json) -> int:
    return value if type(value) is int and 0 <= value < 2**53 else 0
