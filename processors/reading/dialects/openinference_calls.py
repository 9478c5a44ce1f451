"""A model call in OpenInference: its flattened messages, and the provider's own JSON as a second account."""

from msgspec.structs import replace

from otel_bridge.processors.model.folding import fuller
from otel_bridge.processors.model.jsontext import Json, decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Call, Item, Loss, Result, Step, Text, is_captured
from otel_bridge.processors.reading.dialects.filling import (
    add_details,
    fill_request,
    fill_response,
    has_content,
    keep_unread,
)
from otel_bridge.processors.reading.dialects.flattened import fill_history
from otel_bridge.processors.reading.dialects.openinference_messages import read_flat, unflattened
from otel_bridge.processors.reading.payloads import (
    Histories,
    Object,
    count_of,
    first_of,
    is_placeholder,
    list_of,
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

INPUT, OUTPUT = "input.value", "output.value"
HISTORY, REPLY, PARAMETERS = "llm.input_messages.", "llm.output_messages.", "llm.invocation_parameters"
_TOOLS = "llm.tools."
JAVASCRIPT_SCOPE = "@arizeai/openinference-instrumentation-"
# On a model's span, their raw values are reprs of the flattened messages.
_SEND_REPRS = ("smolagents", "llama_index")
_HARBOR = "harbor-atif2otel"


def is_json(attributes: Object, side: str) -> bool:
    return attributes.get(f"{side}.mime_type") == "application/json"


def read_model(record: Record, step: Step, histories: Histories, framework: str) -> None:
    attributes = record.attributes
    get = attributes.get
    step.model = text_of(get("llm.model_name"))
    step.input_tokens = count_of(get("llm.token_count.prompt"))
    step.output_tokens = count_of(get("llm.token_count.completion"))
    read_history(record, step, histories)
    reply = _flattened_reply(attributes)
    if framework == "openai_agents" and not record.dropped_attributes:
        step.input, reply = tuple(map(_with_arguments, step.input)), tuple(map(_with_arguments, reply))
    read_definitions(record, step, histories)
    _read_request(record, step, histories, framework)
    _read_reply(record, step, reply, framework)
    if framework == _HARBOR:
        # Its span lasts until the next step, so it covers the tools. A reply of calls alone is an empty text.
        step.end_ns, step.output = step.start_ns, step.output or (Text("assistant", ""),)
    if not has_content(step) and first_of(object_of(decoded(get(PARAMETERS))), "instructions", "system"):
        step.note(Loss.LEAK, PARAMETERS)


def _with_arguments(item: Item) -> Item:
    """This instrumentor leaves out arguments that are empty."""
    return replace(item, arguments="{}") if isinstance(item, Call) and item.arguments is None else item


def read_definitions(record: Record, step: Step, histories: Histories) -> None:
    attributes = record.attributes
    schemas: list[Json] = []
    while (schema := attributes.get(f"{_TOOLS}{len(schemas)}.tool.json_schema")) is not None:
        schemas.append(schema)
    if record.dropped_attributes:
        schemas = [tool.get("tool.json_schema") for tool in numbered(attributes, _TOOLS)]
    if schemas:
        add_details(step, histories.read_tools(schemas, step, "llm.tools"))
    elif '"tools"' in text_of(attributes.get(PARAMETERS)):
        add_details(step, read_tools(object_of(decoded(attributes[PARAMETERS])).get("tools")))


def read_history(record: Record, step: Step, histories: Histories) -> None:
    fill_history(record, step, histories, HISTORY, read_flat)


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
    lacks_ids = record.origin.scope.startswith(JAVASCRIPT_SCOPE) and any(map(_lacks_id, flat))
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
    replies = numbered(attributes, REPLY)
    messages: list[Json] = [unflattened(fields, "assistant") for fields in replies]
    messages = messages or [fields.get("completion.text") for fields in numbered(attributes, "llm.choices.")]
    # Whole texts side by side are choices. The items of one reply have `contents` or calls instead.
    are_choices = all("message.content" in fields for fields in replies)
    return read_choices(messages) if are_choices else read_messages(messages, "assistant")


def _read_reply(record: Record, step: Step, flat: tuple[Item, ...], framework: str) -> None:
    attributes = record.attributes
    step.output, raw = flat, attributes.get(OUTPUT)
    has_messages = bool(flat) or f"{REPLY}0.message.role" in attributes
    # Without the JSON type it is the model's own text, whatever it looks like.
    is_structure = is_json(attributes, "output") or (record.dropped_attributes and "output.mime_type" not in attributes)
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
