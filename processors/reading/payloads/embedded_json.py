"""The JSON text in which emitters carry a structure. It may have been cut short."""

from otel_bridge.processors.model.jsontext import Json, decoded, load
from otel_bridge.processors.model.steps import Loss, Step
from otel_bridge.processors.reading.payloads.items import is_placeholder

_IDENTIFIERS = frozenset({"type", "role", "id", "name", "call_id", "tool_call_id", "toolCallId", "toolName"})


def read_json(value: Json, step: Step, key: str) -> Json:
    """The value of an attribute that should hold JSON; None for a placeholder.

    JSON that was cut short gives what came before the cut, and a note on the step. Plain text stays text.
    """
    if is_placeholder(value):
        return None
    # Older SDKs take no list of objects, so emitters write each as JSON.
    if isinstance(value, list) and all(isinstance(item, str) and item.startswith("{") for item in value):
        return [read_json(item, step, key) for item in value]
    if not isinstance(value, str) or value.lstrip()[:1] not in ("[", "{", '"'):
        return value
    try:
        return decoded(parsed) if isinstance(parsed := load(value), str) else parsed
    except ValueError:
        pass
    is_encoded_twice = value.startswith(('"[{', '"{\\"'))
    if (value[0] == '"' and not is_encoded_twice) or value.lstrip("[ \n")[:1] not in ("{", '"'):
        return value
    try:
        rest = load(value, partial=True)
    except ValueError:
        return value
    if is_encoded_twice:
        return read_json(rest, step, key)
    step.note(Loss.CUT_JSON, key)
    _drop_stump(rest, value)
    return rest


def _drop_stump(value: Json, text: str) -> None:
    """Half a name or id would be another call, and a part with nothing in it yet would be one more."""
    path = []
    while isinstance(value, dict | list) and value:
        path.append((value, key := next(reversed(value)) if isinstance(value, dict) else -1))
        value = value[key]
    if path and path[-1][1] in _IDENTIFIERS and isinstance(value, str) and text.endswith(f'"{value}'):
        del path[-1][0][path[-1][1]]
        path.pop()
    for holder, key in reversed(path):
        inner = holder[key]
        if inner == [] or (isinstance(inner, dict) and inner.keys() <= {"type", "role", "id"}):
            del holder[key]
        elif isinstance(inner, dict | list):
            break


def read_encoded(value: Json, step: Step, key: str) -> Json:
    """The value of an attribute that is JSON whatever it holds. Text inside it is not parsed again."""
    if not isinstance(value, str):
        return value
    try:
        return "" if (inner := load(value)) is None else inner
    except ValueError:
        if value[:1] in ('"', "{", "[") and not is_placeholder(value):
            step.note(Loss.CUT_JSON, key)
        return value
