"""Names for events that outlast their numbers.

An open run is numbered anew whenever an earlier span arrives. So a link names what the event says, and then the span
that showed it, which tells equal events apart.
"""

import re
from zlib import crc32

import msgspec

from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import Event

_ANCHOR = re.compile(r"(at-[0-9a-f]{8})-[0-9a-f]{8}(?:-\d+)?")
_encode = msgspec.json.Encoder().encode


def anchors_of(events: list[Event]) -> dict[int, str]:
    """By sequence. No two are equal."""
    anchors: dict[int, str] = {}
    uses: dict[str, int] = {}
    # Equal events of one span are counted from the end, since an earlier span takes the first of them over.
    for event in reversed(events):
        span_id = event["data"]["attributes"].get(otel.SPAN_ID)
        anchor = f"at-{crc32(_encode(_essence(event))):08x}-{crc32(_encode(span_id)):08x}"
        uses[anchor] = count = uses.get(anchor, 0) + 1
        anchors[event["sequence"]] = anchor if count == 1 else f"{anchor}-{count}"
    return anchors


def _essence(event: Event) -> object:
    """What stays of it when more is learned: a call's arguments and a result's value may come later."""
    data = event["data"]
    attributes = data["attributes"]
    if "call_id" in data:
        # The bridge numbers an id that the agent used again.
        return event["type"], data["call_id"].partition("#")[0]
    if event["type"] == "lifecycle":
        return data["name"], attributes.get(otel.SUBJECT)
    return [value for key, value in data.items() if key != "attributes"]


def sequence_at(anchor: str, anchors: dict[int, str]) -> int | None:
    """The event that a link meant, also if another span now shows it. None where that would be a guess."""
    if not (parts := _ANCHOR.fullmatch(anchor)):
        return None
    alike = [sequence for sequence, other in anchors.items() if other.startswith(parts[1])]
    exact = [sequence for sequence in alike if anchors[sequence] == anchor]
    return found[0] if len(found := exact or alike) == 1 else None
