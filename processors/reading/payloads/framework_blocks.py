"""The parts of Genkit's and Haystack's messages. Like Gemini's, each is known by its one key."""

from otel_bridge.processors.model.steps import Item, Role
from otel_bridge.processors.reading.payloads.items import (
    Object,
    PartReader,
    make_call,
    make_reasoning,
    make_result,
    object_of,
)


def _genkit_call(request: Object, role: Role) -> tuple[Item, ...]:
    return (make_call(request.get("ref"), request.get("name"), request.get("input", {})),)


def _genkit_result(response: Object, role: Role) -> tuple[Item, ...]:
    value = response.get("output")
    if response.get("content"):
        value = {"output": value, "content": response["content"]}
    return (make_result(response.get("ref"), response.get("name"), "" if value is None else value),)


def _haystack_call(call: Object, role: Role) -> tuple[Item, ...] | None:
    return (make_call(call.get("id"), call["tool_name"], call.get("arguments")),) if "tool_name" in call else None


def _haystack_result(result: Object, role: Role) -> tuple[Item, ...]:
    call, failed = object_of(result.get("origin")), result.get("error") is True
    return (make_result(call.get("id"), call.get("tool_name"), result.get("result"), is_error=failed),)


def _haystack_reasoning(reasoning: Object, role: Role) -> tuple[Item, ...] | None:
    return make_reasoning(role, reasoning["reasoning_text"]) if "reasoning_text" in reasoning else None


BLOCKS: dict[str, PartReader] = {
    "toolRequest": _genkit_call,
    "toolResponse": _genkit_result,
    "tool_call": _haystack_call,
    "tool_call_result": _haystack_result,
    "reasoning": _haystack_reasoning,
}
