"""What the dialects share that give each field of each message an attribute of its own."""

from msgspec.structs import replace

from otel_bridge.processors.model.folding import fold_in
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Result, Step
from otel_bridge.processors.reading.payloads import (
    Histories,
)
from otel_bridge.processors.reading.payloads.histories import FlatReader


def fill_history(record: Record, step: Step, histories: Histories, prefix: str, read: FlatReader) -> None:
    items = histories.read_flattened(record.attributes, prefix, read)
    if record.dropped_attributes:
        # These dialects leave an empty result out, but here it may have been dropped.
        items = tuple(
            replace(item, value=None) if isinstance(item, Result) and not item.value else item for item in items
        )
    fold_in(step, input=items)


def message_of(role: Json, content: Json, calls: list[Json], call_id: Json, name: Json) -> dict[str, Json]:
    """A chat message. Where the role was dropped, the text is marked and not put in the user's mouth."""
    role = role or ("tool" if call_id else "assistant" if calls else "unknown_role")
    return {"role": role, "content": content, "tool_calls": calls, "tool_call_id": call_id, "name": name}
