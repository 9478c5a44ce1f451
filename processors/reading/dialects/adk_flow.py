"""How Google's ADK tells of approvals and handoffs, in words of its own inside the conventions' attributes."""

import re

from msgspec.structs import replace

from otel_bridge.processors.model.jsontext import decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Call, Detail, Item, Kind, Outcome, Result, Step, Text, Topic
from otel_bridge.processors.reading.dialects.filling import (
    mark_outcome,
)
from otel_bridge.processors.reading.payloads import (
    Histories,
    object_of,
    text_of,
)

NAME = "adk"
MARKERS = frozenset({"gcp.vertex.agent"})
NO_CONTENT = ("gcp.vertex.agent.*_id", "gen_ai.compaction.*")
_OUTCOMES: dict[str | None, Outcome] = {
    '{"error":"This tool call requires confirmation, please approve or reject."}': "paused",
    '{"error":"This tool call is rejected."}': "denied",
}
_RETELLING = "For context:"
_RETOLD = re.compile(r"\[[^\]\n]{1,200}\] (?:said|thought|called tool|`)")


def read(record: Record, step: Step, histories: Histories) -> None:
    if step.kind is not Kind.TOOL:
        step.input = _with_retellings_marked(step.input)
        return
    for item in step.output:
        if isinstance(item, Result) and item.structured and item.value in _OUTCOMES:
            mark_outcome(step, _OUTCOMES[item.value])
        elif isinstance(item, Call) and item.name == "transfer_to_agent" and record.error is None:
            agent = object_of(decoded(item.arguments)).get("agent_name")
            step.details += (Detail(Topic.HANDOFF, text_of(agent), call_id=item.id),)


def _with_retellings_marked(history: tuple[Item, ...]) -> tuple[Item, ...]:
    """An agent is told what others did in messages of the user: an opening, then a part for each thing done."""
    marked = list(history)
    is_retelling = False
    for place, item in enumerate(history):
        if not isinstance(item, Text) or item.role != "user" or not item.text:
            is_retelling = False
        elif item.text.startswith(_RETELLING):
            is_retelling = any(map(_is_retold, history[place + 1 : place + 2]))
        else:
            is_retelling = is_retelling and _is_retold(item)
        if is_retelling:
            marked[place] = replace(item, kind="retelling")
    return tuple(marked)


def _is_retold(item: Item) -> bool:
    return isinstance(item, Text) and item.role == "user" and bool(_RETOLD.match(item.text or ""))
