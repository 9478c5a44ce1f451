"""The remainder of a step, which is stored in pieces."""

from collections.abc import Iterable

from otel_bridge.processors.model.jsontext import Json, load
from otel_bridge.processors.model.steps import Detail, Kind, Step, Topic

Entry = tuple[str, Json]


def is_stranger(step: Step) -> bool:
    """No dialect could say what the record is."""
    return step.kind in (Kind.OTHER, Kind.NOTICE) and not step.operation


def unread_pieces(step: Step) -> list[Detail]:
    if not step.details:
        return []
    return [item for item in step.details if isinstance(item, Detail) and item.topic is Topic.UNREAD]


def entries_of(pieces: Iterable[Detail]) -> list[Entry]:
    return [(piece.name, load(piece.value)) for piece in pieces]


def rejoined(entries: Iterable[Entry]) -> dict[str, Json]:
    """The value of each key, put together again. The entries' values may be changed."""
    values: dict[str, Json] = {}
    for key, value in entries:
        values[key] = _joined(values[key], value) if key in values else value
    return values


def _joined(first: Json, second: Json) -> Json:
    if isinstance(first, list):
        first += second if isinstance(second, list) else [second]
        return first
    if isinstance(first, dict) and isinstance(second, dict):
        for key, value in second.items():
            first[key] = _joined(first[key], value) if key in first else value
        return first
    return [first, second]
