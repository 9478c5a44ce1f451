"""Anthropic's Messages."""

from otel_bridge.processors.model.steps import Item, Role
from otel_bridge.processors.reading.payloads.items import (
    Object,
    PartReader,
    first_of,
    make_call,
    make_reasoning,
    make_result,
    object_of,
    text_of,
)


def _use(block: Object, role: Role) -> tuple[Item, ...]:
    hosted, server = block["type"] != "tool_use", first_of(block, "server_name", "toolset_name")
    return (make_call(block.get("id"), block.get("name"), block.get("input"), hosted=hosted, server=server),)


def _result(block: Object, role: Role) -> tuple[Item, ...]:
    # A result may have no content at all.
    content = block.get("content", "")
    failed = block.get("is_error") is True or text_of(object_of(content).get("type")).endswith("_tool_result_error")
    return (make_result(block.get("tool_use_id"), None, content, is_error=failed),)


def _thinking(block: Object, role: Role) -> tuple[Item, ...]:
    return make_reasoning(role, first_of(block, "thinking", "content"))


PARTS: dict[str, PartReader] = {
    "tool_use": _use,
    "tool_result": _result,
    "thinking": _thinking,
    "redacted_thinking": _thinking,
}
# The tools that the provider runs: server_tool_use, mcp_tool_use, web_search_tool_result and so on.
ENDINGS: dict[str, PartReader] = {"_tool_use": _use, "_tool_result": _result}
