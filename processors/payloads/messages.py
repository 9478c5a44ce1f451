"""Whole messages: the GenAI conventions' `{role, parts}` and OpenAI's chat messages."""

from msgspec.structs import replace

from otel_bridge.processors.jsontext import Json
from otel_bridge.processors.observations import Call, Item, Role, Text
from otel_bridge.processors.payloads.items import make_call, make_result, text_of
from otel_bridge.processors.payloads.parts import read_part

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "tool": "tool",
    "function": "tool",
}


def read_message(message: Json, role: Role) -> list[Item]:
    """The items of one message, or of one bare part. `role` holds where the message names none."""
    if not isinstance(message, dict) or ("type" in message and "role" not in message):
        return [item] if (item := read_part(message, role)) else []
    role = _ROLES.get(text_of(message.get("role")).lower(), role)
    content = message.get("parts", message.get("content"))
    call_id = message.get("tool_call_id", message.get("id"))
    if role == "tool" and "parts" not in message:
        return [make_result(call_id, message.get("name"), content)]
    parts = content if isinstance(content, list) else () if content is None else (content,)
    items = [item for part in parts if (item := read_part(part, role))]
    if isinstance(calls := message.get("tool_calls"), list):
        items += [_openai_call(call) for call in calls if isinstance(call, dict)]
    return items


def read_messages(messages: Json, role: Role = "user") -> tuple[Item, ...]:
    """A history, in the order sent."""
    if not isinstance(messages, list):
        messages = () if messages is None else (messages,)
    return tuple([item for message in messages for item in read_message(message, role)])


def read_choices(choices: Json) -> tuple[Item, ...]:
    """A reply. Each entry is an alternative to the others, not a turn."""
    if not isinstance(choices, list) or len(choices) < 2:
        return read_messages(choices, "assistant")
    return tuple(
        item for index, choice in enumerate(choices) for item in as_choice(read_messages(choice, "assistant"), index)
    )


def as_choice(items: tuple[Item, ...], index: int) -> tuple[Item, ...]:
    return tuple(replace(item, choice=index) if index and isinstance(item, Text | Call) else item for item in items)


def _openai_call(call: dict[str, Json]) -> Call:
    function = inner if isinstance(inner := call.get("function"), dict) else call
    return make_call(call.get("id"), function.get("name"), function.get("arguments"))
