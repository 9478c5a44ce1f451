"""The few events of a run that a reader should not have to scroll for. They are facts, and no verdict."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from otel_bridge.display.event_parts import bodies_of, role_of
from otel_bridge.display.figures import counted
from otel_bridge.display.visible_text import as_text, has_hidden
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import Event

_SENT, _ERROR, _DENIED = "event that sent a secret", "error", "denied call"
_GUARDRAIL, _CHANGE, _VERSIONS = "guardrail triggered", "change of tools", "event with two versions"
_UNTOLD, _HIDDEN = "call that the telemetry leaves out", "event with invisible characters"
# In the order in which they are shown.
_PLURALS = {
    _SENT: "events that sent a secret",
    _ERROR: "errors",
    _HIDDEN: "events with invisible characters",
    _DENIED: "denied calls",
    _GUARDRAIL: "guardrails triggered",
    _CHANGE: "changes of tools",
    _UNTOLD: "calls that the telemetry leaves out",
    _VERSIONS: "events with two versions",
}
_VERSION_KEYS = frozenset(
    (
        otel.EXECUTED_NAME,
        otel.EXECUTED_ARGUMENTS,
        otel.TOOL_RETURNED,
        otel.SHOWN_TO_MODEL,
        otel.OTHER_VERSIONS,
        otel.EDITED,
    )
)
_MARKING_KEYS = _VERSION_KEYS | {otel.NOT_IN_TELEMETRY}
_CONTROL_IN_JSON = re.compile(rb"\\[ubfr]")


class Highlight(NamedTuple):
    # Such as "2 denied calls".
    words: str
    tone: str
    sequences: list[int]


def highlights_of(events: list[Event], sending: set[int]) -> list[Highlight]:
    """`sending` are the events that sent a secret."""
    found: dict[str, list[int]] = {noun: [] for noun in _PLURALS}
    found[_SENT] = sorted(sending)
    if _may_hide(events):
        found[_HIDDEN] = [event["sequence"] for event in events if _hides_characters(event)]
    for event in filter(_may_matter, events):
        for noun in _nouns_of(event):
            found[noun].append(event["sequence"])
    tones = {_SENT: "sent", _ERROR: "errors"}
    return [
        Highlight(counted(len(sequences), noun, _PLURALS[noun]), tones.get(noun, "warn"), sequences)
        for noun, sequences in found.items()
        if sequences
    ]


def _may_matter(event: Event) -> bool:
    """A quick test, which passes every event that has a noun."""
    data = event["data"]
    is_plain = event["type"] in ("message", "tool.call", "tool.result") and not (
        "status" in data or data.get("is_error")
    )
    return not (is_plain and _MARKING_KEYS.isdisjoint(data["attributes"]))


def _nouns_of(event: Event) -> Iterator[str]:
    data, role = event["data"], role_of(event)
    status = data.get("status")
    if status == "denied" and event["type"] == "tool.result":
        yield _DENIED
    elif role == "error":
        yield _ERROR
    elif (role, status) == ("guardrail", "triggered"):
        yield _GUARDRAIL
    elif (role, status) == ("tools", "changed"):
        yield _CHANGE
    if otel.NOT_IN_TELEMETRY in data["attributes"]:
        yield _UNTOLD
    if role == "version" or not _VERSION_KEYS.isdisjoint(data["attributes"]):
        yield _VERSIONS


def _may_hide(value: object) -> bool:
    """Most runs and events are plain ASCII, which this tells at once."""
    encoded = msgspec.json.encode(value)
    return not encoded.isascii() or bool(_CONTROL_IN_JSON.search(encoded))


def _hides_characters(event: Event) -> bool:
    return _may_hide(event["data"]) and any(has_hidden(as_text(value)) for _, value in bodies_of(event))
