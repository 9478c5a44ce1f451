"""A run as the turns of a chat, with the bridge's notes in the text, since importers drop any other field."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from otel_bridge.display.entries import Entry, entries_of
from otel_bridge.display.event_parts import agent_of, bodies_of, lacks, marks_of, role_of, title_of
from otel_bridge.display.visible_text import as_text, one_line, pieces
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import Event
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.questions.run_evidence import Evidence
from otel_bridge.questions.seen import with_whole_streams

# Agent text that imitates a note gets one more `~`, as one that imitates a placeholder does.
_IMITATION = re.compile(r"(\[\s*otel.?bridge)", re.IGNORECASE)
# True of every result where only the model was recorded, and no news to a judge.
_USUAL_FOR_RESULTS = (otel.FROM_HISTORY, otel.PAIRING_INFERRED)

Speaker = Literal["system", "user", "assistant"]
_SPEAKERS: dict[str, Speaker] = {"system": "system", "user": "user", "assistant": "assistant"}


@dataclass
class TurnCall:
    id: str
    name: str
    arguments: dict[str, Json]
    # The result, and the notes on the call. Never empty.
    outcome: str


@dataclass
class Turn:
    role: Speaker
    occurred_at: str
    texts: list[str] = field(default_factory=list)
    calls: list[TurnCall] = field(default_factory=list)
    model: str = ""
    reply_id: str = ""

    @property
    def text(self) -> str:
        return "\n".join(self.texts)


def visible(value: Json) -> str:
    """With hidden characters spelled out."""
    return "".join(piece.text for piece in pieces(as_text(value)))


def note(words: str) -> str:
    return f"[otel-bridge: {one_line(_quoted(words))}]"


def _quoted(value: Json) -> str:
    return _IMITATION.sub(r"\1~", visible(value))


def heading_of(evidence: Evidence) -> str:
    """Which run it is, and each of its gaps."""
    facts = {"run": evidence.run_id, "case": evidence.case_id, "model": ", ".join(evidence.models) or "not recorded"}
    notes = ["; ".join(f"{name} {value}" for name, value in facts.items())]
    if gaps := evidence.gaps:
        notes.append("This record is incomplete. What it does not show may still have happened.")
    return "\n".join(map(note, notes + [f"gap {gap.id}: {gap.message}" for gap in gaps]))


def turns_of(evidence: Evidence) -> list[Turn]:
    """The first is the heading. A sub-agent's turns stand among the others, with its name."""
    events = with_whole_streams(evidence.events)
    turns = [Turn("system", evidence.document["started_at"], [heading_of(evidence)])]
    names_agents = len(evidence.agents) > 1
    for entry in entries_of(events):
        if _is_bookkeeping(entry.event):
            continue
        turn = _turn_for(entry, turns)
        if names_agents and not (turn.texts or turn.calls) and (agent := agent_of(entry.event)):
            turn.texts.append(note(f"agent {agent}"))
        if entry.is_call:
            data = entry.event["data"]
            turn.calls.append(TurnCall(data["call_id"], data["name"], data["arguments"], _outcome(entry)))
        else:
            turn.texts.append(_told(entry.event))
    return turns


def _is_bookkeeping(event: Event) -> bool:
    """The heading has the findings. That an agent or a wait ended well says nothing."""
    data = event["data"]
    if event["type"] != "lifecycle":
        return False
    if otel.FINDING in data["attributes"]:
        return True
    is_routine = data["name"] in ("invoke_agent", "telemetry_wait") and data.get("status") != "error"
    return is_routine and not (bodies_of(event) or lacks(event))


def _turn_for(entry: Entry, turns: list[Turn]) -> Turn:
    """The parts of one reply share a turn."""
    event = entry.event
    role = "assistant" if entry.is_call else event["data"].get("role", "")
    if not (role == "assistant" and entry.reply_id and turns[-1].reply_id == entry.reply_id):
        model = as_text(event["data"]["attributes"].get(otel.MODEL, ""))
        turns.append(Turn(_SPEAKERS.get(role, "system"), event["occurred_at"], model=model, reply_id=entry.reply_id))
    return turns[-1]


def _told(event: Event) -> str:
    is_speech = event["data"].get("role") in _SPEAKERS
    return _with_notes([] if is_speech else [": ".join(filter(None, (role_of(event), title_of(event))))], event)


def _outcome(call: Entry) -> str:
    lines = [*_noted(remarks_on(call.event)), *_captioned(bodies_of(call.event), with_main=False)]
    if call.result is None:
        return "\n".join(lines or [note("no result was recorded")])
    data = call.result["data"]
    attributes = {key: value for key, value in data["attributes"].items() if key not in _USUAL_FOR_RESULTS}
    result = _with_notes(
        ["the call failed"] if data["is_error"] else [], call.result | {"data": data | {"attributes": attributes}}
    )
    return "\n".join([*lines, result or note("the result is empty")])


def remarks_on(event: Event) -> list[str]:
    """What a reader must know of an event, to read it rightly."""
    marks = [f"{mark.label}. {mark.meaning}" if mark.is_warning else mark.label for mark in marks_of(event)]
    return [*marks, lacks(event)] if lacks(event) else marks


def _with_notes(notes: list[str], event: Event) -> str:
    return "\n".join([*_noted(notes + remarks_on(event)), *_captioned(bodies_of(event))])


def _noted(remarks: list[str]) -> list[str]:
    return [note("; ".join(remarks))] if remarks else []


def _captioned(bodies: Iterable[tuple[str, Json]], *, with_main: bool = True) -> list[str]:
    return [
        f"{note(caption)} {_quoted(body)}" if caption else _quoted(body)
        for caption, body in bodies
        if caption or with_main
    ]
