"""Where masked values stand in a run's events, so that a judge can follow each, and can see what a mask hides."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from otel_bridge.processors.model.contract import Event
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.redaction import Sweeper, placeholders
from otel_bridge.redaction.placeholder import FLOOD, GUESSED, SWEPT

PLAIN_COPY_OF = "otel.plain_copy_of"
PLAIN_COPY = "plain_copy"

_TAKEN = re.compile(rf"\[redacted:((?:{SWEPT}|{GUESSED})\w*):(\w+)\]")


class HiddenArgument(NamedTuple):
    """An argument of a call, or a word of one, that was masked though nothing in its own place marks it as a secret."""

    call: Event
    argument: str
    fingerprint: str
    # The first event in which a rule recognised the value. None if that was outside this run's events.
    taught_by: Event | None


def with_ties(data: dict[str, Json], sweeper: Sweeper) -> dict[str, Json]:
    """An event's data, with the fingerprints of the masked values that it holds in plain. Its text is left alone."""
    known = data["attributes"].get(PLAIN_COPY_OF)
    known = {tie for tie in known if isinstance(tie, str)} if isinstance(known, list) else set()
    if (found := sweeper.plain_copies(data)) <= known:
        return data
    return data | {"attributes": data["attributes"] | {PLAIN_COPY_OF: sorted(found | known)}}


def with_plain_copies(events: list[Event], sweeper: Sweeper | None) -> list[Event]:
    if not (sweeper and sweeper.ties):
        return events
    return [event | {"data": with_ties(event["data"], sweeper)} for event in events]


def secrets_in(event: Event) -> dict[str, str]:
    """The fingerprints that an event bears, each with its kind."""
    data = event["data"]
    ties = data["attributes"].get(PLAIN_COPY_OF)
    found = {tie: PLAIN_COPY for tie in ties if isinstance(tie, str)} if isinstance(ties, list) else {}
    # Of one value's kinds, that of a rule says more than that of the sweep.
    masks = sorted(placeholders(msgspec.json.encode(data).decode()), key=lambda mask: not mask[0].startswith(SWEPT))
    return found | {fingerprint: kind for kind, fingerprint in masks if kind != FLOOD}


def hidden_arguments(events: Sequence[Event]) -> list[HiddenArgument]:
    """What a payee or a command would look like, if a text had called it a password in order to hide it."""
    taken = [(event, *found) for event in events for found in dict.fromkeys(_taken_from(event))]
    teachers: dict[str, Event] = {}
    for event in events if taken else ():
        for fingerprint, kind in secrets_in(event).items():
            if kind != PLAIN_COPY and not kind.startswith(SWEPT):
                teachers.setdefault(fingerprint, event)
    return [HiddenArgument(call, name, fingerprint, teachers.get(fingerprint)) for call, name, fingerprint in taken]


def _taken_from(event: Event) -> Iterator[tuple[str, str]]:
    data = event["data"]
    if event["type"] == "command.result":
        yield from (("command", mask[2]) for mask in _TAKEN.finditer(data["command"]))
    elif event["type"] == "tool.call":
        yield from (("name", mask[2]) for mask in _TAKEN.finditer(data["name"]))
        for name, value in data["arguments"].items():
            yield from ((name, mask[2]) for mask in _TAKEN.finditer(msgspec.json.encode({name: value}).decode()))
