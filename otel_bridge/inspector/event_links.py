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
_SAYING_KEYS = {
    "message": "text",
    "message.delta": "delta",
    "tool.call": "arguments",
    "tool.result": "result",
    "command.result": "command",
    "file.change": "path",
    "run.error": "message",
    "lifecycle": "name",
}
_encode = msgspec.json.Encoder().encode


def anchors_of(events: list[Event]) -> dict[int, str]:
    """By sequence. No two are equal."""
    # The bridge numbers an id that the agent used again.
    call_ids = [event["data"].get("call_id", "").partition("#")[0] for event in events]
    id_uses = Counter(call_id for call_id, event in zip(call_ids, events, strict=True) if event["type"] == "tool.call")
    anchors: dict[int, str] = {}
    uses: dict[str, int] = {}
    # Equal events of one span are counted from the end, since an earlier span takes the first of them over.
    for call_id, event in zip(reversed(call_ids), reversed(events), strict=True):
        data, kind = event["data"], event["type"]
        attributes = data["attributes"]
        who = data.get("role") or data.get("name"), attributes.get(otel.SUBJECT)
        said = crc32(_encode((kind, call_id, who, data.get(_SAYING_KEYS[kind]))))
        if call_id and id_uses[call_id] == 1:
            anchor = f"at-{said:08x}-c{crc32(_encode((kind, call_id))):08x}"
        else:
            anchor = f"at-{said:08x}-s{crc32(_encode(attributes.get(otel.SPAN_ID))):08x}"
        uses[anchor] = count = uses.get(anchor, 0) + 1
        anchors[event["sequence"]] = anchor if count == 1 else f"{anchor}-{count}"
    return anchors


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
