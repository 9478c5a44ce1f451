"""Monocle: a span's input and output in two events, and each message as an object whose one key is its role."""

from collections.abc import Sequence

from otel_bridge.processors.model.folding import fold_in
from otel_bridge.processors.model.jsontext import Json, decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Item, Kind, Role, Step
from otel_bridge.processors.reading.dialects.filling import (
    claim,
    fill_tool,
    fill_usage,
)
from otel_bridge.processors.reading.payloads import (
    Histories,
    first_of,
    list_of,
    make_call,
    make_text,
    object_of,
    read_message,
    text_of,
)

NAME = "monocle"
MARKERS = frozenset({"monocle_apptrace.version"})
_INPUT, _OUTPUT = "data.input/input", "data.output/response"
READS = dict.fromkeys((Kind.MODEL, Kind.TOOL), (_INPUT, _OUTPUT))
NO_CONTENT = (
    *("monocle_apptrace.*", "span_source", "span.*type", "workflow.name", "last.inference", "scope.*", "metadata/*"),
    *("entity.*.name", "entity.*.type", "entity.*.provider_name", "entity.*.inference_endpoint"),
)
_KINDS = {
    **dict.fromkeys(("inference", "inference.framework"), Kind.MODEL),
    "agentic.tool.invocation": Kind.TOOL,
    "agentic.invocation": Kind.AGENT,
}


def read(record: Record, step: Step, histories: Histories) -> None:
    get = record.attributes.get
    named = text_of(get("span.type"))
    if record.is_log or not claim(step, _KINDS.get(named, Kind.OTHER), named):
        return
    events = {event.name: event.attributes for event in record.events}
    given, outcome = events.get("data.input", {}).get("input"), events.get("data.output", {}).get("response")
    if step.kind is Kind.MODEL:
        step.model = text_of(get("entity.2.name"))
        history = tuple(item for message in list_of(given) for item in _read_message(message, "user"))
        fold_in(step, input=history, output=tuple(_read_message(outcome or "", "assistant")))
        fill_usage(step, events.get("metadata", {}))
    elif step.kind is Kind.TOOL:
        arguments = given[0] if isinstance(given, list) and len(given) == 1 else given
        fill_tool(step, None, get("entity.1.name") or record.name, arguments, outcome)
    else:
        step.agent = text_of(get("entity.1.name"))


def _read_message(text: Json, role: Role) -> Sequence[Item]:
    message = decoded(text)
    if not isinstance(message, dict) or len(message) != 1:
        return make_text(role, text)
    ((speaker, content),) = message.items()
    calls = [object_of(decoded(call)) for call in content] if isinstance(content, list) else []
    if calls and all("tool_arguments" in call for call in calls):
        # Of a streamed call it leaves the arguments empty.
        return [
            make_call(call.get("tool_id"), first_of(call, "tool_name", "tool_function"), call["tool_arguments"] or None)
            for call in calls
        ]
    if role == "assistant" and speaker not in ("assistant", "ai", "model"):
        return make_text(role, text)
    return read_message({"role": speaker, "content": content}, role)
