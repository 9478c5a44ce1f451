"""Writes facts as the contract's events."""

from otel_bridge.processors.assembly.facts import Fact
from otel_bridge.processors.assembly.tree import Node
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import MAX_NAME_CHARS, MAX_SOURCE_CHARS, Event, shorten, timestamp
from otel_bridge.processors.model.jsontext import Json, load
from otel_bridge.processors.model.steps import OPERATIONS, Detail, Topic


def write_events(facts: list[Fact], run_id: str, source: str, start_ns: int, *, first: int = 0) -> list[Event]:
    """Times never run backwards: where a clock contradicts the causes, the earlier event's time stands."""
    events = []
    of_span: dict[Node, dict[str, Json]] = {}
    now, moment = start_ns, timestamp(start_ns)
    for sequence, fact in enumerate(facts, first):
        if fact.time_ns > now:
            now, moment = fact.time_ns, timestamp(fact.time_ns)
        attributes = fact.attributes
        if node := fact.node:
            attributes = (of_span.get(node) or of_span.setdefault(node, _span_attributes(node))) | attributes
        if fact.missing:
            is_half = fact.type == "lifecycle" and len(fact.missing) == 1
            attributes = attributes | {
                otel.CONTENT_CAPTURE: "partial" if is_half else "missing",
                otel.DEGRADED: True,
                otel.MISSING_OPT_IN_FIELDS: list(fact.missing),
            }
        events.append(
            {
                "event_id": f"{run_id}:event:{sequence}",
                "sequence": sequence,
                "occurred_at": moment,
                "source": fact.source[:MAX_SOURCE_CHARS] or source,
                "type": fact.type,
                "data": {**fact.data, "attributes": attributes},
            }
        )
    return events


def renumber(events: list[Event], run_id: str) -> list[Event]:
    return [{**event, "event_id": f"{run_id}:event:{place}", "sequence": place} for place, event in enumerate(events)]


def _span_attributes(node: Node) -> dict[str, Json]:
    step = node.step
    attributes = {
        otel.OPERATION: shorten(step.operation or OPERATIONS.get(step.kind, ""), MAX_NAME_CHARS),
        otel.SPAN_NAME: shorten(step.name, MAX_NAME_CHARS),
        otel.TRACE_ID: step.trace_id,
        otel.SPAN_ID: step.span_id,
        otel.CONTENT_CAPTURE: "captured",
        otel.DEGRADED: False,
        otel.MISSING_OPT_IN_FIELDS: [],
    }
    if step.is_inferred:
        attributes[otel.INFERRED] = True
    if step.is_witnessed:
        attributes[otel.WITNESSED] = True
    if node.agent:
        attributes[otel.AGENT_NAME] = shorten(node.agent, MAX_NAME_CHARS)
    for item in step.details:
        if isinstance(item, Detail) and item.topic is Topic.ATTRIBUTE:
            attributes[item.name] = load(item.value)
    return attributes
