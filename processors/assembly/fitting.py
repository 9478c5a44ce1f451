"""Fits a run's events into the contract's limits, and says what that cost.

Texts are cut longest first and keep their head and tail. Past the limit on events, calls are the last to go.
"""

from typing import NamedTuple

import msgspec

from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import (
    CONTRACT_LIMITS,
    CUT_MARK,
    MAX_NAME_CHARS,
    MAX_TEXT_CHARS,
    Event,
    Limits,
    shorten,
)
from otel_bridge.processors.model.event_types import EVENT_TYPES
from otel_bridge.processors.model.jsontext import Json

_KEYS = {name: key for keys in EVENT_TYPES.values() for name, key in keys.items()}
_TEXTS = frozenset(name for name, key in _KEYS.items() if key.max_length == MAX_TEXT_CHARS)
_VALUES = frozenset(name for name, key in _KEYS.items() if key.type in (dict, list, object))
# Left for the document's own keys, and for the event that reports the cuts.
_RESERVE_BYTES, _LEAST_RESERVE_BYTES = 4096, 1024
_OWN_KEYS_BYTES = 640
_SHORTEST_CUT = 64
_MEMBERS_AT_FULL_LENGTH = 8
_KEPT_WHEN_CROWDED = (
    *(otel.DEGRADED, otel.REQUESTED_ONLY, otel.FROM_HISTORY, otel.ALTERNATIVE),
    *(otel.AGENT_NAME, otel.EXECUTED_NAME, otel.EXECUTED_ARGUMENTS),
    *(otel.OTHER_VERSIONS, otel.CONTENT, otel.SUBJECT, otel.SIDE_CALL, otel.NOT_IN_TELEMETRY),
)
# The lowest are the last to go.
_NEEDS = {
    **dict.fromkeys(("tool.call", "command.result", "file.change"), 1),
    **dict.fromkeys(("message", "run.error", "tool.result"), 2),
    "lifecycle": 3,
    "message.delta": 4,
}
_encode = msgspec.json.encode


class Fitted(NamedTuple):
    events: list[Event]
    cut: int = 0
    dropped: int = 0


