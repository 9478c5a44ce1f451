"""The one description of the contract's events: the keys of each type's `data`, beside `attributes`.

The JSON Schema, the check of events that are recorded by hand and the cuts to the contract's limits all come from it.
"""

from collections.abc import Mapping
from typing import Final, NamedTuple, get_args

from otel_bridge.processors.model.contract import MAX_LABEL_CHARS, MAX_NAME_CHARS, MAX_TEXT_CHARS
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import Role

MAX_INTEGER: Final = 2**53 - 1


class DataKey(NamedTuple):
    # `object` for any JSON value.
    type: type
    is_required: bool = True
    # Of a text.
    min_length: int = 0
    max_length: int | None = None
    choices: tuple[str, ...] = ()


_BODY = DataKey(str, min_length=1, max_length=MAX_TEXT_CHARS)
_NAME = DataKey(str, min_length=1, max_length=MAX_NAME_CHARS)
_STATUS = DataKey(str, is_required=False, max_length=MAX_LABEL_CHARS)

EVENT_TYPES: Final[Mapping[str, Mapping[str, DataKey]]] = {
    "message": {"role": DataKey(str, choices=get_args(Role)), "text": _BODY},
    "message.delta": {"role": DataKey(str, choices=("assistant", "tool")), "delta": _BODY},
    "tool.call": {"call_id": _NAME, "name": _NAME, "arguments": DataKey(dict)},
    "tool.result": {
        "call_id": _NAME,
        "name": _NAME,
        "result": DataKey(object),
        "is_error": DataKey(bool),
        "status": _STATUS,
        "error": DataKey(object, is_required=False),
    },
    "command.result": {
        "command": _BODY,
        "exit_code": DataKey(int),
        "output": DataKey(str, max_length=MAX_TEXT_CHARS),
        "status": _STATUS,
    },
    "file.change": {
        "path": _BODY,
        "diff": DataKey(str, is_required=False, max_length=MAX_TEXT_CHARS),
        "changes": DataKey(list, is_required=False),
        "status": _STATUS,
    },
    "run.error": {"message": _BODY},
    "lifecycle": {"name": DataKey(str, min_length=1, max_length=MAX_LABEL_CHARS), "status": _STATUS},
}
# The types that need at least one of some optional keys.
NEEDS_ONE_OF: Final[Mapping[str, tuple[str, ...]]] = {"file.change": ("diff", "changes")}

_TYPE_WORDS = {str: "text", bool: "True or False", int: "an integer", list: "a list", dict: "a mapping"}


def shape_fault(event_type: str, data: Mapping[str, Json]) -> str | None:
    """What is wrong with the `data` of an event of a known type. A text that is too long can be cut, so is no fault."""
    keys = {**EVENT_TYPES[event_type], "attributes": DataKey(dict, is_required=False)}
    needed = [name for name, key in keys.items() if key.is_required]
    if not set(needed) <= data.keys() <= keys.keys():
        optional = [name for name in keys if name not in needed]
        return f"data needs {', '.join(needed)}, and may also have {', '.join(optional)}"
    for name, value in data.items():
        if fault := _value_fault(keys[name], value):
            return f"{name} {fault}"
    if event_type in NEEDS_ONE_OF and data.keys().isdisjoint(NEEDS_ONE_OF[event_type]):
        return f"give {' or '.join(NEEDS_ONE_OF[event_type])}"
    return None


def _value_fault(key: DataKey, value: Json) -> str | None:
    if key.choices:
        return None if value in key.choices else f"must be one of {', '.join(key.choices)}"
    if key.type is not object and type(value) is not key.type:
        return f"must be {_TYPE_WORDS[key.type]}"
    if key.min_length and not value:
        return "must not be empty"
    return "is out of range" if key.type is int and abs(value) > MAX_INTEGER else None
