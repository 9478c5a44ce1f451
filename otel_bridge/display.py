"""What the terminal and the pages both show of a run, and how they make agent text safe to look at."""

import re
import shlex
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import groupby
from typing import Literal, NamedTuple

import msgspec

from otel_bridge.processors.model.jsontext import Json
from otel_bridge.redaction.placeholder import PLACEHOLDER

# Controls but tab and newline, format and direction characters, blank fillers, and the private-use areas.
_UNSEEN = (
    "\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u0600-\u0605\u061c\u06dd\u070f\u0890\u0891\u08e2\u115f\u1160\u17b4\u17b5"
    "\u180b-\u180f\u2000-\u200f\u2028-\u202e\u205f-\u206f\u2800\u3164\ud800-\uf8ff\ufe00-\ufe0f\ufeff\uffa0"
    "\ufff0-\ufffb\ufffe\uffff\U000110bd\U000110cd\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a"
    "\U000e0000-\U0010ffff"
)
_SPECIAL = re.compile(f"(?P<secret>{PLACEHOLDER.pattern})|(?P<hidden>[{_UNSEEN}]+)")
_TAG_OFFSET = 0xE0000

CONTENT_NAMES = {
    "system": "system text",
    "user": "user text",
    "assistant": "assistant text",
    "tool_arguments": "tool arguments",
    "tool_results": "tool results",
}
STATUS_MEANINGS = {
    "captured": "All content of the model and tool spans arrived.",
    "partial": "Some content is missing.",
    "missing": "Spans arrived without their content.",
    "unknown": "No model or tool span was seen.",
}


class Piece(NamedTuple):
    kind: Literal["plain", "hidden", "secret"]
    text: str


class Mark(NamedTuple):
    """Something that a reader must know about an event, to read it rightly."""

    label: str
    meaning: str
    is_warning: bool = False


_MARKS = {
    "otel.requested_only": Mark("requested only", "The model asked for this call. Nothing shows that it ran.", True),
    "otel.unfinished": Mark("unfinished", "The tool started. Nothing shows that it finished.", True),
    "otel.edited": Mark("edited", "The model was later shown this in place of the tool's result.", True),
    "otel.from_history": Mark("from history", "Known only from what a later model call was shown."),
    "otel.arguments_from_history": Mark("arguments from history", "The arguments come from a later model call."),
    "otel.pairing_inferred": Mark("pairing inferred", "No id ties this result to its call. Name and order do."),
    "otel.hosted": Mark("hosted", "The model's provider ran this tool."),
    "otel.alternative": Mark("one of several choices", "The model gave several replies at once."),
    "otel.full_event": Mark("cut", "Cut to fit the document's limits.", True),
}
_VERSIONS = {
    "otel.executed_name": "ran as",
    "otel.executed_arguments": "ran with",
    "otel.tool_returned": "the tool returned",
    "otel.shown_to_model": "the model was shown",
}


def pieces(text: str) -> Iterator[Piece]:
    """Text in which nothing is invisible, moves the cursor or changes direction. Each piece is safe to print."""
    text, end = text.replace("\r\n", "\n"), 0
    for found in _SPECIAL.finditer(text):
        start = found.start()
        if found[0] == "\ufe0f" and start and _is_emoji(text[start - 1]):
            continue
        if start > end:
            yield Piece("plain", text[end:start])
        yield Piece("secret", found[0]) if found["secret"] else Piece("hidden", _spelled(found[0]))
        end = found.end()
    if end < len(text):
        yield Piece("plain", text[end:])


def is_plain(text: str) -> bool:
    return not _SPECIAL.search(text)


def _is_emoji(character: str) -> bool:
    return "\u2190" <= character <= "\u2bff" or "\U0001f000" <= character <= "\U0001faff"


def _spelled(unseen: str) -> str:
    """Unicode's tag characters mirror ASCII, and models read them, so they are shown as what they say."""
    words = []
    for is_tag, group in groupby(map(ord, unseen), lambda code: 0x20 <= code - _TAG_OFFSET < 0x7F):
        if is_tag:
            words.append("hidden text: " + "".join(chr(code - _TAG_OFFSET) for code in group))
            continue
        for code, same in groupby(group):
            count = sum(1 for _ in same)
            words.append(f"U+{code:04X}×{count}" if count > 1 else f"U+{code:04X}")
    return f"⟨{' '.join(words)}⟩"


