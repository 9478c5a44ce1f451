"""What LangGraph says of its agents, summaries and interrupts, through whichever emitter traces it."""

from otel_bridge.processors.model.jsontext import Json, decoded, dump
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Detail, Kind, Step, Topic
from otel_bridge.processors.reading.dialects.filling import (
    mark_outcome,
)
from otel_bridge.processors.reading.payloads import (
    Histories,
    Object,
    list_of,
    object_of,
    text_of,
)
from otel_bridge.processors.reading.payloads.langchain_messages import RUN_METADATA

NAME = "langgraph"
# For each emitter's mark: where it puts a run's metadata, as JSON or as a prefix, and the key of the run's input.
_CARRIERS = {
    "openinference.span.kind": ("metadata", "input.value"),
    "langsmith.span.kind": ("langsmith.metadata.", "gen_ai.prompt"),
    "langfuse.observation.type": ("langfuse.observation.metadata.", "langfuse.observation.input"),
    "traceloop.association.properties.ls_integration": ("traceloop.association.properties.", "traceloop.entity.input"),
}
MARKERS = frozenset(_CARRIERS)
NO_CONTENT = tuple(
    f"{prefix}{start}*" for prefix, _ in _CARRIERS.values() if prefix.endswith(".") for start in RUN_METADATA
)
_DECISIONS = {"approve": "approved", "edit": "approved", "reject": "denied", "respond": "denied"}


def read(record: Record, step: Step, histories: Histories) -> None:
    attributes = record.attributes
    metadata, given = next(keys for mark, keys in _CARRIERS.items() if mark in attributes)
    if step.kind in (Kind.MODEL, Kind.TOOL):
        step.agent = step.agent or _member(attributes, metadata, "lc_agent_name")
    if step.kind is Kind.MODEL and _member(attributes, metadata, "lc_source") == "summarization":
        step.side_call = "summary"
    elif step.kind is not Kind.TOOL and isinstance(command := attributes.get(given), str):
        _read_resumption(step, command)
    for event in record.events:
        if text_of(event.attributes.get("exception.type")).endswith("GraphInterrupt"):
            _read_interrupt(step, event.attributes.get("exception.message", ""))


def _member(attributes: Object, metadata: str, key: str) -> str:
    if metadata.endswith("."):
        return text_of(decoded(attributes.get(metadata + key)))
    whole = text_of(attributes.get(metadata))
    return text_of(object_of(decoded(whole)).get(key)) if key in whole else ""


def _read_interrupt(step: Step, question: Json) -> None:
    """A tool that calls interrupt() stops there, and starts again when the graph is resumed."""
    if step.kind is Kind.TOOL:
        mark_outcome(step, "paused", question)
    else:
        step.details += (Detail(Topic.APPROVAL_REQUEST, "", dump(question)),)


def _read_resumption(step: Step, command: str) -> None:
    """The person's answer is the input of the resumed graph."""
    if not command.startswith('{"graph":') or (answer := object_of(decoded(command)).get("resume")) is None:
        return
    decisions = list_of(object_of(answer).get("decisions")) if object_of(answer).keys() == {"decisions"} else []
    for decision in decisions or [answer]:
        status = _DECISIONS.get(text_of(object_of(decision).get("type")), "")
        step.details += (Detail(Topic.APPROVAL_ANSWER, "", dump(decision), status),)
