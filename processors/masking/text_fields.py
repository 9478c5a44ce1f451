"""Which fields of steps and items hold text from outside. They are found by their types, so a new one is included."""

from typing import get_args

from msgspec import Struct
from msgspec.structs import fields

from otel_bridge.processors.model.steps import Call, Detail, Item, ManualEvent, Result, Step, Text

# These are in a checked form, or are chosen by the bridge.
NOT_FROM_OUTSIDE = frozenset(
    {"trace_id", "span_id", "parent_id", "run_id", "case_id", "export_run_id", "export_case_id", "dialect", "type"}
    | {"session_run", "parent_session_run"}
)
# The field in which each item has its content. Its other texts are names.
CONTENT: dict[type, str] = {Text: "text", Call: "arguments", Result: "value", ManualEvent: "data", Detail: "value"}


def _fields_of_type(struct: type[Struct], *types: object) -> tuple[str, ...]:
    return tuple(field.name for field in fields(struct) if field.type in types and field.name not in NOT_FROM_OUTSIDE)


NAMES = {
    item: tuple(name for name in _fields_of_type(item, str, str | None) if name != CONTENT[item])
    for item in get_args(Item)
}
STEP_TEXTS = _fields_of_type(Step, str, str | None)
STEP_ITEMS = _fields_of_type(Step, tuple[Item, ...])


def holds_json(item: Item) -> bool:
    """Whether its content is JSON text, and not plain text."""
    return item.structured if isinstance(item, Result) else not isinstance(item, Text)
