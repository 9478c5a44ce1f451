"""One run as a comparison sees it: what each row is known to say, and what the run's gaps may hide."""

import re
from contextlib import suppress
from enum import IntEnum
from itertools import groupby

import msgspec

from otel_bridge.display.entries import Entry, entries_of
from otel_bridge.display.event_parts import OTHER_ACCOUNT, agent_of, bodies_of, lacks, role_of, title_of
from otel_bridge.display.visible_text import as_text
from otel_bridge.processors.assembly.tool_calls import UNKNOWN_TOOL
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import Event
from otel_bridge.processors.model.jsontext import Json, load_exact
from otel_bridge.processors.model.steps import OPERATIONS, Kind, Loss
from otel_bridge.processors.report.catalogue import CONTENT_OFF
from otel_bridge.redaction.placeholder import KIND

_sorted_json = msgspec.json.Encoder(order="sorted").encode
# One secret has one fingerprint, whichever rule found it.
_SECRETS_KIND = re.compile(rf"(?<=\[redacted:){KIND}:".encode())
# These gaps hide no message and no call. A gap that is not named here may hide anything.
_HARMLESS_GAPS = (Loss.INVALID_TEXT.value, "flood_masked", "witnesses_disagree", "matching_limit", "calls_not_followed")
# These sum up what single events say that they lack.
_TOLD_BY_EVENTS = (CONTENT_OFF, "content_left_out")
_TOOL_NAME = re.compile(r"[\w .:-]+")
_WAIT = ("event", "telemetry_wait")


class Blindness(IntEnum):
    """What may have happened in a run, and be absent from its events."""

    NONE = 0
    # Whatever only a model call's content shows: messages, and calls that have no span of their own.
    MODEL_CONTENT = 1
    ANYTHING = 2


def plain_value(value: Json) -> Json:
    """The value with its keys in order, and with JSON in place of a string that holds it."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return plain_value(load_exact(value))
    if isinstance(value, dict):
        return {key: plain_value(value[key]) for key in sorted(value)}
    return [plain_value(item) for item in value] if isinstance(value, list | tuple) else value


def canonical(value: Json) -> bytes:
    """Equal for values that differ only in how they are written."""
    encoded = _sorted_json(value)
    if b'"{' in encoded or b'"[' in encoded:
        encoded = _sorted_json(plain_value(value))
    return _SECRETS_KIND.sub(b"", encoded) if b"[redacted:" in encoded else encoded


class Claim:
    """What one row of a transcript says, without its ids and times. None stands for "not captured"."""

    def __init__(self, entry: Entry, blindness: Blindness) -> None:
        event, role = entry.event, role_of(entry.event)
        attributes = event["data"]["attributes"]
        self.entry, self.is_call, self.agent = entry, entry.is_call, agent_of(event)
        # It tells of the recording and not of the agent, so it is never a difference.
        self.is_remark = role in ("gap", "unread", "version") or (role, event["data"].get("name")) == _WAIT
        self.is_offer = role == "tools"
        self.is_doubtful = self.is_call and bool(lacks(event)) and _is_doubtful(event)
        # With content off, an error has other words, and twin spans of an agent can't be told to be one.
        self.needs_content = event["type"] in ("lifecycle", "run.error")
        self.is_side_call = otel.SIDE_CALL in attributes
        # A tool's span gives the name that it ran as, also where content is off.
        self.kind = f"{role} {as_text(attributes.get(otel.EXECUTED_NAME) or title_of(event))}"
        self.said = None if role == "gap" else _said(event)
        self.has_span = self.is_call and _has_span(entry)
        self.outcome = _outcome(entry, blindness) if self.is_call else ()
        # Rows with the same number were made together, in no order.
        self.batch = 0


def _said(event: Event) -> bytes | None:
    data = event["data"]
    if lacks(event) or otel.FULL_EVENT in data["attributes"]:
        return None
    bodies = [body for body in bodies_of(event) if body[0] != OTHER_ACCOUNT]
    return canonical([data.get("name"), data.get("status"), data["attributes"].get(otel.SERVER), *bodies])


def _is_doubtful(call: Event) -> bool:
    """A span without content may bear only its method's name, or be a paused call again, under the same id."""
    name = call["data"]["name"]
    is_nameless = not _TOOL_NAME.fullmatch(name) or name in (UNKNOWN_TOOL, "unnamed", OPERATIONS[Kind.TOOL])
    return is_nameless or otel.SENT_CALL_ID in call["data"]["attributes"]


