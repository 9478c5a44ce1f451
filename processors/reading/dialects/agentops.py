"""AgentOps: the spans of its decorators, and a span for each call that a reply asks for.

Its model spans follow the first GenAI conventions.
"""

from otel_bridge.processors.model.jsontext import decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Kind, Step
from otel_bridge.processors.reading.dialects.filling import (
    add_guardrail,
    call_arguments,
    claim,
    fill_tool,
)
from otel_bridge.processors.reading.payloads import (
    Histories,
    first_of,
    make_call,
    text_of,
)

NAME = "agentops"
_KIND, _CALL_TYPE = "agentops.span.kind", "tool.call.type"
# Its model spans have the scope of the provider's client, and are known by this key.
_STREAMING = "gen_ai.request.streaming"
MARKERS = frozenset({_KIND, _CALL_TYPE, _STREAMING})
READS = {
    Kind.TOOL: ("agentops.tool.input", "agentops.tool.output", "operation.name"),
    Kind.FRAGMENT: ("tool.name", "tool.parameters", "tool.call.id"),
}
NO_CONTENT = (_KIND, _CALL_TYPE, "operation.name", "operation.version", "agentops.session.*", "agentops.tags")
_KINDS = {"tool": Kind.TOOL, "agent": Kind.AGENT}


def read(record: Record, step: Step, histories: Histories) -> None:
    get = record.attributes.get
    if record.is_log:
        return
    if _KIND not in record.attributes:
        if _STREAMING in record.attributes and get("gen_ai.request.type") in ("chat", "completion"):
            claim(step, Kind.MODEL)
        elif record.origin.scope.startswith(NAME) and record.name.startswith("tool_call.") and record.parent_id:
            # Nothing ran. It is a part of the reply on the span above.
            step.kind, step.span_id, step.parent_id = Kind.FRAGMENT, record.parent_id, ""
            step.output = (make_call(get("tool.call.id"), get("tool.name"), get("tool.parameters")),)
        return
    named = text_of(get(_KIND))
    name = text_of(first_of(record.attributes, "operation.name", f"{named}.name")) or record.name
    given, outcome = decoded(get(f"agentops.{named}.input")), get(f"agentops.{named}.output")
    if named == "guardrail":
        claim(step, Kind.OTHER, named)
        add_guardrail(step, name, call_arguments(given), decoded(outcome))
    elif named in _KINDS and claim(step, _KINDS[named]) is Kind.TOOL:
        fill_tool(step, None, name, call_arguments(given), outcome)
    elif step.kind is Kind.AGENT:
        step.agent = name
