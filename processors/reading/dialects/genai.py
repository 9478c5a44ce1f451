"""The current GenAI and MCP conventions (1.37 on): content in attributes of a span, a span event or a log."""

import zlib

from msgspec.structs import replace

from otel_bridge.processors.model.folding import Items, fold_in
from otel_bridge.processors.model.jsontext import decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Call, Kind, Loss, Result, Step
from otel_bridge.processors.reading.dialects import genai_operations
from otel_bridge.processors.reading.dialects.filling import add_details, fill_tool
from otel_bridge.processors.reading.payloads import (
    Histories,
    Object,
    count_of,
    define_tool,
    object_of,
    read_choices,
    read_json,
    read_messages,
    text_of,
)

NAME = "genai"
OPERATION, DETAILS = "gen_ai.operation.name", "gen_ai.client.inference.operation.details"
SYSTEM, INPUT, OUTPUT = "gen_ai.system_instructions", "gen_ai.input.messages", "gen_ai.output.messages"
TOOL, CALL_ID = "gen_ai.tool.name", "gen_ai.tool.call.id"
ARGUMENTS, RESULT = "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"
MODEL, RESPONSE_MODEL, MCP_METHOD = "gen_ai.request.model", "gen_ai.response.model", "mcp.method.name"
DEFINITIONS, _DESCRIPTION, _EXIT_CODE = "gen_ai.tool.definitions", "gen_ai.tool.description", "process.exit.code"
_CONTENT = (SYSTEM, INPUT, OUTPUT)
_REFERENCES = frozenset(f"{key}_ref" for key in _CONTENT)
MARKERS = frozenset({OPERATION, DETAILS, *_CONTENT, *_REFERENCES, MCP_METHOD, MODEL, RESPONSE_MODEL, TOOL})
_OF_A_MODEL = (*_CONTENT, *_REFERENCES, DEFINITIONS)
READS = {
    **dict.fromkeys((Kind.MODEL, Kind.AGENT), (*_OF_A_MODEL, *(f"{DETAILS}/{key}" for key in _OF_A_MODEL))),
    Kind.FRAGMENT: _OF_A_MODEL,
    Kind.TOOL: (TOOL, CALL_ID, ARGUMENTS, RESULT, _DESCRIPTION),
}
# An agent's output is its whole run, and a model's is one reply.
_RUNS = ("invoke_agent", "invoke_workflow", "invoke_runner")
KINDS = {
    **dict.fromkeys(("chat", "generate_content", "text_completion", "fetch_response"), Kind.MODEL),
    "realtime_inference": Kind.MODEL,
    # Before the names were settled, and in LiteLLM.
    **dict.fromkeys(("chat.completions", "chat.streaming_completions", "completion", "acompletion"), Kind.MODEL),
    "execute_tool": Kind.TOOL,
    **dict.fromkeys(genai_operations.CALLS, Kind.TOOL),
    "invoke_agent": Kind.AGENT,
    # These tell again what the spans below them did, unless `_guess_kind` finds that they say more.
    **dict.fromkeys((*_RUNS[1:], "create_agent", "user_speech", "plan", "embeddings"), Kind.OTHER),
}


def read(record: Record, step: Step, histories: Histories) -> None:
    attributes = record.attributes
    if record.is_log and record.name == DETAILS:
        attributes = {**object_of(decoded(record.body)), **attributes}
    get = attributes.get
    if record.is_log:
        if record.name != DETAILS and not any(key in attributes for key in _CONTENT):
            return
        step.kind, step.operation = Kind.FRAGMENT, text_of(get(OPERATION))
    elif not step.kind and not step.operation:
        step.operation = text_of(get(OPERATION))
        if MCP_METHOD in attributes and text_of(attributes[MCP_METHOD]) in genai_operations.CALLS:
            step.operation = attributes[MCP_METHOD]
        step.kind = KINDS.get(step.operation) or _guess_kind(record, step)
    if not step.kind:
        return
    if not step.agent and "gen_ai.agent.name" in attributes:
        step.agent = text_of(attributes["gen_ai.agent.name"])
    if step.kind is Kind.TOOL:
        _read_tool(record, step)
        return
    if step.kind is Kind.AGENT and not step.agent:
        step.agent = record.name.partition("invoke_agent ")[2] or text_of(get("gen_ai.agent.id"))
    step.model = step.model or text_of(get(MODEL) or get(RESPONSE_MODEL))
    step.response_id = step.response_id or text_of(get("gen_ai.response.id"))
    if conversation := get("gen_ai.conversation.id"):
        step.conversation = zlib.crc32(text_of(conversation).encode())
    if not step.input_tokens:
        step.input_tokens = count_of(get("gen_ai.usage.input_tokens") or get("gen_ai.usage.prompt_tokens"))
        step.output_tokens = count_of(get("gen_ai.usage.output_tokens") or get("gen_ai.usage.completion_tokens"))
    _read_content(attributes, step, histories)
    for event in record.events:
        if event.name == DETAILS:
            _read_content(event.attributes, step, histories)


