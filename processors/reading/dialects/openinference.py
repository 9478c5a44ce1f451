"""OpenInference: `openinference.span.kind`, flattened messages, and the provider's own JSON beside them."""

import re

from msgspec.structs import replace

from otel_bridge.processors.model.folding import fuller
from otel_bridge.processors.model.jsontext import Json, decoded, dump
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Call, Detail, Item, Kind, Loss, Result, Step, Text, Topic, is_captured
from otel_bridge.processors.reading.dialects.filling import (
    add_details,
    add_guardrail,
    call_arguments,
    claim,
    fill_request,
    fill_response,
    fill_retrieval,
    fill_tool,
    has_content,
    keep_unread,
)
from otel_bridge.processors.reading.dialects.flattened import fill_history
from otel_bridge.processors.reading.dialects.openinference_messages import FIELDS, read_flat, unflattened
from otel_bridge.processors.reading.payloads import (
    Histories,
    Object,
    closing_text,
    count_of,
    define_tool,
    first_of,
    is_placeholder,
    list_of,
    make_result,
    make_text,
    numbered,
    object_of,
    read_choices,
    read_json,
    read_messages,
    read_request,
    read_response,
    read_tools,
    text_of,
)
from otel_bridge.processors.reading.payloads.bodies import ModelRequest, ModelResponse
from otel_bridge.processors.reading.payloads.langchain_messages import tool_result, without_run_metadata

NAME = "openinference"
KIND, INPUT, OUTPUT = "openinference.span.kind", "input.value", "output.value"
_HISTORY, _REPLY, _PARAMETERS = "llm.input_messages.", "llm.output_messages.", "llm.invocation_parameters"
_METADATA, _TOOLS = "metadata", "llm.tools."
# The kind is set last, so it is the first to go where the SDK drops attributes.
MARKERS = frozenset({KIND, f"{_HISTORY}0.message.role", f"{_REPLY}0.message.role", "llm.model_name", _PARAMETERS})
READS = {
    Kind.MODEL: (
        *(f"{side}*.message.{field}" for side in (_HISTORY, _REPLY) for field in FIELDS),
        *(f"{_HISTORY}*.function.*", f"{_HISTORY}*.thought", "llm.tools.*.tool.json_schema", INPUT, OUTPUT),
    ),
    Kind.TOOL: (INPUT, "tool.name", "tool.id", "tool_call.id", "tool.description", "retrieval.documents.*"),
}
NO_CONTENT = (
    *(KIND, "*.mime_type", "llm.*model_name", "llm.provider", "llm.system", "llm.token_count.*", "llm.finish_reason"),
    *(f"{_HISTORY}*.message.role", "agent.name", "graph.node.*", _METADATA),
    *("agno.agent", "agno.*.id", "agno.tools", "crew_id", "crew_key", "task_id", "task_key"),
    *("smolagents.max_steps", "smolagents.tools_names", "tool.cache_function"),
)
_KINDS = {"LLM": Kind.MODEL, "TOOL": Kind.TOOL, "RETRIEVER": Kind.TOOL, "AGENT": Kind.AGENT}
_SCOPES = ("openinference.instrumentation.", "@arizeai/openinference-instrumentation-")
# On a model's span, their raw values are reprs of the flattened messages.
_SEND_REPRS = ("smolagents", "llama_index")
_HARBOR = "harbor-atif2otel"
_TRIPWIRE = re.compile(r"Guardrail tripwire triggered: \{'guardrail': '([^']*)'")


def read(record: Record, step: Step, histories: Histories) -> None:
    attributes = record.attributes
    if record.is_log or (MARKERS.isdisjoint(attributes) and not any(key.startswith(_HISTORY) for key in attributes)):
        return
    framework = record.origin.scope.removeprefix(_SCOPES[0]).removeprefix(_SCOPES[1])
    metadata = decoded(attributes.get(_METADATA))
    keep_unread(step, _METADATA, without_run_metadata(metadata))
    named = _kind_of(record, framework, object_of(metadata))
    kind = claim(step, _KINDS.get(named, Kind.OTHER), "" if named == "UNKNOWN" else named.lower())
    if kind:
        step.agent = text_of(attributes.get("gen_ai.agent.name"))
    if kind is Kind.MODEL:
        _read_model(record, step, histories, framework)
    elif kind is Kind.TOOL and named == "RETRIEVER":
        _read_retrieval(record, step)
    elif kind is Kind.TOOL:
        _read_tool(record, step, framework, object_of(metadata))
    elif kind is Kind.AGENT:
        name = first_of(attributes, "agent.name", "graph.node.name", "graph.node.id")
        step.agent = text_of(name) or step.agent or record.name
        step.output = _answer(attributes, framework)
        _read_tools(record, step, histories)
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


