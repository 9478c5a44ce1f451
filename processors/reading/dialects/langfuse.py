"""Langfuse's SDK: an observation's input and output, as JSON unless they are text."""

from otel_bridge.processors.model.jsontext import Json, decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Kind, Step
from otel_bridge.processors.reading.dialects.filling import (
    add_details,
    add_guardrail,
    call_arguments,
    claim,
    fill_answer,
    fill_request,
    fill_response,
    fill_retrieval,
    fill_tool,
    fill_usage,
)
from otel_bridge.processors.reading.payloads import (
    Histories,
    first_of,
    object_of,
    read_json,
    read_response,
    text_of,
)
from otel_bridge.processors.reading.payloads.langchain_messages import tool_result

NAME = "langfuse"
_PREFIX = "langfuse.observation."
KIND, INPUT, OUTPUT = f"{_PREFIX}type", f"{_PREFIX}input", f"{_PREFIX}output"
MARKERS = frozenset({KIND})
_CALL_IDS = (f"{_PREFIX}metadata.tool_call_id", f"{_PREFIX}metadata.lc_tool_call_id")
READS = {Kind.MODEL: (INPUT, OUTPUT), Kind.TOOL: (INPUT, OUTPUT, *_CALL_IDS)}
NO_CONTENT = (
    *(_PREFIX + key for key in ("type", "level", "model.*", "*_details", "completion_start_time")),
    *(f"{_PREFIX}metadata.{key}" for key in ("color", "finish_reason", "is_langchain_root", "tags")),
    *("langfuse.internal.*", "langfuse.trace.metadata.ls_*", "langfuse.trace.metadata.thread_id"),
)
_KINDS = {"generation": Kind.MODEL, "tool": Kind.TOOL, "retriever": Kind.TOOL, "agent": Kind.AGENT}


def read(record: Record, step: Step, histories: Histories) -> None:
    get = record.attributes.get
    named = text_of(get(KIND)).lower()
    # Any span can be given the type `span`, so that says nothing.
    if record.is_log or not claim(step, _KINDS.get(named, Kind.OTHER), "" if named == "span" else named):
        if named == "guardrail":
            add_guardrail(step, record.name, call_arguments(decoded(get(INPUT))), decoded(get(OUTPUT)))
        return
    given, outcome = get(INPUT), get(OUTPUT)
    if given == outcome and decoded(given) is given:
        # A mask function gave the same text for both.
        given = outcome = None
    if get(f"{_PREFIX}level") == "ERROR":
        step.error = text_of(get(f"{_PREFIX}status_message"))
    if step.kind is Kind.MODEL:
        request, response = read_json(given, step, INPUT), read_json(outcome, step, OUTPUT)
        if isinstance(request, list):
            add_details(
                step, histories.read_decoded_tools([tool["content"] for tool in filter(_is_tool_definition, request)])
            )
            request = [message for message in request if not _is_tool_definition(message)]
        fill_request(step, request, INPUT, histories)
        # A streamed reply is bare text, so JSON that is no response is what the model wrote.
        fill_response(step, response if read_response(response) else outcome, OUTPUT)
        step.model = text_of(get(f"{_PREFIX}model.name")) or step.model
        fill_usage(step, object_of(decoded(get(f"{_PREFIX}usage_details"))))
    elif named == "retriever":
        fill_retrieval(step, record.name, call_arguments(decoded(given)), decoded(outcome))
    elif step.kind is Kind.TOOL:
        # Only the LangChain handler sends an id, and it wraps the result where the decorator wraps the arguments.
        if call_id := decoded(first_of(record.attributes, *_CALL_IDS)):
            fill_tool(step, call_id, record.name, given, tool_result(decoded(outcome)) or outcome)
        else:
            fill_tool(step, None, record.name, call_arguments(decoded(given)), outcome)
    else:
        step.agent, state = record.name, decoded(outcome)
        fill_answer(step, outcome if isinstance(state, str) else state)


def _is_tool_definition(message: Json) -> bool:
    """The LangChain handler lists the tools that are offered as messages."""
    fields = object_of(message)
    is_schema = not object_of(fields.get("content")).keys().isdisjoint(("function", "input_schema", "parameters"))
    return is_schema and fields.keys() == {"role", "content"} and fields["role"] == "tool"
