"""OpenAI's Chat Completions."""

from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import Call, Item, Role
from otel_bridge.processors.reading.payloads.items import (
    Object,
    PartReader,
    first_of,
    list_of,
    make_call,
    make_reasoning,
    make_text,
    object_of,
)

REASONING = ("reasoning_content", "reasoning", "thinking")
# What a chat message may hold beside its content.
EXTRAS = frozenset({"tool_calls", "function_call", *REASONING, "refusal", "audio", "annotations"})


def read_call(call: Object) -> Call:
    """An entry of `tool_calls`. LangChain and Vercel write the same thing flat, with other keys."""
    function = object_of(call.get("function") or call.get("custom")) or call
    name, arguments = first_of(function, "name", "toolName"), first_of(function, "arguments", "args", "input")
    return make_call(first_of(call, "id", "toolCallId"), name, arguments)


def _call_as_part(part: Object, role: Role) -> tuple[Item, ...] | None:
    """Some emitters put an entry of `tool_calls` among a message's content."""
    return (read_call(part),) if "arguments" in object_of(part.get("function")) else None


def read_calls(message: Object) -> list[Call]:
    calls = list_of(message.get("tool_calls")) or list_of(message.get("function_call"))
    return [read_call(call) for call in calls if isinstance(call, dict) and call]


def read_asides(message: Object, role: Role) -> tuple[Item, ...]:
    """Its texts beside its content. Compatible providers add their reasoning here."""
    reasoning = first_of(message, *REASONING)
    return (
        *make_reasoning(role, reasoning if isinstance(reasoning, str) else None),
        *make_text(role, message.get("refusal") or "", "refusal"),
        *make_text(role, object_of(message.get("audio")).get("transcript") or "", "transcription"),
    )


def choices(response: Object) -> list[Json] | None:
    if isinstance(found := response.get("choices"), list):
        return [first_of(object_of(choice), "message", "delta", "text") for choice in found]
    return None


PARTS: dict[str, PartReader] = {"function": _call_as_part}
