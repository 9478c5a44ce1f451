"""OpenAI's Chat Completions and Responses."""

from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import Call, Item, Role
from otel_bridge.processors.reading.payloads.items import (
    Object,
    PartReader,
    first_of,
    list_of,
    make_call,
    make_reasoning,
    make_result,
    make_text,
    object_of,
    without_bytes,
)

# What a chat message may hold beside its content.
EXTRAS = frozenset({"tool_calls", "function_call", "reasoning_content", "reasoning", "refusal", "audio"})
_ENVELOPE = frozenset({"type", "id", "call_id", "status", "name"})
_OUTCOMES = ("output", "outputs", "results", "result", "error")


def read_call(call: Object) -> Call:
    """An entry of `tool_calls`. LangChain and Vercel write the same thing flat, with other keys."""
    function = object_of(call.get("function") or call.get("custom")) or call
    name, arguments = first_of(function, "name", "toolName"), first_of(function, "arguments", "args", "input")
    return make_call(first_of(call, "id", "toolCallId"), name, arguments)


def read_calls(message: Object) -> list[Call]:
    calls = list_of(message.get("tool_calls")) or list_of(message.get("function_call"))
    return [read_call(call) for call in calls if isinstance(call, dict) and call]


def read_asides(message: Object, role: Role) -> tuple[Item, ...]:
    """Its texts beside its content. Compatible providers add their reasoning here."""
    reasoning = first_of(message, "reasoning_content", "reasoning")
    return (
        *make_reasoning(role, reasoning if isinstance(reasoning, str) else None),
        *make_text(role, message.get("refusal") or "", "refusal"),
        *make_text(role, object_of(message.get("audio")).get("transcript") or "", "transcription"),
    )


def choices(response: Object) -> list[Json] | None:
    if isinstance(found := response.get("choices"), list):
        return [first_of(object_of(choice), "message", "delta", "text") for choice in found]
    output = response.get("output")
    is_response = response.get("object") == "response" or "id" in response or response.keys() == {"output"}
    return [output] if is_response and isinstance(output, list) else None


def _text(part: Object, role: Role) -> tuple[Item, ...]:
    return make_text(role, first_of(part, "text", "content"))


def _refusal(part: Object, role: Role) -> tuple[Item, ...]:
    return make_text(role, first_of(part, "refusal", "content"), "refusal")


def _reasoning(item: Object, role: Role) -> tuple[Item, ...]:
    parts = list_of(item.get("summary")) + list_of(item.get("content"))
    texts = [part.get("text") if isinstance(part, dict) else part for part in parts]
    return tuple(text for content in texts for text in make_reasoning("assistant", content))


def _function_call(item: Object, role: Role) -> tuple[Item, ...]:
    return (make_call(first_of(item, "call_id", "id"), item.get("name"), first_of(item, "arguments", "input")),)


def _output(item: Object, role: Role) -> tuple[Item, ...]:
    output = item.get("output")
    output = without_bytes(output) if item["type"] == "computer_call_output" else output
    failed = item.get("status") == "failed"
    return (make_result(first_of(item, "call_id", "id"), None, output, is_error=failed),)


def _built_in_call(item: Object, role: Role) -> tuple[Item, ...]:
    """With a `call_id` the agent runs it and sends an output. Without, the provider ran it and the item has both."""
    name = item.get("name") or item["type"].removesuffix("_call")
    given = {key: value for key, value in item.items() if key not in _ENVELOPE and key not in _OUTCOMES and value}
    arguments = given.get("arguments", given)
    if item.get("call_id"):
        return (make_call(item["call_id"], name, arguments),)
    call = make_call(item.get("id"), name, arguments, hosted=True)
    outcome, status = first_of(item, *_OUTCOMES), item.get("status")
    if outcome is None and status not in ("completed", "failed"):
        return (call,)
    outcome = without_bytes(outcome) if name == "image_generation" else outcome
    failed = status == "failed" or bool(item.get("error"))
    return call, make_result(call.id, name, {"status": status} if outcome is None else outcome, is_error=failed)


def _nothing(item: Object, role: Role) -> tuple[Item, ...]:
    return ()


PARTS: dict[str, PartReader] = {
    "input_text": _text,
    "output_text": _text,
    "refusal": _refusal,
    "reasoning": _reasoning,
    "function_call": _function_call,
    "custom_tool_call": _function_call,
    # Tools that are offered, and a pointer to an item that was seen when it was made.
    "mcp_list_tools": _nothing,
    "item_reference": _nothing,
}
# There are more built-in tools with each release, all named alike.
ENDINGS: dict[str, PartReader] = {"_call": _built_in_call, "_call_output": _output}