def _is_json(attributes: Object, side: str) -> bool:
    return attributes.get(f"{side}.mime_type") == "application/json"


def _read_model(record: Record, step: Step, histories: Histories, framework: str) -> None:
    attributes = record.attributes
    get = attributes.get
    step.model = text_of(get("llm.model_name"))
    step.input_tokens = count_of(get("llm.token_count.prompt"))
    step.output_tokens = count_of(get("llm.token_count.completion"))
    read_history(record, step, histories)
    reply = _flattened_reply(attributes)
    if framework == "openai_agents" and not record.dropped_attributes:
        step.input, reply = tuple(map(_with_arguments, step.input)), tuple(map(_with_arguments, reply))
    _read_tools(record, step, histories)
    _read_request(record, step, histories, framework)
    _read_reply(record, step, reply, framework)
    if framework == _HARBOR:
        # Its span lasts until the next step, so it covers the tools. A reply of calls alone is an empty text.
        step.end_ns, step.output = step.start_ns, step.output or (Text("assistant", ""),)
    if not has_content(step) and first_of(object_of(decoded(get(_PARAMETERS))), "instructions", "system"):
        step.note(Loss.LEAK, _PARAMETERS)


def _with_arguments(item: Item) -> Item:
    """This instrumentor leaves out arguments that are empty."""
    return replace(item, arguments="{}") if isinstance(item, Call) and item.arguments is None else item


def _read_tools(record: Record, step: Step, histories: Histories) -> None:
    attributes = record.attributes
    schemas: list[Json] = []
    while (schema := attributes.get(f"{_TOOLS}{len(schemas)}.tool.json_schema")) is not None:
        schemas.append(schema)
    if record.dropped_attributes:
        schemas = [tool.get("tool.json_schema") for tool in numbered(attributes, _TOOLS)]
    if schemas:
        add_details(step, histories.read_tools(schemas, step, "llm.tools"))
    elif '"tools"' in text_of(attributes.get(_PARAMETERS)):
        add_details(step, read_tools(object_of(decoded(attributes[_PARAMETERS])).get("tools")))


def read_history(record: Record, step: Step, histories: Histories) -> None:
    fill_history(record, step, histories, _HISTORY, read_flat)


def _read_request(record: Record, step: Step, histories: Histories, framework: str) -> None:
    """`input.value` is a second account of the flattened history, and the only one that marks failures."""
    attributes = record.attributes
    if not step.input:
        prompts = [fields.get("prompt.text") for fields in numbered(attributes, "llm.prompts.")]
        step.input = read_messages(prompts or attributes.get("llm.prompts"))
    if is_placeholder(raw := attributes.get(INPUT)):
        return
    request = raw if attributes.get("input.mime_type") == "text/plain" else decoded(raw)
    if any(isinstance(message, str) for message in list_of(object_of(request).get("messages"))):
        if not step.input:
            step.note(Loss.UNKNOWN_DIALECT, INPUT)
        elif framework not in _SEND_REPRS or record.dropped_attributes:
            keep_unread(step, INPUT, request)
    elif not step.input:
        fill_request(step, request, INPUT, histories)
    elif isinstance(request, dict | list) and (whole := read_request(request, histories)):
        _add_request(record, step, whole)
    else:
        keep_unread(step, INPUT, request)


