"""Vercel's AI SDK: the `ai.*` attributes of releases 4 to 6, and the JSON results of release 7."""

from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Kind, Step
from otel_bridge.processors.reading.dialects.filling import (
    add_details,
    claim,
    fill_request,
    fill_tool,
)
from otel_bridge.processors.reading.dialects.genai import ARGUMENTS, CALL_ID, OPERATION, RESULT, TOOL
from otel_bridge.processors.reading.payloads import (
    Histories,
    count_of,
    first_of,
    read_encoded,
    read_json,
    read_message,
    text_of,
)

NAME = "vercel"
OPERATION_ID, MESSAGES, PROMPT = "ai.operationId", "ai.prompt.messages", "ai.prompt"
_TOOLS, _CALLS, _CALL = "ai.prompt.tools", "ai.response.toolCalls", "ai.toolCall."
MARKERS = frozenset({OPERATION_ID, "gen_ai.execute_tool.duration"})
_REPLY = ("ai.response.text", "ai.response.object")
READS = {
    Kind.MODEL: (MESSAGES, _TOOLS, _CALLS, "ai.response.reasoning", *_REPLY),
    Kind.TOOL: (f"{_CALL}*",),
    Kind.AGENT: (PROMPT, *_REPLY),
}
NO_CONTENT = (
    *(OPERATION_ID, "operation.name", "resource.name", "ai.telemetry.functionId", "ai.prompt.toolChoice"),
    *("ai.model.*", "ai.request.headers.*", "ai.settings.*", "ai.usage.*"),
    *(f"ai.response.{key}" for key in ("id", "model", "timestamp", "finishReason", "providerMetadata")),
)
_OUTER = ("ai.generateText", "ai.streamText", "ai.generateObject", "ai.streamObject")
_KINDS = {
    **dict.fromkeys(_OUTER, Kind.AGENT),
    **{f"{outer}.{inner}": Kind.MODEL for outer in _OUTER for inner in ("doGenerate", "doStream")},
    "ai.toolCall": Kind.TOOL,
}


def read(record: Record, step: Step, histories: Histories) -> None:
    attributes = record.attributes
    get = attributes.get
    if record.is_log:
        return
    if OPERATION_ID not in attributes:
        if get(OPERATION) == "execute_tool" and claim(step, Kind.TOOL) is Kind.TOOL:
            fill_tool(step, get(CALL_ID), get(TOOL), get(ARGUMENTS), read_encoded(get(RESULT), step, RESULT))
        return
    named = text_of(get(OPERATION_ID))
    if not claim(step, _KINDS.get(named, Kind.OTHER), named):
        return
    if step.kind is Kind.TOOL:
        arguments = first_of(attributes, f"{_CALL}args", f"{_CALL}input")
        outcome = read_encoded(first_of(attributes, f"{_CALL}result", f"{_CALL}output"), step, f"{_CALL}result")
        fill_tool(step, get(f"{_CALL}id"), get(f"{_CALL}name"), arguments, outcome)
        return
    reply: dict[str, Json] = {"role": "assistant", "content": [get(key) for key in _REPLY if get(key)]}
    if step.kind is Kind.AGENT:
        step.agent = text_of(get("ai.telemetry.functionId"))
        fill_request(step, read_json(get(PROMPT), step, PROMPT), PROMPT)
    else:
        step.input = histories.read(get(MESSAGES), step, MESSAGES)
        add_details(step, histories.read_tools(get(_TOOLS), step, _TOOLS))
        reply |= {"reasoning": get("ai.response.reasoning"), "tool_calls": read_json(get(_CALLS), step, _CALLS)}
        step.model, step.response_id = text_of(get("ai.model.id")), text_of(get("ai.response.id"))
        step.input_tokens = count_of(first_of(attributes, "ai.usage.inputTokens", "ai.usage.promptTokens"))
        step.output_tokens = count_of(first_of(attributes, "ai.usage.outputTokens", "ai.usage.completionTokens"))
    step.output = tuple(read_message(reply, "assistant"))
