"""Names for events that outlast their numbers.

An open run is numbered anew whenever an earlier span arrives. So an anchor has two other parts: what the event says,
and its call id or else its span. Either may change as more arrives, and the other then still finds the event.
"""

import re
from collections import Counter
from zlib import crc32

import msgspec

from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import Event

_ANCHOR = re.compile(r"(at-[0-9a-f]{8})(-[cs][0-9a-f]{8})(?:-\d+)?")
_SAYING_KEYS = ("role", "text", "delta", "arguments", "result", "command", "path", "message")
_encode = msgspec.json.Encoder().encode


def anchors_of(events: list[Event]) -> dict[int, str]:
    """By sequence. No two are equal."""
    id_uses = Counter(_sent_id(event) for event in events if event["type"] == "tool.call")
    anchors: dict[int, str] = {}
    uses: dict[str, int] = {}
    # Equal events of one span are counted from the end, since an earlier span takes the first of them over.
    for event in reversed(events):
        data, call_id = event["data"], _sent_id(event)
        attributes = data["attributes"]
        said = (data.get("name"), call_id, attributes.get(otel.SUBJECT), *map(data.get, _SAYING_KEYS))
        if call_id and id_uses[call_id] == 1:
            anchor = f"at-{_digest(said)}-c{_digest((event['type'], call_id))}"
        else:
            anchor = f"at-{_digest(said)}-s{_digest(attributes.get(otel.SPAN_ID))}"
        uses[anchor] = count = uses.get(anchor, 0) + 1
        anchors[event["sequence"]] = anchor if count == 1 else f"{anchor}-{count}"
    return anchors


def _sent_id(event: Event) -> str:
    """The bridge numbers an id that the agent used again."""
    return str(event["data"].get("call_id", "").partition("#")[0])


def _digest(value: object) -> str:
    return f"{crc32(_encode(value)):08x}"


def sequence_at(anchor: str, anchors: dict[int, str]) -> int | None:
    """The event that a link meant. None where that would be a guess."""
    if not (parts := _ANCHOR.fullmatch(anchor)):
        return None
    said, origin = parts.groups()
    found = (
        [sequence for sequence, other in anchors.items() if other == anchor]
        or [sequence for sequence, other in anchors.items() if other.endswith(origin) and origin.startswith("-c")]
        or [sequence for sequence, other in anchors.items() if other.startswith(said)]
    )
    return found[0] if len(found) == 1 else None