def _read_tool(record: Record, step: Step) -> None:
    attributes = record.attributes
    get = attributes.get
    if MCP_METHOD in attributes:
        step.mcp_side = "server" if record.is_server else "client"
    if step.operation in genai_operations.CALLS and not step.output and ARGUMENTS not in attributes:
        genai_operations.read_call(record, step, get(CALL_ID), get(TOOL), get(RESULT))
        return
    name = get(TOOL) or (None if step.output else _name_in(record.name))
    fill_tool(step, get(CALL_ID), name, get(ARGUMENTS), get(RESULT))
    # A tool that ran was given whole arguments, so JSON that breaks off there was cut on the way.
    if record.error is None and isinstance(call := step.output[0], Call) and "_unparsed" in (call.arguments or ""):
        read_json(get(ARGUMENTS), step, ARGUMENTS)
    if _DESCRIPTION in attributes:
        add_details(step, define_tool(name, attributes[_DESCRIPTION]))
    if type(exit_code := get(_EXIT_CODE)) is int and isinstance(result := step.output[-1], Result):
        step.output = (*step.output[:-1], replace(result, exit_code=exit_code))


def _name_in(span_name: str) -> str:
    """The tool in `execute_tool NAME`, `tools/call NAME` or the MCP client's `MCP send tools/call NAME`."""
    return span_name.partition("tools/call ")[2] or span_name.partition(" ")[2] or span_name


def _guess_kind(record: Record, step: Step) -> Kind:
    """The set of operations is open, and older emitters name none."""
    attributes, operation = record.attributes, step.operation
    if MCP_METHOD in attributes:
        return Kind.TOOL if attributes[MCP_METHOD] == "tools/call" else Kind.OTHER
    has_messages = INPUT in attributes or OUTPUT in attributes or any(event.name == DETAILS for event in record.events)
    if operation in (*_RUNS, "user_speech"):
        return Kind.AGENT if has_messages else Kind.OTHER
    if operation in KINDS:
        # Its instructions may be the only ones sent.
        return Kind.AGENT if operation == "create_agent" and SYSTEM in attributes else Kind.OTHER
    has_model = MODEL in attributes or RESPONSE_MODEL in attributes
    if operation:
        if not has_model and OUTPUT in attributes:
            step.note(Loss.UNKNOWN_DIALECT, f"{OUTPUT} of the operation {operation}")
        return Kind.MODEL if has_model and (INPUT in attributes or OUTPUT in attributes) else Kind.OTHER
    if TOOL in attributes and not has_model:
        return Kind.TOOL
    return Kind.MODEL if has_messages or (has_model and "embed" not in record.name.lower()) else Kind.OTHER


def _read_content(attributes: Object, step: Step, histories: Histories) -> None:
    system: Items = ()
    history = reply = system
    if SYSTEM in attributes:
        system = histories.read_system(attributes[SYSTEM], step, SYSTEM)
    if INPUT in attributes:
        history = histories.read(attributes[INPUT], step, INPUT)
    if OUTPUT in attributes:
        output = read_json(attributes[OUTPUT], step, OUTPUT)
        reply = read_messages(output, "assistant") if step.operation in _RUNS else read_choices(output)
    fold_in(step, system=system, input=history, output=reply)
    if DEFINITIONS in attributes:
        add_details(step, histories.read_tools(attributes[DEFINITIONS], step, DEFINITIONS))
    if not _REFERENCES.isdisjoint(attributes):
        for key in _CONTENT:
            if f"{key}_ref" in attributes and key not in attributes:
                step.note(Loss.BY_REFERENCE, f"{key}_ref")