def fit(events: list[Event], size: int, limits: Limits = CONTRACT_LIMITS) -> Fitted:
    """`size` is that of their JSON. Leaves `events` as they are.

    One that is cut has `otel.full_event`: its place among the uncut events.
    """
    whole = events
    if limits.max_string_length or limits.max_collection_items or limits.max_depth:
        events = [_pruned_event(event, limits) for event in events]
        size = len(_encode(events))
    is_small = len(events) <= limits.max_events and size <= limits.max_bytes - _OWN_KEYS_BYTES
    if is_small and (size <= MAX_TEXT_CHARS or not any(map(_has_long_text, events))) and events == whole:
        return Fitted(events)
    room = limits.max_bytes - min(_RESERVE_BYTES, max(_LEAST_RESERVE_BYTES, limits.max_bytes // 4))
    # One place is left for the event that reports the cuts.
    kept = events if len(events) < limits.max_events else _most_needed(events, limits.max_events - 1)
    while (fitted := _cut_to_fit(kept, room) if kept else []) is None:
        kept = _most_needed(kept, len(kept) * 9 // 10)
    cut = sum(otel.FULL_EVENT in event["data"]["attributes"] for event in fitted)
    return Fitted(fitted, cut, len(events) - len(kept))


def _pruned_event(event: Event, limits: Limits) -> Event:
    data = event["data"]
    changed = {key: _pruned(data[key], limits, 1) for key in (_TEXTS | _VALUES).intersection(data) - {"attributes"}}
    if all(value == data[key] for key, value in changed.items()):
        return event
    attributes = {otel.FULL_EVENT: event["sequence"], **data["attributes"]}
    return {**event, "data": {**data, **changed, "attributes": attributes}}


def _pruned(value: Json, limits: Limits, depth: int) -> Json:
    if isinstance(value, str):
        return shorten(value, limits.max_string_length or len(value))
    if not isinstance(value, dict | list) or not value:
        return value
    # Arguments stay an object, and changes a list.
    if limits.max_depth and depth >= max(limits.max_depth, 2):
        return CUT_MARK
    left_out = max(0, len(value) - (count := limits.max_collection_items or len(value)))
    if isinstance(value, list):
        rest = [f"{CUT_MARK} {left_out} more item(s)"] if left_out else []
        return [_pruned(item, limits, depth + 1) for item in value[:count]] + rest
    members = {key: _pruned(item, limits, depth + 1) for key, item in list(value.items())[:count]}
    return members | {CUT_MARK: f"{left_out} more member(s)"} if left_out else members


def _has_long_text(event: Event) -> bool:
    return any(len(event["data"][key]) > MAX_TEXT_CHARS for key in _TEXTS.intersection(event["data"]))


def _most_needed(events: list[Event], count: int) -> list[Event]:
    """Within one rank the commonest tool or role goes first, so a flood hides no other; and of it, the middle."""
    alike: dict[tuple[int, str, Json], list[int]] = {}
    for place, event in enumerate(events):
        kind, data = event["type"], event["data"]
        alike.setdefault((_need_of(event), kind, data.get("name") or data.get("role")), []).append(place)
    ranked = sorted(
        (need, min(nth, len(places) - 1 - nth), place)
        for (need, _, _), places in alike.items()
        for nth, place in enumerate(places)
    )
    return [events[place] for place in sorted(place for _, _, place in ranked[:count])]


def _need_of(event: Event) -> int:
    kind, attributes = event["type"], event["data"]["attributes"]
    if kind == "lifecycle":
        if attributes.get(otel.FINDING):
            return 0
        is_telling = otel.CONTENT in attributes and event["data"].get("status") != "notice"
        return _NEEDS["message"] if is_telling else _NEEDS[kind]
    # A model can make up any number of calls, and they must not evict one that ran.
    return _NEEDS["message"] if attributes.get(otel.REQUESTED_ONLY) else _NEEDS[kind]


def _cut_to_fit(events: list[Event], room: int) -> list[Event] | None:
    """The events under the highest cap on a text's length that fits, to within a few percent."""
    for crowded in (False, True):
        low, high = _SHORTEST_CUT, room
        if len(_encode(best := [_capped(event, high, crowded) for event in events])) <= room:
            return best
        if len(_encode(best := [_capped(event, low, crowded) for event in events])) > room:
            continue
        while high > low * 1.05:
            middle = round((low * high) ** 0.5)
            trial = [_capped(event, middle, crowded) for event in events]
            if len(_encode(trial)) <= room:
                low, best = middle, trial
            else:
                high = middle
        return best
    return None


def _capped(event: Event, cap: int, crowded: bool) -> Event:
    data = event["data"]
    changed = {key: shorten(data[key], min(cap, MAX_TEXT_CHARS)) for key in _TEXTS.intersection(data)}
    for key in _VALUES.intersection(data):
        # What a call did matters more than any text, so arguments get more room.
        changed[key] = _capped_value(data[key], cap * 4 if key == "arguments" else cap)
    whole = data["attributes"]
    if crowded:
        whole = {key: whole[key] for key in _KEPT_WHEN_CROWDED if whole.get(key)}
    attributes = _capped_value(whole, max(cap, MAX_NAME_CHARS))
    if attributes is not whole or any(value is not data[key] for key, value in changed.items()):
        attributes = {**attributes, otel.FULL_EVENT: data["attributes"].get(otel.FULL_EVENT, event["sequence"])}
    return {**event, "data": {**data, **changed, "attributes": attributes}}


def _capped_value(value: Json, cap: int) -> Json:
    """The same object where it fits. An object loses its longest members first, so padding hides no short one."""
    if isinstance(value, str):
        return shorten(value, cap)
    if not isinstance(value, dict | list) or len(text := _encode(value)) <= cap:
        return value
    if isinstance(value, list):
        return value if len(flat := text.decode()) <= cap else [shorten(flat, cap)]
    inner = {key: _capped_value(item, cap) for key, item in value.items()}
    sizes = {key: len(_encode({key: item})) for key, item in inner.items()}
    room = cap * _MEMBERS_AT_FULL_LENGTH
    for key in sorted(sizes, key=sizes.__getitem__):
        if (room := room - sizes[key]) < 0:
            del inner[key]
    if len(inner) < len(value):
        return inner | {CUT_MARK: f"{len(value) - len(inner)} more member(s)"}
    return value if all(inner[key] is value[key] for key in value) else inner
