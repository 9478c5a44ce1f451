"""OpenInference: `openinference.span.kind`, flattened messages, and the provider's own JSON beside them."""

import re

from msgspec.structs import replace

from otel_bridge.processors.model.jsontext import decoded, dump
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Detail, Item, Kind, Loss, Step, Topic
from otel_bridge.processors.reading.dialects.filling import (
    add_details,
    add_guardrail,
    call_arguments,
    claim,
    fill_retrieval,
    fill_tool,
    keep_unread,
)
from otel_bridge.processors.reading.dialects.openinference_calls import (
    HISTORY,
    INPUT,
    JAVASCRIPT_SCOPE,
    OUTPUT,
    PARAMETERS,
    REPLY,
    is_json,
    read_definitions,
    read_model,
)
from otel_bridge.processors.reading.dialects.openinference_messages import FIELDS
from otel_bridge.processors.reading.payloads import (
    Histories,
    Object,
    closing_text,
    define_tool,
    first_of,
    is_placeholder,
    make_result,
    make_text,
    numbered,
    object_of,
    text_of,
)
from otel_bridge.processors.reading.payloads.langchain_messages import tool_result, without_run_metadata

NAME = "openinference"
KIND = "openinference.span.kind"
_METADATA = "metadata"
# The kind is set last, so it is the first to go where the SDK drops attributes.
MARKERS = frozenset({KIND, f"{HISTORY}0.message.role", f"{REPLY}0.message.role", "llm.model_name", PARAMETERS})
READS = {
    Kind.MODEL: (
        *(f"{side}*.message.{field}" for side in (HISTORY, REPLY) for field in FIELDS),
        *(f"{HISTORY}*.function.*", f"{HISTORY}*.thought", "llm.tools.*.tool.json_schema", INPUT, OUTPUT),
    ),
    Kind.TOOL: (INPUT, "tool.name", "tool.id", "tool_call.id", "tool.description", "retrieval.documents.*"),
}
NO_CONTENT = (
    *(KIND, "*.mime_type", "llm.*model_name", "llm.provider", "llm.system", "llm.token_count.*", "llm.finish_reason"),
    *(f"{HISTORY}*.message.role", "agent.name", "graph.node.*", _METADATA),
    *("agno.agent", "agno.*.id", "agno.tools", "crew_id", "crew_key", "task_id", "task_key"),
    *("smolagents.max_steps", "smolagents.tools_names", "tool.cache_function"),
)
_KINDS = {"LLM": Kind.MODEL, "TOOL": Kind.TOOL, "RETRIEVER": Kind.TOOL, "AGENT": Kind.AGENT}
_PYTHON_SCOPE = "openinference.instrumentation."
_TRIPWIRE = re.compile(r"Guardrail tripwire triggered: \{'guardrail': '([^']*)'")


def read(record: Record, step: Step, histories: Histories) -> None:
    attributes = record.attributes
    if record.is_log or (MARKERS.isdisjoint(attributes) and not any(key.startswith(HISTORY) for key in attributes)):
        return
    framework = record.origin.scope.removeprefix(_PYTHON_SCOPE).removeprefix(JAVASCRIPT_SCOPE)
    metadata = decoded(attributes.get(_METADATA))
    keep_unread(step, _METADATA, without_run_metadata(metadata))
    named = _kind_of(record, framework, object_of(metadata))
    kind = claim(step, _KINDS.get(named, Kind.OTHER), "" if named == "UNKNOWN" else named.lower())
    if kind:
        step.agent = text_of(attributes.get("gen_ai.agent.name"))
    if kind is Kind.MODEL:
        read_model(record, step, histories, framework)
    elif kind is Kind.TOOL and named == "RETRIEVER":
        _read_retrieval(record, step)
    elif kind is Kind.TOOL:
        _read_tool(record, step, framework, object_of(metadata))
    elif kind is Kind.AGENT:
        name = first_of(attributes, "agent.name", "graph.node.name", "graph.node.id")
        step.agent = text_of(name) or step.agent or record.name
        step.output = _answer(attributes, framework)
        read_definitions(record, step, histories)
    elif named == "HANDOFF":
        _read_handoff(record, step)
    elif named == "GUARDRAIL":
        add_guardrail(step, record.name, decoded(attributes.get(INPUT)), decoded(attributes.get(OUTPUT)))
    elif is_placeholder(attributes.get(OUTPUT)):
        for key in ("crew_agents", "crew_tasks"):
            if key in attributes:
                step.note(Loss.LEAK, key)
    if record.error and kind is not Kind.TOOL and (tripwire := _TRIPWIRE.match(record.error)):
        add_guardrail(step, tripwire[1], None, None, "triggered")


