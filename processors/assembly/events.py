"""Writes facts as the contract's events."""

from otel_bridge.processors.assembly.facts import Fact
from otel_bridge.processors.assembly.tree import Node
from otel_bridge.processors.model.contract import MAX_NAME_CHARS, MAX_SOURCE_CHARS, Event, shorten, timestamp
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import OPERATIONS


def write_events(facts: list[Fact], run_id: str, source: str, start_ns: int) -> list[Event]:
    """Times never run backwards: where a clock contradicts the causes, the earlier event's time stands."""
    events = []
    of_span: dict[Node, dict[str, Json]] = {}
    now, moment = start_ns, timestamp(start_ns)
    for sequence, fact in enumerate(facts):
        if fact.time_ns > now:
            now, moment = fact.time_ns, timestamp(fact.time_ns)
        attributes = fact.attributes
        if node := fact.node:
            attributes = (of_span.get(node) or of_span.setdefault(node, _span_attributes(node))) | attributes
        if fact.missing:
            is_half = fact.type == "lifecycle" and len(fact.missing) == 1
            attributes = attributes | {
                "otel.content_capture": "partial" if is_half else "missing",
                "otel.degraded": True,
                "otel.missing_opt_in_fields": list(fact.missing),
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
        "otel.operation": shorten(step.operation or OPERATIONS.get(step.kind, ""), MAX_NAME_CHARS),
        "otel.span_name": shorten(step.name, MAX_NAME_CHARS),
        "otel.trace_id": step.trace_id,
        "otel.span_id": step.span_id,
        "otel.content_capture": "captured",
        "otel.degraded": False,
        "otel.missing_opt_in_fields": [],
    }
    if node.agent:
        attributes["otel.agent_name"] = shorten(node.agent, MAX_NAME_CHARS)
    return attributes
