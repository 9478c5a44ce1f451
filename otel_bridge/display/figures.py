"""Counts, times and statuses, in words."""

import shlex
from collections.abc import Mapping
from datetime import datetime

from otel_bridge.processors.model.jsontext import Json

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


def was_cut(report: dict[str, Json]) -> bool:
    """Whether the document's events differ from the uncut ones, which the report's places count."""
    return bool(report["losses"]["cut_to_limits"])


def exports(environment: Mapping[str, str]) -> str:
    """Lines for a POSIX shell."""
    return "\n".join(f"export {name}={shlex.quote(value)}" for name, value in environment.items())


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


def shown_count(summary: dict[str, Json], key: str) -> str:
    """Where content is missing, seeing no call does not mean that there was none. An older server lacks some counts."""
    is_unknown = key not in summary or (key == "calls" and not summary[key] and summary["status"] != "captured")
    return "?" if is_unknown else f"{summary[key]:,}"


def milliseconds_between(start: str, end: str) -> float:
    return (datetime.fromisoformat(end[:-1]) - datetime.fromisoformat(start[:-1])).total_seconds() * 1000


def duration(milliseconds: float) -> str:
    if 0 < milliseconds < 9.95:
        return f"{milliseconds:.2g} ms"
    if milliseconds < 999.5:
        return f"{milliseconds:.0f} ms"
    if milliseconds < 60_000:
        return f"{milliseconds / 1000:.1f} s"
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def clock(timestamp: str) -> str:
    """To the second, in UTC."""
    return timestamp[:19].replace("T", " ")