def _kind_of(record: Record, framework: str, metadata: Object) -> str:
    """The kind that the span was given, unless its instrumentor is known to give it wrongly."""
    named = text_of(record.attributes.get(KIND, "LLM")).upper()
    # LlamaIndex gives the kind LLM to each method of its model class, whether or not it calls the model.
    if framework == "llama_index" and named == "LLM" and not record.name.endswith(("chat", "complete")):
        return "CHAIN"
    if named == "TOOL" and "tool.name" not in record.attributes and record.name.startswith("handoff"):
        return "HANDOFF" if framework in ("openai_agents", "openai-agents") else named
    if framework == "langchain" and named in ("CHAIN", "AGENT"):
        is_graph = "langgraph_node" not in metadata or metadata.get("lc_agent_name") == record.name
        if metadata.get("ls_integration") == "langchain_create_agent":
            # Whatever has "agent" in its name is given that kind, and the agent's own graph is not.
            return "AGENT" if is_graph else "CHAIN"
    return named


def _read_handoff(record: Record, step: Step) -> None:
    """No tool ran. The span's input and output are the two agents' names."""
    giver = record.attributes.get(INPUT)
    taker = record.name.partition("handoff to ")[2] or text_of(record.attributes.get(OUTPUT))
    step.details += (Detail(Topic.HANDOFF, taker, dump(None if is_placeholder(giver) else {"from": giver})),)


def _read_retrieval(record: Record, step: Step) -> None:
    attributes = record.attributes
    documents = [
        {key.removeprefix("document."): value for key, value in fields.items()}
        for fields in numbered(attributes, "retrieval.documents.")
    ]
    fill_retrieval(step, record.name, attributes.get(INPUT), documents or decoded(attributes.get(OUTPUT)))


def _read_tool(record: Record, step: Step, framework: str, metadata: Object) -> None:
    get = record.attributes.get
    call_id = first_of(record.attributes, "tool.id", "tool_call.id")
    arguments, outcome = get(INPUT), get(OUTPUT)
    if framework == "langchain":
        call_id = call_id or metadata.get("lc_tool_call_id")
        if is_json(record.attributes, "output"):
            message = decoded(outcome)
            # LangChain.js has it under a key.
            outcome = tool_result(message["output"] if object_of(message).keys() == {"output"} else message) or outcome
    elif framework in ("llama_index", "smolagents", "dspy"):
        arguments = call_arguments(decoded(arguments))
        if framework == "llama_index" and "raw_output" in (wrapper := object_of(decoded(outcome))):
            value = wrapper.get("blocks") or wrapper.get("content") or wrapper["raw_output"]
            outcome = make_result(call_id, get("tool.name"), value, is_error=wrapper.get("is_error") is True)
    elif framework == "agno" and is_placeholder(arguments) and get("tool.parameters") not in (None, "{}"):
        # Agno puts the arguments where the schema belongs.
        step.note(Loss.LEAK, "tool.parameters")
    name = get("tool.name") or record.name.removesuffix(".__call__").removesuffix(".acall")
    fill_tool(step, call_id, name, arguments, outcome)
    add_details(step, define_tool(name, get("tool.description")))
    if server := object_of(object_of(metadata.get("mcp")).get("server")).get("name"):
        step.output = (replace(step.output[0], server=text_of(server)), *step.output[1:])


def _answer(attributes: Object, framework: str) -> tuple[Item, ...]:
    """An agent's value may be its whole state, which is no answer."""
    raw = attributes.get(OUTPUT)
    if raw is None or not (is_json(attributes, "output") or framework == "langchain"):
        return make_text("assistant", raw or "")
    state = object_of(decoded(raw))
    if isinstance(answer := state.get("raw"), str):
        return make_text("assistant", answer)
    return closing_text(state.get("messages"))
