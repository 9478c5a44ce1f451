"""Checks the `data` of an event recorded by hand. A wrong shape is refused; size never is."""

from collections.abc import Mapping

from otel_bridge.processors.model.contract import MAX_LABEL_CHARS, shorten
from otel_bridge.processors.model.event_types import EVENT_TYPES, shape_fault
from otel_bridge.processors.model.jsontext import Json, decoded, dump, load
from otel_bridge.processors.model.python_values import json_value
from otel_bridge.processors.model.steps import ManualEvent

_LABELS = {
    event_type: [name for name, key in keys.items() if key.max_length == MAX_LABEL_CHARS]
    for event_type, keys in EVENT_TYPES.items()
}


def checked_data(event_type: str, given: Mapping[str, object]) -> dict[str, Json] | None:
    """A copy in JSON's types. None for a message with no text, for which there is no event. Raises ValueError."""
    if event_type not in EVENT_TYPES:
        raise ValueError(f"an event's type must be one of {', '.join(EVENT_TYPES)}")
    if not isinstance(given, Mapping):
        raise ValueError(f"{event_type}: data must be a mapping")
    data: dict[str, Json] = json_value(given)
    data.setdefault("attributes", {})
    if event_type == "tool.call" and not isinstance(data.get("arguments", {}), dict):
        arguments = decoded(data["arguments"])
        data["arguments"] = arguments if isinstance(arguments, dict) else {"_unparsed": data["arguments"]}
    empty = {key: "empty" for key in ("text", "delta") if data.get(key) == ""}
    if fault := shape_fault(event_type, data | empty):
        raise ValueError(f"{event_type}: {fault}")
    return None if empty else data


def with_short_labels(event: ManualEvent) -> ManualEvent:
    """Cuts the labels that assembly leaves alone. Call it after redaction: half a token matches no rule."""
    if not (labels := [name for name in _LABELS[event.type] if f'"{name}"' in event.data]):
        return event
    data = load(event.data)
    short = {name: shorten(data[name], MAX_LABEL_CHARS) for name in labels if name in data}
    return ManualEvent(event.type, dump(data | short))
