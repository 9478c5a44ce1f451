"""MLflow Tracing. Every attribute is JSON, so even its strings are quoted."""

from otel_bridge.processors.model.jsontext import decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Kind, Step
from otel_bridge.processors.reading.dialects.filling import (
    add_details,
    add_guardrail,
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
    object_of,
    read_encoded,
    read_json,
    text_of,
)
from otel_bridge.processors.reading.payloads.langchain_messages import tool_result

NAME = "mlflow"
KIND, INPUT, OUTPUT = "mlflow.spanType", "mlflow.spanInputs", "mlflow.spanOutputs"
_TOOLS = "mlflow.chat.tools"
MARKERS = frozenset({KIND})
READS = {Kind.MODEL: (INPUT, OUTPUT, _TOOLS, "tools"), Kind.TOOL: (INPUT, OUTPUT, "tool_call_id")}
NO_CONTENT = (
    *(KIND, "mlflow.chat.tokenUsage", "mlflow.llm.*", "mlflow.message.format", "mlflow.traceRequestId"),
    *("mlflow.spanFunctionName", "mlflow.spanLogLevel", "model", "stream"),
    # The chunks of a stream, which the span also has whole.
    "mlflow.chunk.item.*",
)
_KINDS = {"CHAT_MODEL": Kind.MODEL, "LLM": Kind.MODEL, "TOOL": Kind.TOOL, "RETRIEVER": Kind.TOOL, "AGENT": Kind.AGENT}


def read(record: Record, step: Step, histories: Histories) -> None:
    get = record.attributes.get
    named = text_of(decoded(get(KIND)))
    if record.is_log or not claim(step, _KINDS.get(named, Kind.OTHER), "" if named == "UNKNOWN" else named.lower()):
        if named == "GUARDRAIL":
            add_guardrail(step, record.name, decoded(get(INPUT)), decoded(get(OUTPUT)))
        return
    if step.kind is Kind.MODEL:
        # Text is parsed once only: it may look like a message.
        request, response = (
            (read_encoded if text_of(get(key)).startswith('"') else read_json)(get(key), step, key)
            for key in (INPUT, OUTPUT)
        )
        fill_request(step, request, INPUT, histories)
        fill_response(step, response, OUTPUT)
        add_details(step, histories.read_tools(get(_TOOLS), step, _TOOLS))
        if "tools" in record.attributes and "tools" not in object_of(request):
            add_details(step, histories.read_tools(get("tools"), step, "tools"))
        step.model = step.model or text_of(decoded(get("mlflow.llm.model")))
        fill_usage(step, object_of(decoded(get("mlflow.chat.tokenUsage"))))
        return
    outcome = read_encoded(get(OUTPUT), step, OUTPUT)
    if named == "RETRIEVER":
        fill_retrieval(step, record.name, read_encoded(get(INPUT), step, INPUT), outcome)
    elif step.kind is Kind.TOOL:
        arguments = read_encoded(get(INPUT), step, INPUT)
        fill_tool(step, decoded(get("tool_call_id")), record.name, arguments, tool_result(outcome) or outcome)
    else:
        step.agent = record.name
        fill_answer(step, outcome)
