"""Checks the `data` of an event recorded by hand. A wrong shape is refused; size never is."""

from collections.abc import Mapping
from typing import get_args

from otel_bridge.processors.model.contract import MAX_LABEL_CHARS, shorten
from otel_bridge.processors.model.jsontext import Json, decoded, dump, load
from otel_bridge.processors.model.python_values import json_value
from otel_bridge.processors.model.steps import ManualEvent, Role

_MAX_EXIT_CODE = 2**53 - 1
# The keys that each type needs, and those that it may have.
_KEYS = {
    "message": (("role", "text"), ()),
    "message.delta": (("role", "delta"), ()),
    "tool.call": (("call_id", "name", "arguments"), ()),
    "tool.result": (("call_id", "name", "result", "is_error"), ("status", "error")),
    "command.result": (("command", "exit_code", "output"), ("status",)),
    "file.change": (("path",), ("diff", "changes", "status")),
    "run.error": (("message",), ()),
    "lifecycle": (("name",), ("status",)),
}
_ROLES = {"message": get_args(Role), "message.delta": ("assistant", "tool")}
_NEVER_EMPTY = ("call_id", "name", "command", "path", "message")
_TYPES = dict.fromkeys((*_NEVER_EMPTY, "text", "delta", "output", "diff", "status"), (str, "text")) | {
    "is_error": (bool, "True or False"),
    "exit_code": (int, "an integer"),
    "changes": (list, "a list"),
    "attributes": (dict, "a mapping"),
}


def manual_event(kind: str, given: Mapping[str, object]) -> ManualEvent | None:
    """None for a message with no text, which the contract has no event for. Raises ValueError."""
    if kind not in _KEYS:
        raise ValueError(f"an event's type must be one of {', '.join(_KEYS)}")
    if not isinstance(given, Mapping):
        raise ValueError(f"{kind}: data must be a mapping")
    data: dict[str, Json] = {"attributes": {}} | json_value(given)
    if fault := _fault(kind, data):
        raise ValueError(f"{kind}: {fault}")
    if kind == "tool.call" and not isinstance(data["arguments"], dict):
        arguments = decoded(data["arguments"])
        data["arguments"] = arguments if isinstance(arguments, dict) else {"_unparsed": data["arguments"]}
    return None if "" in (data.get("text"), data.get("delta")) else ManualEvent(kind, dump(data))


def _fault(kind: str, data: dict[str, Json]) -> str | None:
    needed, optional = _KEYS[kind]
    if not set(needed) <= data.keys() <= {*needed, *optional, "attributes"}:
        return f"data needs {', '.join(needed)}, and may also have {', '.join((*optional, 'attributes'))}"
    if kind in _ROLES and data["role"] not in _ROLES[kind]:
        return f"role must be one of {', '.join(_ROLES[kind])}"
    for key, value in data.items():
        if key in _TYPES and type(value) is not _TYPES[key][0]:
            return f"{key} must be {_TYPES[key][1]}"
        if key in _NEVER_EMPTY and not value:
            return f"{key} must not be empty"
    if abs(data.get("exit_code", 0)) > _MAX_EXIT_CODE:
        return "exit_code is out of range"
    if kind == "file.change" and data.keys().isdisjoint(("diff", "changes")):
        return "give diff or changes"
    return None


def with_short_labels(event: ManualEvent) -> ManualEvent:
    """Cuts the labels that assembly leaves alone. Call it after redaction: half a token matches no rule."""
    if event.type != "lifecycle" and '"status"' not in event.data:
        return event
    data = load(event.data)
    labels = ("name", "status") if event.type == "lifecycle" else ("status",)
    return ManualEvent(
        event.type, dump(data | {key: shorten(data[key], MAX_LABEL_CHARS) for key in labels if key in data})
    )
