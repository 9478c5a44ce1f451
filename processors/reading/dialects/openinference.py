"""OpenInference: `openinference.span.kind`, flattened messages, and the provider's own JSON beside them."""

from collections.abc import Sequence

from msgspec.structs import replace

from otel_bridge.processors.model.jsontext import Json, decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Call, Item, Kind, Loss, Result, Step, Text
from otel_bridge.processors.reading.dialects.filling import (
    call_arguments,
    claim,
    fill_request,
    fill_response,
    fill_tool,
    has_content,
)
from otel_bridge.processors.reading.dialects.flattened import fill_history, message_of
from otel_bridge.processors.reading.payloads import (
    Histories,
    Object,
    closing_text,
    count_of,
    first_of,
    fuller,
    is_placeholder,
    list_of,
    make_result,
    make_text,
    numbered,
    object_of,
    read_choices,
    read_json,
    read_message,
    read_messages,
    read_request,
    read_response,
    text_of,
)
from otel_bridge.processors.reading.payloads.langchain_messages import tool_result

NAME = "openinference"
KIND, INPUT, OUTPUT = "openinference.span.kind", "input.value", "output.value"
_HISTORY, _REPLY, _PARAMETERS = "llm.input_messages.", "llm.output_messages.", "llm.invocation_parameters"
# The kind is set last, so it is the first to go where the SDK drops attributes.
MARKERS = frozenset({KIND, f"{_HISTORY}0.message.role", f"{_REPLY}0.message.role", "llm.model_name", _PARAMETERS})
_KINDS = {"LLM": Kind.MODEL, "TOOL": Kind.TOOL, "AGENT": Kind.AGENT}
_SCOPE = "openinference.instrumentation."


def read(record: Record, step: Step, histories: Histories) -> None:
    attributes = record.attributes
    if record.is_log or (MARKERS.isdisjoint(attributes) and not any(key.startswith(_HISTORY) for key in attributes)):
        return
    framework = record.origin.scope.removeprefix(_SCOPE)
    named = text_of(attributes.get(KIND, "LLM")).upper()
    # LlamaIndex gives the kind LLM to each method of its model class, whether or not it calls the model.
    if framework == "llama_index" and named == "LLM" and not record.name.endswith(("chat", "complete")):
        named = "CHAIN"
    kind = claim(step, _KINDS.get(named, Kind.OTHER), "" if named == "UNKNOWN" else named.lower())
    if kind:
        step.agent = text_of(attributes.get("gen_ai.agent.name"))
    if kind is Kind.MODEL:
        _read_model(record, step, histories, framework)
    elif kind is Kind.TOOL:
        _read_tool(record, step, framework)
    elif kind is Kind.AGENT:
        name = first_of(attributes, "agent.name", "graph.node.name", "graph.node.id")
        step.agent = text_of(name) or step.agent or record.name
        step.output = _answer(attributes, framework)
    elif is_placeholder(attributes.get(OUTPUT)):
        for key in ("crew_agents", "crew_tasks"):
            if key in attributes:
                step.note(Loss.LEAK, key)


def _is_json(attributes: Object, side: str) -> bool:
    return attributes.get(f"{side}.mime_type") == "application/json"


def _read_model(record: Record, step: Step, histories: Histories, framework: str) -> None:
    attributes = record.attributes
    get = attributes.get
    step.model = text_of(get("llm.model_name"))
    step.input_tokens = count_of(get("llm.token_count.prompt"))
    step.output_tokens = count_of(get("llm.token_count.completion"))
    read_history(record, step, histories)
    _read_request(record, step)
    _read_reply(record, step, framework)
    if not has_content(step) and first_of(object_of(decoded(get(_PARAMETERS))), "instructions", "system"):
        step.note(Loss.LEAK, _PARAMETERS)


def read_history(record: Record, step: Step, histories: Histories) -> None:
    fill_history(record, step, histories, _HISTORY, _read_flat)


def _read_request(record: Record, step: Step) -> None:
    """`input.value` repeats the flattened history, so it is parsed only for what that lacks."""
    attributes = record.attributes
    raw = attributes.get(INPUT)
    if not step.input:
        prompts = [fields.get("prompt.text") for fields in numbered(attributes, "llm.prompts.")]
        step.input = read_messages(prompts or attributes.get("llm.prompts"))
    marks_failure = isinstance(raw, str) and ('_error": true' in raw or '"status": "error"' in raw)
    if step.input and not (marks_failure or record.dropped_attributes):
        return
    request = raw if attributes.get("input.mime_type") == "text/plain" else decoded(raw)
    # Some frameworks' messages are only reprs here.
    if any(isinstance(message, str) for message in list_of(object_of(request).get("messages"))):
        if not step.input:
            step.note(Loss.UNKNOWN_DIALECT, INPUT)
    elif not step.input:
        fill_request(step, request, INPUT)
    elif isinstance(request, dict | list) and (whole := read_request(request)):
        step.input = _with_failures(step.input, whole.input)
        if record.dropped_attributes and fuller(step.input, whole.input) is not step.input:
            system = [item for item in step.input[:1] if isinstance(item, Text) and item.role == "system"]
            step.system, step.input = whole.system or tuple(system), whole.input


