"""The first GenAI conventions: `gen_ai.prompt` and `gen_ai.completion`, whole or flattened.

Flattened, as `gen_ai.prompt.N.role`, they are what OpenLLMetry sent before it took up the current conventions.
"""

from collections.abc import Sequence

from otel_bridge.processors.model.folding import fold_in
from otel_bridge.processors.model.jsontext import Json, decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Call, Item, Kind, Step
from otel_bridge.processors.reading.dialects.filling import (
    add_details,
    claim,
    fill_request,
    fill_response,
    is_whole,
)
from otel_bridge.processors.reading.dialects.flattened import fill_history, message_of
from otel_bridge.processors.reading.dialects.genai import MODEL, OPERATION, OUTPUT, RESPONSE_MODEL
from otel_bridge.processors.reading.payloads import (
    Histories,
    Object,
    as_choice,
    numbered,
    object_of,
    read_json,
    read_message,
    read_response,
    text_of,
)

NAME = "genai-prompts"
PROMPT, COMPLETION = "gen_ai.prompt", "gen_ai.completion"
_EVENTS = ("gen_ai.content.prompt", "gen_ai.content.completion")
_FUNCTIONS = ("llm.request.functions.", "gen_ai.request.functions.")
_TOOLS = "gen_ai.request.tools"
_OWN = frozenset(
    {PROMPT, COMPLETION, *(f"{key}.0.{field}" for key in (PROMPT, COMPLETION) for field in ("role", "content"))}
)
MARKERS = _OWN | {*_EVENTS, OPERATION, MODEL, RESPONSE_MODEL, "llm.request.type"}
PREFIXES = (PROMPT, COMPLETION, *_FUNCTIONS, _TOOLS)
_FIELDS = ("role", "content", "tool_call_id", "tool_calls.*", "function_call.*")
READS = {
    Kind.MODEL: (
        *(f"{key}.[0-9]*.{field}" for key in (PROMPT, COMPLETION) for field in _FIELDS),
        *(f"{prefix}*" for prefix in _FUNCTIONS),
        _TOOLS,
    )
}
NO_CONTENT = (f"{COMPLETION}.*.finish_reason", "langtrace.*.name", "langtrace.*.type", "langtrace.*version")
_BLOCK_KEYS = {
    "text": {"type", "text", "cache_control", "citations"},
    "tool_result": {"type", "tool_use_id", "content", "is_error", "cache_control"},
    "thinking": {"type", "thinking", "signature"},
}
_MEDIA = ("image", "image_url", "document", "file", "input_audio")


def read(record: Record, step: Step, histories: Histories) -> None:
    attributes = record.attributes
    for prefix in _FUNCTIONS:
        if f"{prefix}0.name" in attributes or record.dropped_attributes:
            add_details(step, histories.read_decoded_tools(numbered(attributes, prefix)))
    if _TOOLS in attributes:
        add_details(step, histories.read_tools(attributes[_TOOLS], step, _TOOLS))
    is_read = is_whole(step) and _OWN.isdisjoint(attributes)
    if is_read or record.is_log or step.kind is Kind.TOOL or (step.operation and not step.kind):
        return
    # LangSmith and LiteLLM mean other things by these keys.
    if step.dialect == "langsmith" or (step.dialect == "litellm" and OUTPUT in attributes):
        return
    fill_history(record, step, histories, f"{PROMPT}.", _read_prompt)
    fold_in(step, output=_read_completions(numbered(attributes, f"{COMPLETION}.")))
    for source in (attributes, *(event.attributes for event in record.events if event.name in _EVENTS)):
        if PROMPT in source:
            fill_request(step, read_json(source[PROMPT], step, PROMPT), PROMPT, histories)
        if COMPLETION in source:
            # JSON that is no response is what the model wrote.
            response = read_json(source[COMPLETION], step, COMPLETION)
            fill_response(step, response if read_response(response) else source[COMPLETION], COMPLETION)
    if step.input or step.output:
        claim(step, Kind.MODEL)


def _message(fields: Object, content: Json) -> dict[str, Json]:
    calls = numbered(fields, "tool_calls.") if len(fields) > 1 else []
    if "function_call.name" in fields:
        calls.append({"name": fields["function_call.name"], "arguments": fields.get("function_call.arguments")})
    return message_of(fields.get("role"), content, calls, fields.get("tool_call_id"), fields.get("name"))


def _read_prompt(fields: Object, before: Sequence[Item]) -> Sequence[Item]:
    # A bare prompt is under `user`.
    content = fields.get("content", fields.get("user", ""))
    if isinstance(content, str) and content.startswith("[") and "tool_call_id" not in fields:
        content = _blocks(content, fields.get("role"), before)
    return read_message(_message({"role": "user", **fields} if "user" in fields else fields, content), "user")


def _blocks(content: str, role: Json, before: Sequence[Item]) -> Json:
    """A list of blocks is sent as JSON, and so looks like a text that is such JSON.

    It counts as blocks only where that hides no text, makes no call, and answers none but those just made.
    """
    blocks = decoded(content)
    # An empty list is what is left of an assistant's content once its calls are taken out.
    if not isinstance(blocks, list) or not (blocks or role == "assistant"):
        return content
    waiting = set()
    for item in reversed(before):
        if not isinstance(item, Call):
            break
        waiting.add(item.id)
    for block in map(object_of, blocks):
        kind = text_of(block.get("type"))
        is_plain = kind in _BLOCK_KEYS and block.keys() <= _BLOCK_KEYS[kind]
        if not is_plain and kind not in _MEDIA:
            return content
        if kind == "tool_result" and text_of(block.get("tool_use_id")) not in waiting:
            return content
    return blocks


def _read_completions(completions: Sequence[Object]) -> tuple[Item, ...]:
    """Each is an alternative, except that thinking, and each of LiteLLM's calls, takes a number of its own."""
    items: list[Item] = []
    choice, is_complete = 0, False
    for fields in completions:
        choice += is_complete and not fields.keys() <= {"function_call.name", "function_call.arguments"}
        message = _message({"role": "assistant", **fields}, fields.get("content"))
        message |= {"reasoning": fields.get("reasoning"), "refusal": fields.get("refusal")}
        read = read_message(message, "assistant")
        items += as_choice(read, choice)
        is_complete = bool(read) and fields.get("role") != "thinking"
    return tuple(items)
