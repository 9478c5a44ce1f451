"""Tells what an earlier turn of the session really said and did from what only this run's history claims.

The bridge compares the two when it seals a run, and adds a voucher for each match. A voucher holds a digest and no
content, and covers one event, so a second copy of a real reply is still marked as known only from history.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from otel_bridge.processors.assembly.facts import Fact
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import Event
from otel_bridge.processors.model.jsontext import Json, decoded
from otel_bridge.processors.model.steps import Detail, Step, Topic


def vouchers(events: Sequence[Event], earlier: Iterable[tuple[str, Sequence[Event]]]) -> list[Detail]:
    """`earlier` gives the id and the events of each earlier turn, and is read only as far as need be."""
    digests = _digests((event["type"], event["data"]) for event in events)
    claimed = [digest for event, digest in zip(events, digests, strict=True) if digest and _is_retold(event)]
    found = []
    for run_id, theirs in earlier if claimed else ():
        for digest in _really_given(theirs):
            if digest in claimed:
                claimed.remove(digest)
                found.append(Detail(Topic.EARLIER_TURN, run_id, call_id=digest))
        if not claimed:
            break
    return found


def mark_earlier_turns(facts: Sequence[Fact], steps: Iterable[Step]) -> None:
    """Each fact that has a voucher names its turn, and is no longer marked as known only from history."""
    turns: dict[str, list[str]] = {}
    for step in steps:
        for item in step.details:
            if isinstance(item, Detail) and item.topic is Topic.EARLIER_TURN:
                turns.setdefault(item.call_id, []).append(item.name)
    if not turns:
        return
    for fact, digest in zip(facts, _digests((fact.type, fact.data) for fact in facts), strict=True):
        if turns.get(digest) and fact.attributes.pop(otel.FROM_HISTORY, None):
            fact.attributes[otel.EARLIER_TURN] = turns[digest].pop()


def _is_retold(event: Event) -> bool:
    return otel.FROM_HISTORY in event["data"]["attributes"]


def _really_given(events: Sequence[Event]) -> Iterator[str]:
    """The digests of a run's own replies, calls and results, in each form in which a history may hold them."""
    calls: dict[str, str] = {}
    replies: dict[str, list[str]] = {}
    for event in events:
        kind, data, attributes = event["type"], event["data"], event["data"]["attributes"]
        if kind == "tool.result":
            # Where tools have no spans, a real call's result is known only from history.
            if call := calls.get(data["call_id"]):
                yield _digest(call, attributes.get(otel.SHOWN_TO_MODEL, data["result"]))
        elif _is_retold(event) or otel.EARLIER_TURN in attributes:
            continue
        elif kind == "tool.call":
            calls[data["call_id"]] = _digest(data["name"], data["arguments"])
            yield calls[data["call_id"]]
        elif kind == "message" and data["role"] == "assistant":
            yield _text_digest(data["text"])
            if otel.REPLY_ID in attributes and otel.PART not in attributes:
                replies.setdefault(attributes[otel.REPLY_ID], []).append(data["text"])
    yield from (_text_digest("".join(parts)) for parts in replies.values() if len(parts) > 1)


def _digests(events: Iterable[tuple[str, dict[str, Json]]]) -> Iterator[str]:
    """Given each event's type and data. It is "" for one that is no reply, call or result."""
    calls: dict[str, str] = {}
    for kind, data in events:
        if kind == "tool.call":
            calls[data["call_id"]] = _digest(data["name"], data["arguments"])
            yield calls[data["call_id"]]
        elif kind == "tool.result":
            yield _digest(calls.get(data["call_id"], ""), data["result"])
        else:
            yield _text_digest(data["text"]) if kind == "message" and data["role"] == "assistant" else ""


def _text_digest(text: str) -> str:
    return _digest("", "".join(text.split()))


def _digest(owner: str, value: Json) -> str:
    return hashlib.sha256(msgspec.json.encode([owner, decoded(value)], order="sorted")).hexdigest()[:24]
