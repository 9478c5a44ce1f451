"""OpenLLMetry's own attributes, on the spans of its decorators and of its LangChain instrumentor."""

from otel_bridge.processors.model.jsontext import Json, decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Kind, Step
from otel_bridge.processors.reading.dialects.filling import (
    call_arguments,
    claim,
    fill_answer,
    fill_tool,
    keep_unread,
)
from otel_bridge.processors.reading.dialects.genai import OPERATION
from otel_bridge.processors.reading.payloads import (
    Histories,
    Object,
    object_of,
    read_encoded,
    text_of,
)
from otel_bridge.processors.reading.payloads.langchain_messages import tool_result

NAME = "traceloop"
KIND, REQUEST_TYPE = "traceloop.span.kind", "llm.request.type"
INPUT, OUTPUT = "traceloop.entity.input", "traceloop.entity.output"
MARKERS = frozenset({KIND, REQUEST_TYPE})
_COPIES = {"gen_ai.task.input": INPUT, "gen_ai.task.output": OUTPUT}
READS = {Kind.TOOL: (INPUT, OUTPUT), **dict.fromkeys((Kind.OTHER, Kind.AGENT), tuple(_COPIES))}
NO_CONTENT = (
    *(KIND, REQUEST_TYPE, "traceloop.entity.name", "traceloop.entity.path", "traceloop.workflow.name"),
    *(f"gen_ai.task.{key}" for key in ("id", "kind", "name", "parent.id", "status")),
    *("gen_ai.workflow.edges", "gen_ai.workflow.nodes", "gen_ai.is_streaming"),
    *("llm.headers", "llm.is_streaming", "llm.usage.*"),
)
# LiteLLM uses the attribute too, for the name of its function: completion, acompletion, aresponses and so on.
_MODEL_REQUESTS = ("chat", "completion", "responses", "messages", "generate_content")
_OPERATIONS = {"execute_tool": Kind.TOOL, "invoke_agent": Kind.AGENT}
_KINDS = {"tool": Kind.TOOL, "agent": Kind.AGENT}
_TOOL_CLASSES = ("DynamicTool", "DynamicStructuredTool")


def read(record: Record, step: Step, histories: Histories) -> None:
    attributes = record.attributes
    get = attributes.get
    if record.is_log:
        return
    for copy, original in _COPIES.items():
        if copy in attributes and attributes[copy] != get(original):
            keep_unread(step, copy, decoded(attributes[copy]))
    if REQUEST_TYPE in attributes:
        request_type = text_of(get(REQUEST_TYPE))
        if OPERATION not in attributes:
            claim(step, Kind.MODEL if request_type.endswith(_MODEL_REQUESTS) else Kind.OTHER, request_type)
        return
    named, name = text_of(get(KIND)), get("traceloop.entity.name")
    kind = _OPERATIONS.get(text_of(get(OPERATION))) or _KINDS.get(named)
    if kind is None:
        return
    if claim(step, kind) is Kind.TOOL:
        _read_tool(attributes, step, name or get("gen_ai.tool.name") or record.name.removesuffix(".tool"))
    elif step.kind is Kind.AGENT:
        step.agent = text_of(get("gen_ai.agent.name") or name)
        output = decoded(get(OUTPUT, ""))
        fill_answer(step, object_of(output).get("outputs", output))


def _read_tool(attributes: Object, step: Step, name: Json) -> None:
    given, outcome = (read_encoded(attributes.get(key), step, key) for key in (INPUT, OUTPUT))
    call_id = attributes.get("traceloop.association.properties.lc_tool_call_id")
    if "input_str" in object_of(given):
        # These are the arguments of LangChain's callbacks, with the tool's own inside.
        call_id = call_id or object_of(given.get("kwargs")).get("tool_call_id")
        given = given["input_str"] if given.get("inputs") is None else given["inputs"]
        if "output" in object_of(outcome):
            outcome = tool_result(outcome["output"]) or outcome["output"]
    elif object_of(given).keys() == {"args"} and (result := tool_result(outcome)):
        # For LangChain.js the span is named after the tool's class, and only the result has its name and id.
        name = object_of(outcome.get("kwargs")).get("name") or name
        given, outcome = call_arguments({**given, "kwargs": {}}), result
    elif object_of(given).keys() == {"args"} and name in _TOOL_CLASSES:
        name, given = None, call_arguments({**given, "kwargs": {}})
    else:
        given = call_arguments(given)
    fill_tool(step, call_id, name, given, outcome)
