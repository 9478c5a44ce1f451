"""Whole messages, of any provider. Only structure is read: text is never parsed, whatever it looks like."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import Call, Item, Result, Role, Text
from otel_bridge.processors.reading.payloads import langchain_messages, openai
from otel_bridge.processors.reading.payloads.items import (
    Object,
    first_of,
    is_placeholder,
    list_of,
    make_citations,
    make_result,
    object_of,
    text_of,
)
from otel_bridge.processors.reading.payloads.parts import other_members, read_part

# The contract's role for each name, and the kind of its text.
_ROLES: dict[str, tuple[Role, str]] = {
    **dict.fromkeys(("system", "developer"), ("system", "")),
    **dict.fromkeys(("user", "human"), ("user", "")),
    **dict.fromkeys(("assistant", "ai", "model", "chatbot"), ("assistant", "")),
    **dict.fromkeys(("tool", "function"), ("tool", "")),
    "thinking": ("assistant", "reasoning"),
    # smolagents retells its calls and their results in prose.
    "tool-call": ("assistant", "tool-call"),
    "tool-response": ("tool", "tool-response"),
}
# The members of a message that are read, and those in which frameworks keep their books.
_MEMBERS = openai.EXTRAS | {
    *("role", "type", "id", "name", "content", "parts", "tool_call_id", "status", "is_error", "finish_reason", "raw"),
    *("additional_kwargs", "invalid_tool_calls", "tool_call_chunks", "response_metadata", "usage_metadata", "meta"),
}
# A message with no others is just its parts.
_PLAIN_MEMBERS = frozenset({"role", "content", "parts", "finish_reason"})
_REASONING_AGAIN = ("thinking_blocks", "reasoning_details", "provider_specific_fields")


def read_message(message: Json, role: Role) -> list[Item]:
    """The items of one message, or of one bare part. `role` holds where the message names none."""
    if not isinstance(message, dict):
        if isinstance(message, list):
            return [item for inner in message for item in _read_listed(inner, role)]
        return list(read_part(message, role))
    if (named := message.get("role")) is None or "type" in message:
        if chat := langchain_messages.as_chat_message(message):
            return _read_chat(chat, chat["role"], role)
        if named is None and _is_choice(message):
            return _read_chat(message["message"], message["message"].get("role"), role)
        is_item = named is None or message.get("type") == "additional_tools"
        if is_item and message.get("type") != "message" and not _is_roleless_message(message):
            return list(read_part(message, role))
    return _read_chat(message, named, role)


def _read_listed(message: Json, role: Role) -> Sequence[Item]:
    """LangChain nests its messages in one more list. Any deeper is no message."""
    return read_part(message, role) if isinstance(message, list) else read_message(message, role)


def _is_choice(message: Object) -> bool:
    """Some emitters send OpenAI's choices where their messages belong."""
    return "finish_reason" in message and isinstance(message.get("message"), dict)


def _is_roleless_message(message: Object) -> bool:
    return "type" not in message and any(key in message for key in ("parts", "content", "tool_calls", "tool_call_id"))


def _read_chat(message: Object, named: Json, role: Role) -> list[Item]:
    kind = ""
    if named:
        name = (named if type(named) is str else text_of(named)).lower()
        role, kind = _ROLES.get(name) or (role, name)
    content = message.get("parts") or first_of(message, "content", "parts")
    parts = content if type(content) is list else list_of(content)
    items: list[Item] = []
    for part in parts:
        items += read_part(part, role)
    is_a_tools = role == "tool" and not kind
    if items and not kind and _PLAIN_MEMBERS.issuperset(message) and not (is_a_tools and type(items[0]) is Text):
        return items
    others = () if _MEMBERS.issuperset(message) else other_members(_unknown_members(message), items, role)
    if is_a_tools or message.get("tool_call_id"):
        return [*others, *_as_result(message, content, items)]
    if kind:
        items = [replace(item, kind=kind) if isinstance(item, Text) and not item.kind else item for item in items]
    if not openai.EXTRAS.isdisjoint(message):
        asides = *openai.read_asides(message, role), *make_citations(role, message.get("annotations"))
        items = [*asides, *items, *_not_among(openai.read_calls(message), items)]
    if not items and role != "assistant" and not parts:
        items = [Text(role, None, kind)]
    return [*others, *items] if others else items


def _unknown_members(message: Object) -> Object:
    again = _REASONING_AGAIN if first_of(message, *openai.REASONING) else ()
    return {key: value for key, value in message.items() if key not in _MEMBERS and key not in again}


def _as_result(message: Object, content: Json, items: list[Item]) -> list[Item]:
    """A tool's message is one result, unless its parts are results themselves."""
    call_id, name = message.get("tool_call_id") or message.get("id"), message.get("name")
    if not message.get("tool_call_id") and any(not isinstance(item, Text) for item in items):
        # A part with no id may have its tool's name on the message.
        if len(items) == 1 and isinstance(only := items[0], Result) and not (only.id or only.name):
            return [replace(only, name=text_of(name))]
        return items
    if not (call_id or name) and is_placeholder(content):
        return [Text("tool", None)]
    failed = message.get("status") == "error" or True in (message.get("is_error"), message.get("tool_call_error"))
    result = make_result(call_id, name, "" if content == [] else content, is_error=failed)
    return [replace(result, status="denied") if langchain_messages.was_rejected(message) else result]


def _not_among(calls: list[Call], items: list[Item]) -> list[Call]:
    """Some emitters write each call twice: in the content, and beside it."""
    if not calls or not items:
        return calls
    written = Counter(item.id or item for item in items if isinstance(item, Call))
    others = []
    for call in calls:
        if written[call.id or call]:
            written[call.id or call] -= 1
        else:
            others.append(call)
    return others


def read_messages(messages: Json, role: Role = "user") -> tuple[Item, ...]:
    """A history, in the order sent."""
    items: list[Item] = []
    for message in messages if type(messages) is list else list_of(messages):
        items += read_message(message, role)
    return tuple(items)


def read_system(instructions: Json) -> tuple[Item, ...]:
    """Instructions are text, even where they are written as JSON in the shape of a call."""
    items = read_messages(instructions, "system")
    if all(isinstance(item, Text) for item in items):
        return tuple([replace(item, role="system") for item in items])
    return (Text("system", text_of(instructions)),)


def read_choices(choices: Json) -> tuple[Item, ...]:
    """A reply. Each entry is an alternative to the others, not a turn; unless a tool speaks in between."""
    if not isinstance(choices, list) or len(choices) < 2 or any(object_of(it).get("role") == "tool" for it in choices):
        return read_messages(choices, "assistant")
    return tuple(
        item for index, choice in enumerate(choices) for item in as_choice(read_messages(choice, "assistant"), index)
    )


def as_choice(items: Sequence[Item], index: int) -> tuple[Item, ...]:
    return tuple(replace(item, choice=index) if index and isinstance(item, Text | Call) else item for item in items)
