"""Bedrock's Converse, whose content blocks Strands uses for every provider."""

from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import Item, Role
from otel_bridge.processors.reading.payloads.items import (
    Object,
    PartReader,
    list_of,
    make_call,
    make_citations,
    make_reasoning,
    make_result,
    make_text,
    object_of,
)


def choices(response: Object) -> list[Json] | None:
    message = object_of(response.get("output")).get("message")
    return [message] if isinstance(message, dict) else None


def _use(use: Object, role: Role) -> tuple[Item, ...]:
    hosted = use.get("type") == "server_tool_use"
    return (make_call(use.get("toolUseId"), use.get("name"), use.get("input"), hosted=hosted),)


def _result(result: Object, role: Role) -> tuple[Item, ...]:
    return (
        make_result(result.get("toolUseId"), None, result.get("content"), is_error=result.get("status") == "error"),
    )


def _reasoning(content: Object, role: Role) -> tuple[Item, ...]:
    return make_reasoning(role, object_of(content.get("reasoningText")).get("text"))


def _guarded(content: Object, role: Role) -> tuple[Item, ...] | None:
    text = object_of(content.get("text")).get("text")
    return None if text is None else make_text(role, text)


def _cited(block: Object, role: Role) -> tuple[Item, ...]:
    texts = [text for part in list_of(block.get("content")) for text in make_text(role, object_of(part).get("text"))]
    return *make_citations(role, block.get("citations")), *texts


def _cache_point(point: Object, role: Role) -> tuple[Item, ...]:
    return ()


BLOCKS: dict[str, PartReader] = {
    "toolUse": _use,
    "toolResult": _result,
    "reasoningContent": _reasoning,
    "guardContent": _guarded,
    "citationsContent": _cited,
    "cachePoint": _cache_point,
}