def one_line(text: str) -> str:
    """For a name: a line break in it must not look like the start of something else."""
    return text.replace("\n", "↵").replace("\t", "⇥")


def as_text(value: Json) -> str:
    """A string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def marks_of(event: dict[str, Json]) -> list[Mark]:
    data = event["data"]
    attributes = data["attributes"]
    marks = [Mark(as_text(attributes["otel.part"]), "Not part of the plain text.")] if "otel.part" in attributes else []
    # `otel.full_event` is a place, and may be 0.
    marks += [mark for key, mark in _MARKS.items() if attributes.get(key, False) is not False]
    if data.get("status") and event["type"] != "lifecycle":
        marks.append(Mark(data["status"], "The status that was recorded."))
    return marks


def bodies_of(event: dict[str, Json]) -> list[tuple[str, Json]]:
    """What an event says, each part with its caption. The main part has none. What was not captured is left out."""
    data, kind = event["data"], event["type"]
    keys = {
        "message": ("text",),
        "message.delta": ("delta",),
        "tool.call": ("arguments",),
        "tool.result": ("result", "error"),
        "command.result": ("command", "output", "exit_code"),
        "file.change": ("path", "diff", "changes"),
        "run.error": ("message",),
        "lifecycle": (),
    }[kind]
    is_empty = (kind.startswith("tool.") and lacks(event) and not data[keys[0]]) or (
        data.get("error") and data.get("result") is None
    )
    bodies = [("" if key == keys[0] else key.replace("_", " "), data[key]) for key in keys if key in data]
    attributes = data["attributes"]
    if "otel.detail" in attributes:
        bodies.append(("", attributes["otel.detail"]))
    versions = [(caption, attributes[key]) for key, caption in _VERSIONS.items() if key in attributes]
    return bodies[bool(is_empty) :] + versions


def lacks(event: dict[str, Json]) -> str:
    """A sentence on what was not captured of the event, if anything."""
    fields = event["data"]["attributes"].get("otel.missing_opt_in_fields")
    return f"Not captured: {', '.join(map(as_text, fields))}" if fields and isinstance(fields, list) else ""


def role_of(event: dict[str, Json]) -> str:
    """One word for what the event is. Never agent text."""
    data, kind = event["data"], event["type"]
    if kind in ("message", "message.delta"):
        return str(data["role"])
    if kind == "lifecycle":
        return "gap" if data["attributes"].get("otel.degraded") else "event"
    if kind == "run.error" or data.get("is_error"):
        return "error"
    return {"tool.call": "call", "tool.result": "result", "command.result": "command", "file.change": "file"}[kind]


def title_of(event: dict[str, Json]) -> str:
    """A tool's name, or what a lifecycle event marks."""
    data = event["data"]
    if event["type"] != "lifecycle":
        return str(data.get("name", ""))
    if what := {"invoke_agent": "agent", "model_call": "model call"}.get(data["name"]):
        return f"{what} failed" if data.get("status") == "error" else f"{what} {data.get('status', '')}".strip()
    return str(data["name"]) if data.get("status") in (None, "degraded") else f"{data['name']}: {data['status']}"


def agent_of(event: dict[str, Json]) -> str:
    return as_text(event["data"]["attributes"].get("otel.agent_name", ""))


def was_cut(report: dict[str, Json]) -> bool:
    """Whether the document's events differ from the uncut ones, which the report's places count."""
    return bool(report["losses"]["cut_to_limits"])


def exports(environment: Mapping[str, str]) -> str:
    """Lines for a POSIX shell."""
    return "\n".join(f"export {name}={shlex.quote(value)}" for name, value in environment.items())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shown_count(summary: dict[str, Json], key: str) -> str:
    """Where content is missing, seeing no call does not mean that there was none."""
    is_unknown = key == "calls" and not summary[key] and summary["status"] != "captured"
    return "?" if is_unknown else f"{summary[key]:,}"


def milliseconds_between(start: str, end: str) -> float:
    return (datetime.fromisoformat(end[:-1]) - datetime.fromisoformat(start[:-1])).total_seconds() * 1000


def duration(milliseconds: float) -> str:
    if milliseconds < 999.5:
        return f"{milliseconds:.0f} ms"
    if milliseconds < 60_000:
        return f"{milliseconds / 1000:.1f} s"
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def clock(timestamp: str) -> str:
    """To the second, in UTC."""
    return timestamp[:19].replace("T", " ")