def _has_span(call: Entry) -> bool:
    attributes = call.event["data"]["attributes"]
    if not call.result:
        return otel.UNFINISHED in attributes
    answer = call.result["data"]["attributes"]
    # A span that lacks its result still stands behind the one that history gave.
    is_from_a_span = otel.FROM_HISTORY not in answer or answer.get(otel.OPERATION) == OPERATIONS[Kind.TOOL]
    return is_from_a_span and otel.HOSTED not in attributes


def _outcome(call: Entry, blindness: Blindness) -> tuple[bytes | None, bytes | None]:
    """How a call ended, and what it gave."""
    if (result := call.result) is None:
        never_ran = otel.REQUESTED_ONLY in call.event["data"]["attributes"] and not blindness
        return (b"never ran", b"") if never_ran else (None, None)
    data = result["data"]
    ending = canonical([data["is_error"], data.get("status")])
    if lacks(result):
        # A failure may show in the content alone.
        return ending if data["is_error"] else None, None
    # Where content is off, a failed tool's span gives a short cause in place of its result.
    return ending, None if blindness and data["result"] is None else _said(result)


class Comparable:
    def __init__(self, events: list[Event]) -> None:
        self.blindness = _blindness(events)
        self.claims = [Claim(entry, self.blindness) for entry in entries_of(events)]
        spanned = [claim for claim in self.claims if claim.has_span]
        self._names_all_that_ran = bool(spanned) and not any(claim.is_doubtful for claim in spanned)
        self._has_offers = any(claim.is_offer for claim in self.claims)
        names = (event["data"]["attributes"].get(otel.MODEL) for event in events)
        self.models = list(dict.fromkeys(as_text(name) for name in names if name))
        self._number_batches()
        # The first and the last row of each agent.
        self._lives: dict[str, tuple[int, int]] = {}
        for place, claim in enumerate(self.claims):
            self._lives[claim.agent] = (self._lives.get(claim.agent, (place,))[0], place)

    def _number_batches(self) -> None:
        """Where the model's replies are blank, calls with no model call between them may be those of one reply."""
        are_replies_blank = any(claim.is_remark and lacks(claim.entry.event) for claim in self.claims)
        numbers: dict[int, int] = {}
        for place, claim in enumerate(self.claims):
            claim.batch = numbers.setdefault(id(claim.entry.together), place)
            if are_replies_blank and place and _is_unasked(claim) and _is_unasked(self.claims[place - 1]):
                claim.batch = self.claims[place - 1].batch

    def in_fixed_order(self, vague_kinds: set[str]) -> list[Claim]:
        """Its claims, with the calls of each batch sorted. Of `vague_kinds`, some call's arguments are not known."""

        def rank(claim: Claim) -> tuple[str, list[bytes]]:
            parts = [*claim.outcome, claim.said] if claim.kind in vague_kinds else [claim.said, *claim.outcome]
            return claim.kind, [part or b"" for part in parts]

        batches = (list(batch) for _, batch in groupby(self.claims, lambda claim: claim.batch))
        return [claim for batch in batches for claim in (sorted(batch, key=rank) if batch[1:] else batch)]

    def are_concurrent(self, one: Claim, other: Claim) -> bool:
        """Whether their order is chance: they were made together, or by two agents that were at work at once."""
        if one.is_side_call != other.is_side_call:
            return True
        if one.agent == other.agent or not (one.agent and other.agent):
            return one.batch == other.batch
        (first, last), (other_first, other_last) = self._lives[one.agent], self._lives[other.agent]
        return first < other_last and other_first < last

    def can_vouch_for(self, claim: Claim) -> bool:
        """Whether this run was recorded well enough for such a row to show a difference."""
        if claim.is_remark or claim.is_doubtful or (claim.is_offer and not self._has_offers):
            return False
        return not (claim.needs_content and self.blindness)

    def may_hide(self, claim: Claim) -> bool:
        """Whether another run's row may have happened in this run too, unseen."""
        if self.blindness is Blindness.MODEL_CONTENT:
            return not (claim.has_span and self._names_all_that_ran)
        return self.blindness is Blindness.ANYTHING


def _is_unasked(claim: Claim) -> bool:
    return claim.is_call and not claim.entry.reply_id


def _blindness(events: list[Event]) -> Blindness:
    # A run with no message at all had some that nothing recorded.
    has_messages = any(event["type"] in ("message", "message.delta") for event in events)
    blindness = Blindness.NONE if has_messages else Blindness.MODEL_CONTENT
    for event in events:
        if event["type"] != "lifecycle" or role_of(event) != "gap":
            continue
        if lacks(event):
            blindness = Blindness.MODEL_CONTENT
        elif event["data"]["name"] not in (*_TOLD_BY_EVENTS, *_HARMLESS_GAPS):
            return Blindness.ANYTHING
    return blindness