def _with_failures(items: tuple[Item, ...], marked: tuple[Item, ...]) -> tuple[Item, ...]:
    failed = {item.id for item in marked if isinstance(item, Result) and item.is_error and item.id}
    return tuple(
        replace(item, is_error=True) if isinstance(item, Result) and item.id in failed else item for item in items
    )


def _read_reply(record: Record, step: Step, framework: str) -> None:
    attributes = record.attributes
    replies = numbered(attributes, _REPLY)
    flat: list[Json] = [_message(fields, "assistant") for fields in replies]
    flat = flat or [fields.get("completion.text") for fields in numbered(attributes, "llm.choices.")]
    # Whole texts side by side are choices. The items of one reply have `contents` or calls instead.
    are_choices = all("message.content" in fields for fields in replies)
    step.output = read_choices(flat) if are_choices else read_messages(flat, "assistant")
    raw = attributes.get(OUTPUT)
    # Without the JSON type it is the model's own text, whatever it looks like.
    is_structure = _is_json(attributes, "output") or (
        record.dropped_attributes and "output.mime_type" not in attributes
    )
    if is_structure and (response := read_response(read_json(raw, step, OUTPUT) if not flat else decoded(raw))):
        step.response_id = response.id
        # Flattened, alternatives look like turns, and the provider's own tools are left out.
        says_more = any(
            isinstance(item, Text | Call) and (item.choice or getattr(item, "hosted", False))
            for item in response.output
        )
        if says_more or not flat or record.dropped_attributes:
            step.output = fuller(response.output, step.output)
    elif not flat and is_structure:
        fill_response(step, decoded(raw), OUTPUT)
    elif not flat and raw is not None and framework != "llama_index":
        step.output = make_text("assistant", raw)


def _read_flat(fields: Object, before: Sequence[Item]) -> Sequence[Item]:
    return read_message(_message(fields, None), "user")


def _message(fields: Object, role: str | None) -> dict[str, Json]:
    get = fields.get
    content = get("message.content", "")
    calls = [_call(call) for call in numbered(fields, "message.tool_calls.")]
    if parts := [_part(part) for part in numbered(fields, "message.contents.")]:
        # Some instrumentors write the text in both places.
        has_text = any(part.get("type") == "text" and part["text"] for part in parts)
        content = parts if has_text or not content else [{"type": "text", "text": content}, *parts]
    if "message.function_call_name" in fields:
        calls.append(
            {"name": get("message.function_call_name"), "arguments": get("message.function_call_arguments_json")}
        )
    return message_of(get("message.role", role), content, calls, get("message.tool_call_id"), get("message.name"))


def _call(fields: Object) -> dict[str, Json]:
    name, arguments = fields.get("tool_call.function.name"), fields.get("tool_call.function.arguments")
    return {"type": "tool_call", "id": fields.get("tool_call.id"), "name": name, "arguments": arguments}


def _part(fields: Object) -> dict[str, Json]:
    if "tool_call.function.name" in fields:
        return _call(fields)
    part = {key.removeprefix("message_content."): value for key, value in fields.items()}
    if part.get("type", "text") in ("text", "input_text", "output_text"):
        return {"type": "text", "text": part.get("text", "")}
    return part


def _read_tool(record: Record, step: Step, framework: str) -> None:
    get = record.attributes.get
    call_id = first_of(record.attributes, "tool.id", "tool_call.id")
    arguments, outcome = get(INPUT), get(OUTPUT)
    if framework == "langchain":
        call_id = call_id or object_of(decoded(get("metadata"))).get("lc_tool_call_id")
        outcome = (_is_json(record.attributes, "output") and tool_result(decoded(outcome))) or outcome
    elif framework in ("llama_index", "smolagents"):
        arguments = call_arguments(decoded(arguments))
        if framework == "llama_index" and "raw_output" in (wrapper := object_of(decoded(outcome))):
            value = wrapper.get("blocks") or wrapper.get("content") or wrapper["raw_output"]
            outcome = make_result(call_id, get("tool.name"), value, is_error=wrapper.get("is_error") is True)
    elif framework == "agno" and is_placeholder(arguments) and get("tool.parameters") not in (None, "{}"):
        # Agno puts the arguments where the schema belongs.
        step.note(Loss.LEAK, "tool.parameters")
    fill_tool(step, call_id, get("tool.name") or record.name, arguments, outcome)


def _answer(attributes: Object, framework: str) -> tuple[Item, ...]:
    """An agent's value may be its whole state, which is no answer."""
    raw = attributes.get(OUTPUT)
    if raw is None or not (_is_json(attributes, "output") or framework == "langchain"):
        return make_text("assistant", raw or "")
    state = object_of(decoded(raw))
    if isinstance(answer := state.get("raw"), str):
        return make_text("assistant", answer)
    return closing_text(state.get("messages"))
