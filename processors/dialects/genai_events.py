"""The GenAI conventions up to 1.36: one event a message, as a log's body or a span event's attributes."""

from otel_bridge.processors.jsontext import Json
from otel_bridge.processors.observations import Item, Kind, Role, Step, Text
from otel_bridge.processors.payloads import Histories, read_json, read_message
from otel_bridge.processors.payloads.messages import as_choice
from otel_bridge.processors.records import Record

NAME = "genai-events"
CHOICE = "gen_ai.choice"
_ROLES: dict[str, Role] = {
    "gen_ai.system.message": "system",
    "gen_ai.user.message": "user",
    "gen_ai.assistant.message": "assistant",
    "gen_ai.tool.message": "tool",
}
MARKERS = frozenset({CHOICE, *_ROLES})


def read(record: Record, step: Step, histories: Histories) -> None:
    if record.is_log:
        step.kind = Kind.FRAGMENT
        body = read_json(record.body, step, record.name)
        if record.name == CHOICE:
            step.output = _choice(body)
        elif record.name in _ROLES:
            step.input = _message(body, _ROLES[record.name])


def _message(body: Json, role: Role) -> tuple[Item, ...]:
    items = read_message(body, role)
    return tuple(items) if items or role == "assistant" else (Text(role, None),)


def _choice(body: Json) -> tuple[Item, ...]:
    if not isinstance(body, dict):
        return _message(body, "assistant")
    message = body.get("message")
    message = message if isinstance(message, dict) else {"content": message}
    items = _message({"tool_calls": body.get("tool_calls"), **message}, "assistant")
    index = body.get("index")
    return as_choice(items, index if type(index) is int and 0 < index < 1000 else 0)
