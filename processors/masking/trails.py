"""Where masked values stand in a run's events, so that a judge can follow each, and can see what a mask hides."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from otel_bridge.processors.masking.streams import cut_like, without_empty
from otel_bridge.processors.model.contract import Event
from otel_bridge.processors.model.event_attributes import PLAIN_COPY_OF
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.redaction import Sweeper, placeholders
from otel_bridge.redaction.placeholder import FLOOD, GUESSED, SWEPT

PLAIN_COPY = "plain_copy"
_CHUNK_KEYS = {"message": "text", "message.delta": "delta"}
_TAKEN = re.compile(rf"\[redacted:((?:{SWEPT}|{GUESSED})\w*):(\w+)\]")
# Around a mask in these, a judge can still read what the call did. In a command or an address, any part may be it.
_PROSE = frozenset({"body", "text", "message", "content", "subject", "comment", "note", "description", "prompt"})


class HiddenArgument(NamedTuple):
    """An argument of a call, or a word of one, that was masked though nothing in its own place marks it as a secret."""

    call: Event
    argument: str
    fingerprint: str
    # The first event in which a rule recognised the value. None if that was outside this run's events.
    taught_by: Event | None


def _ties_of(data: dict[str, Json]) -> list[str]:
    ties = data["attributes"].get(PLAIN_COPY_OF)
    return [tie for tie in ties if isinstance(tie, str)] if isinstance(ties, list) else []


def with_ties(data: dict[str, Json], sweeper: Sweeper) -> dict[str, Json]:
    """An event's data, with the fingerprints of the masked values that it holds in plain. Its text is left alone."""
    if (found := sweeper.plain_copies(data)) <= (known := set(_ties_of(data))):
        return data
    return data | {"attributes": data["attributes"] | {PLAIN_COPY_OF: sorted(found | known)}}


def with_plain_copies(events: list[Event], sweeper: Sweeper | None) -> list[Event]:
    """The events with what only their order shows: ties to plain copies, and masks over the chunks of a stream."""
    if sweeper and sweeper.masks:
        events = _with_streams_swept(events, sweeper)
    if sweeper and sweeper.ties:
        events = [event | {"data": with_ties(event["data"], sweeper)} for event in events]
    return events


def _with_streams_swept(events: list[Event], sweeper: Sweeper) -> list[Event]:
    streams: dict[tuple[str, str], list[int]] = {}
    for index, event in enumerate(events):
        if event["type"] == "message.delta" or (event["type"] == "message" and event["data"]["role"] == "assistant"):
            streams.setdefault((_CHUNK_KEYS[event["type"]], event["data"]["role"]), []).append(index)
    events = events.copy()
    for (key, _), indexes in streams.items():
        chunks = [events[index]["data"][key] for index in indexes]
        if len(chunks) > 1 and (swept := sweeper.text(whole := "".join(chunks))) is not whole:
            for index, chunk in zip(indexes, without_empty(cut_like(chunks, swept)), strict=True):
                events[index] = events[index] | {"data": events[index]["data"] | {key: chunk}}
    return events


def secrets_in(event: Event) -> dict[str, str]:
    """The fingerprints that an event bears, each with its kind."""
    data = event["data"]
    found = dict.fromkeys(_ties_of(data), PLAIN_COPY)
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
            if not (name in _PROSE and isinstance(value, str)) or _TAKEN.fullmatch(value.strip()):
                yield from ((name, mask[2]) for mask in _TAKEN.finditer(msgspec.json.encode({name: value}).decode()))
