"""The parts of the GenAI conventions. LangChain's standard content blocks share their types, with other keys."""

from otel_bridge.processors.model.steps import Item, Role
from otel_bridge.processors.reading.payloads.items import (
    Object,
    PartReader,
    first_of,
    make_call,
    make_citations,
    make_media,
    make_reasoning,
    make_result,
    make_text,
)


def _text(part: Object, role: Role) -> tuple[Item, ...]:
    text = make_text(role, part.get("content") or first_of(part, "text", "content"))
    if len(part) > 2 and (sources := first_of(part, "citations", "annotations")):
        return make_citations(role, sources) + text
    return text


def _call(part: Object, role: Role) -> tuple[Item, ...]:
    arguments = part.get("arguments") or first_of(part, "arguments", "args")
    return (make_call(part.get("id"), part.get("name"), arguments),)


def _response(part: Object, role: Role) -> tuple[Item, ...]:
    value = part.get("response") or first_of(part, "response", "result")
    if value is None and ("response" in part or "result" in part):
        # The tool returned nothing, and that was captured.
        value = ""
    return (make_result(part.get("id"), part.get("name"), value, is_error=part.get("is_error") is True),)


def _hosted_call(part: Object, role: Role) -> tuple[Item, ...]:
    arguments = first_of(part, "server_tool_call", "arguments", "args")
    return (make_call(part.get("id"), part.get("name"), arguments, hosted=True),)


def _hosted_response(part: Object, role: Role) -> tuple[Item, ...]:
    value = first_of(part, "server_tool_call_response", "response", "output", "status")
    failed = part.get("status") == "error" or part.get("is_error") is True
    return (make_result(first_of(part, "tool_call_id", "id"), part.get("name"), value, is_error=failed),)


def _reasoning(part: Object, role: Role) -> tuple[Item, ...] | None:
    text = first_of(part, "content", "reasoning", "text")
    # With a list for its summary or content, it is an item of OpenAI's Responses.
    return None if "summary" in part or isinstance(text, list) else make_reasoning(role, text)


def _marked(part: Object, role: Role) -> tuple[Item, ...]:
    return make_text(role, part.get("content") or "", part["type"])


def _media(part: Object, role: Role) -> tuple[Item, ...]:
    return make_media(role, part["type"], {key: value for key, value in part.items() if key != "type"})


PARTS: dict[str, PartReader] = {
    "text": _text,
    "tool_call": _call,
    "invalid_tool_call": _call,
    "tool_call_response": _response,
    "server_tool_call": _hosted_call,
    "server_tool_call_response": _hosted_response,
    "server_tool_result": _hosted_response,
    "reasoning": _reasoning,
    "compaction": _marked,
    "transcription": _marked,
    "citations": _marked,
    "uri": _media,
}
