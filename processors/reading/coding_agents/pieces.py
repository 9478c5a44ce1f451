"""Fills in a step as one piece of a prompt, a model call or a tool call."""

import re
from collections.abc import Iterable
from hashlib import blake2b

from msgspec.structs import replace

from otel_bridge.processors.model.jsontext import Json, dump
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Call, CallPiece, Detail, Kind, Loss, PieceOf, Result, Step, Topic
from otel_bridge.processors.reading.payloads import count_of, make_text, text_of

# Keys that these agents put on most records. Nothing in them would be kept, and declaring them saves the look.
BOOKKEEPING = (
    *("*[._]id", "*[._]uuid", "*[._]ms", "*[._]length", "*[._]bytes", "*[._]tokens", "*[._]count", "*[._]type"),
    *("event.*", "auth[._]*", "*.version", "*model", "success", "tool_name*"),
)
_DIGITS = re.compile(r"[0-9]{1,15}")
# A mark that says "cut" is looked for only this near a text's end.
_MARK_CHARS = 80


def tie(*parts: Json) -> int:
    """A checksum of an id, which only has to tell ids apart. 0 where the id, the last part, was not sent."""
    if not parts[-1]:
        return 0
    return int.from_bytes(blake2b("\0".join(map(text_of, parts)).encode(), digest_size=7).digest(), "big")


def as_piece(
    record: Record, step: Step, of: PieceOf, ties: Iterable[int] = (), *, lane: int = 0, asked_by: int = 0
) -> None:
    step.piece = CallPiece(of, tuple(filter(None, ties)), lane, asked_by)
    if record.is_log:
        step.kind = Kind.FRAGMENT
        # Its second time says when it was collected.
        step.start_ns = step.end_ns = record.start_ns or record.end_ns


def add_decision(step: Step, call: Call, source: Json, *, is_denied: bool) -> None:
    """Whether a call may run. An answer is told as such unless it only follows the agent's configuration."""
    step.output = (call, Result(call.id, "", None, status="denied" if is_denied else ""))
    if text_of(source).lower() not in ("", "config"):
        answer = "denied" if is_denied else "approved"
        step.details += (Detail(Topic.APPROVAL_ANSWER, call.name, dump({"source": source}), answer, call.id),)


def as_prompt(record: Record, step: Step, text: Json) -> None:
    as_piece(record, step, PieceOf.PROMPT)
    step.input = make_text("user", text)


def reach_back(record: Record, step: Step) -> None:
    """For a log that is written when something ends, and says how long it took."""
    step.start_ns = max(0, step.end_ns - number_in(record.attributes.get("duration_ms")) * 1_000_000)


def fill_outcome(step: Step, call: Call, result: Result) -> None:
    """For a record of a tool's end. Where it has no result, that was left out: the tool was not cut short."""
    step.output = (call, replace(result, is_partial=True) if result.value is None else result)


def with_exit_code(result: Result, code: Json) -> Result:
    """Most of these agents count a command as a success whatever its exit code."""
    return replace(result, exit_code=code, is_error=result.is_error or code != 0) if type(code) is int else result


def without_mark(value: Json, mark: re.Pattern[str], step: Step, key: str) -> Json:
    """A text without the mark with which its emitter ends what it has cut. The cut is noted on the step."""
    if isinstance(value, str) and (found := mark.search(value, max(0, len(value) - _MARK_CHARS))):
        step.note(Loss.CUT_JSON, key)
        return value[: found.start()]
    return value


def number_in(value: Json) -> int:
    """These agents send some numbers as text."""
    return int(value) if isinstance(value, str) and _DIGITS.fullmatch(value) else count_of(value)


def is_false(value: Json) -> bool:
    return value is False or value == "false"


def is_true(value: Json) -> bool:
    return value is True or value == "true"
