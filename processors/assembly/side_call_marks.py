"""Model calls that are no turn of the conversation: for a title, for routing, for a summary."""

from collections import Counter

from otel_bridge.processors.assembly.facts import Fact
from otel_bridge.processors.assembly.threads import Thread
from otel_bridge.processors.assembly.tree import Node
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.steps import Call, Detail, Topic

UNKNOWN_PURPOSE = "other"


def mark_side_calls(thread_of: dict[Node, Thread], facts: list[Fact]) -> None:
    """Marks the messages of the calls whose emitter says so, and of those that only look like it."""
    lengths = Counter(thread_of.values())
    working_until: dict[tuple[Node | None, str], int] = {}
    for call in filter(_has_tools, thread_of):
        place = (call.tool_span, call.agent)
        working_until[place] = max(call.end_ns, working_until.get(place, 0))

    def looks_like_one(node: Node) -> bool:
        """A single exchange with no tools, after which the same agent works on with its tools."""
        thread = thread_of.get(node)
        if thread is None or lengths[thread] > 1 or not thread.replied or thread.is_quoted or _has_tools(node):
            return False
        return node.end_ns < working_until.get((node.tool_span, node.agent), 0)

    purposes: dict[Node, str] = {}
    for fact in facts:
        if fact.type == "message" and (node := fact.node):
            if node not in purposes:
                purposes[node] = node.step.side_call or (UNKNOWN_PURPOSE if looks_like_one(node) else "")
            if purposes[node]:
                fact.attributes[otel.SIDE_CALL] = purposes[node]


def _has_tools(node: Node) -> bool:
    step = node.step
    is_offered = any(isinstance(item, Detail) and item.topic is Topic.TOOL_DEFINITION for item in step.details)
    return is_offered or any(isinstance(item, Call) for item in step.output)
