"""The GenAI conventions up to 1.36: one event a message, as a log's body or a span event's attributes."""

from collections.abc import Iterable

from otel_bridge.processors.model.folding import fold_in
from otel_bridge.processors.model.jsontext import Json, decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Item, Kind, Role, Step, Text
from otel_bridge.processors.reading.dialects.filling import (
    claim,
)
from otel_bridge.processors.reading.payloads import (
    Histories,
    Object,
    as_choice,
    count_of,
    object_of,
    read_json,
    read_message,
)

NAME = "genai-events"
CHOICE = "gen_ai.choice"
ROLES: dict[str, Role] = {
    "gen_ai.system.message": "system",
    "gen_ai.developer.message": "system",
    "gen_ai.user.message": "user",
    "gen_ai.assistant.message": "assistant",
    "gen_ai.tool.message": "tool",
}
MARKERS = frozenset({CHOICE, *ROLES})
_EVENT_KEYS = ("content", "message", "message.content", "tool_calls", "role", "id", "gen_ai.event.content")
_EVENTS = tuple(f"{name}/{key}" for name in MARKERS for key in _EVENT_KEYS)
READS = {Kind.FRAGMENT: ("(body)",), Kind.MODEL: _EVENTS, Kind.AGENT: _EVENTS}
NO_CONTENT = ("CHAT_MESSAGE_INDEX", f"{CHOICE}/finish_reason", f"{CHOICE}/index")
# Azure's clients, and Semantic Kernel for .NET, put the body in this attribute.
_BODY = "gen_ai.event.content"
_BODY_KEYS = frozenset({"content", "message", "message.content", "tool_calls"})
_MESSAGE_KEYS = frozenset({"role", "content", "tool_calls", "refusal"})


def read(record: Record, step: Step, histories: Histories) -> None:
    if record.is_log:
        if record.name in MARKERS:
            step.kind = Kind.FRAGMENT
            # Semantic Kernel numbers its messages.
            step.order = count_of(record.attributes.get("CHAT_MESSAGE_INDEX"))
            body = record.attributes.get(_BODY, record.body)
            is_in_attributes = body is None and not _BODY_KEYS.isdisjoint(record.attributes)
            body = _body(record.attributes, step) if is_in_attributes else read_json(body, step, record.name)
            fill_events(step, [(record.name, body)])
    elif claim(step, Kind.MODEL) in (Kind.MODEL, Kind.AGENT) and step.dialect != "strands":
        events = (event for event in record.events if event.name in MARKERS)
        fill_events(step, [(event.name, _body(event.attributes, step)) for event in events])


def _body(attributes: Object, step: Step) -> Json:
    if _BODY in attributes:
        return read_json(attributes[_BODY], step, _BODY)
    # A span event's attributes are flat, so a structure in them is JSON text.
    body = {**attributes, "tool_calls": read_json(attributes.get("tool_calls"), step, "tool_calls")}
    if "message.content" in attributes:
        body["message"] = {"content": attributes["message.content"]}
    message = object_of(decoded(attributes.get("message")))
    # Some emitters put the model's own text there, so a call counts only where the event has the convention's shape.
    is_conventional = "index" in attributes or attributes.get("finish_reason") == "tool_calls"
    if message and message.keys() <= _MESSAGE_KEYS and (is_conventional or "tool_calls" not in message):
        body["message"] = message
    return body


def fill_events(step: Step, events: Iterable[tuple[str, Json]]) -> None:
    """From each event's name and body, in order."""
    history: list[Item] = []
    reply: list[Item] = []
    for name, body in events:
        if name == CHOICE:
            reply += _choice(body)
        elif name in ROLES:
            history += _message(body, ROLES[name])
    fold_in(step, input=tuple(history), output=tuple(reply))


def _message(body: Json, role: Role) -> list[Item]:
    if not isinstance(body, dict):
        return [Text(role, None)] if body is None else read_message(body, role)
    # Google's ADK names every event after the user, and puts a whole Gemini message in it.
    if role != "tool" and "parts" in object_of(body.get("content")):
        return read_message(body["content"], role)
    return read_message({**body, "role": body.get("role") or role}, role)


def _choice(body: Json) -> tuple[Item, ...]:
    if not isinstance(body, dict):
        return tuple(_message(body, "assistant"))
    message = body.get("message", body)
    message = message if isinstance(message, dict) else {"content": message}
    items = _message({"tool_calls": body.get("tool_calls"), **message}, "assistant")
    if not items and message.get("content") is None and "content" not in message:
        items = [Text("assistant", None)]
    return as_choice(items, count_of(body.get("index")))
