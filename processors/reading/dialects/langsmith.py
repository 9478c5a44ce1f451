"""LangSmith's OpenTelemetry mode: each run's inputs in `gen_ai.prompt`, and its outputs in `gen_ai.completion`."""

from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Kind, Step
from otel_bridge.processors.reading.dialects.filling import (
    claim,
    fill_request,
    fill_response,
    fill_retrieval,
    fill_tool,
    is_withheld,
)
from otel_bridge.processors.reading.dialects.genai import CALL_ID, TOOL
from otel_bridge.processors.reading.dialects.genai_prompts import COMPLETION, PROMPT
from otel_bridge.processors.reading.payloads import (
    Histories,
    object_of,
    read_json,
    text_of,
)
from otel_bridge.processors.reading.payloads.langchain_messages import tool_result

NAME = "langsmith"
KIND = "langsmith.span.kind"
MARKERS = frozenset({KIND})
READS = dict.fromkeys((Kind.MODEL, Kind.TOOL), (PROMPT, COMPLETION))
NO_CONTENT = (
    *(KIND, "langsmith.span.tags", "langsmith.trace.*", "gen_ai.serialized.name"),
    *(f"langsmith.metadata.{key}" for key in ("LANGSMITH_*", "_type", "model", "model_name", "revision_id", "usage_*")),
)
_KINDS = {"llm": Kind.MODEL, "tool": Kind.TOOL, "retriever": Kind.TOOL}


def read(record: Record, step: Step, histories: Histories) -> None:
    get = record.attributes.get
    named = text_of(get(KIND)).lower()
    if record.is_log or not claim(step, _KINDS.get(named, Kind.OTHER), named):
        return
    inputs, outputs = (read_json(get(key), step, key) for key in (PROMPT, COMPLETION))
    if step.kind is Kind.MODEL:
        fill_request(step, inputs, PROMPT, histories)
        fill_response(step, outputs, COMPLETION)
    elif named == "retriever":
        query, found = (None if is_withheld(value) else value for value in (inputs, outputs))
        fill_retrieval(step, record.name, query, object_of(found).get("documents", found))
    elif step.kind is Kind.TOOL:
        # Hidden inputs are an empty object, like those of a tool that takes none. History tells them apart.
        outcome = None if is_withheld(outputs) else outputs
        if object_of(outputs).keys() == {"output"}:
            outcome = tool_result(outputs["output"]) or outputs["output"]
        fill_tool(step, get(CALL_ID), get(TOOL) or record.name, None if is_withheld(inputs) else inputs, outcome)