def _add_request(record: Record, step: Step, whole: ModelRequest) -> None:
    flat = step.input
    keep_unread(step, INPUT, whole.rest)
    if f"{_TOOLS}0.tool.json_schema" not in record.attributes:
        add_details(step, whole.tools)
    if whole.system + whole.input == flat:
        return
    step.input = flat = _with_failures(flat, whole.input)
    lacks_ids = record.origin.scope.startswith(_SCOPES[1]) and any(map(_lacks_id, flat))
    lacks_calls = _count_calls(flat) < _count_calls(whole.input)
    if (lacks_ids or lacks_calls or record.dropped_attributes) and fuller(flat, whole.input) is not flat:
        system = [item for item in flat[:1] if isinstance(item, Text) and item.role == "system"]
        step.system, step.input = whole.system or tuple(system), whole.input
    _keep_others(step, flat + whole.system + whole.input, step.system + step.input)


def _keep_others(step: Step, accounts: tuple[Item, ...], leading: tuple[Item, ...]) -> None:
    known = set(leading)
    add_details(step, tuple(item for item in accounts if item not in known and is_captured(item)))


def _count_calls(items: tuple[Item, ...]) -> int:
    return sum(isinstance(item, Call) for item in items)


def _lacks_id(item: Item) -> bool:
    return isinstance(item, Call | Result) and not item.id


def _with_failures(items: tuple[Item, ...], marked: tuple[Item, ...]) -> tuple[Item, ...]:
    failed = {item.id: item.status for item in marked if isinstance(item, Result) and item.is_error and item.id}
    return tuple(
        replace(item, is_error=True, status=failed[item.id]) if isinstance(item, Result) and item.id in failed else item
        for item in items
    )


def _flattened_reply(attributes: Object) -> tuple[Item, ...]:
    replies = numbered(attributes, _REPLY)
    messages: list[Json] = [unflattened(fields, "assistant") for fields in replies]
    messages = messages or [fields.get("completion.text") for fields in numbered(attributes, "llm.choices.")]
    # Whole texts side by side are choices. The items of one reply have `contents` or calls instead.
    are_choices = all("message.content" in fields for fields in replies)
    return read_choices(messages) if are_choices else read_messages(messages, "assistant")


def _read_reply(record: Record, step: Step, flat: tuple[Item, ...], framework: str) -> None:
    attributes = record.attributes
    step.output, raw = flat, attributes.get(OUTPUT)
    has_messages = bool(flat) or f"{_REPLY}0.message.role" in attributes
    # Without the JSON type it is the model's own text, whatever it looks like.
    is_structure = _is_json(attributes, "output") or (
        record.dropped_attributes and "output.mime_type" not in attributes
    )
    value = (decoded(raw) if has_messages else read_json(raw, step, OUTPUT)) if is_structure else raw
    if is_structure and framework == "autogen_agentchat":
        step.output = make_text("assistant", object_of(value).get("thought") or "") + flat
    if is_structure and (response := read_response(value)):
        _add_response(record, step, response)
    elif is_structure and not has_messages:
        fill_response(step, value, OUTPUT)
    elif not has_messages and raw is not None and framework != "llama_index":
        step.output = make_text("assistant", raw)
    elif not is_placeholder(raw) and (framework not in _SEND_REPRS or not has_messages or record.dropped_attributes):
        keep_unread(step, OUTPUT, value)


def _add_response(record: Record, step: Step, response: ModelResponse) -> None:
    flat, step.response_id = step.output, response.id
    keep_unread(step, OUTPUT, response.rest)
    if response.output == flat:
        return
    # Flattened, alternatives look like turns, and the provider's own tools and citations are left out.
    says_more = any(
        getattr(item, "choice", 0) or getattr(item, "hosted", False) or getattr(item, "kind", "") == "citations"
        for item in response.output
    )
    if says_more or any(map(_lacks_id, flat)) or not flat or record.dropped_attributes:
        step.output = fuller(response.output, flat)
    _keep_others(step, flat + response.output, step.output)


def _read_tool(record: Record, step: Step, framework: str, metadata: Object) -> None:
    get = record.attributes.get
    call_id = first_of(record.attributes, "tool.id", "tool_call.id")
    arguments, outcome = get(INPUT), get(OUTPUT)
    if framework == "langchain":
        call_id = call_id or metadata.get("lc_tool_call_id")
        if _is_json(record.attributes, "output"):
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
    if raw is None or not (_is_json(attributes, "output") or framework == "langchain"):
        return make_text("assistant", raw or "")
    state = object_of(decoded(raw))
    if isinstance(answer := state.get("raw"), str):
        return make_text("assistant", answer)
    return closing_text(state.get("messages"))
