"""What a filter tests of a run's summary, in a form that Python and SQL search alike."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from otel_bridge.display.visible_text import as_text
from otel_bridge.questions.summary import Summary

FLAGS = {
    "gap": "The evidence has a gap.",
    "error": "A call failed, or the run did.",
    "denied": "A call was denied.",
    "secret_sent": "A masked value was in a call's arguments, a command or a changed file.",
    "open": "The run has not ended.",
}
# A gap may hide these.
FLAGS_OF_CONTENT = ("error", "denied", "secret_sent")
WILDCARD = "*"


class Facets(NamedTuple):
    """The texts after `started_at` are lists of names, each name between two line breaks."""

    complete: bool
    flags: int
    status: str
    started_at: str
    run_id: str
    case_id: str
    emitters: str
    tools: str
    models: str
    agents: str
    labels: str


def facets_of(summary: Summary) -> Facets:
    return Facets(
        complete=summary["complete"],
        flags=flag_bits(flags_of(summary)),
        status=summary["status"],
        started_at=summary["started_at"],
        run_id=listed_names([summary["run_id"]]),
        case_id=listed_names([summary["case_id"]]),
        emitters=listed_names(summary["emitters"]),
        tools=listed_names(summary["tools"] + summary["ran_as"]),
        models=listed_names(summary["models"]),
        agents=listed_names(summary["agents"]),
        labels=listed_names(label_pairs(summary)),
    )


def flags_of(summary: Summary) -> list[str]:
    counts = summary["gaps"], summary["errors"], summary["denied"], summary["secrets_sent"], not summary["ended"]
    return [flag for flag, count in zip(FLAGS, counts, strict=True) if count]


def flag_bits(flags: Iterable[str]) -> int:
    """They are stored, so a new flag goes at the end of FLAGS."""
    return sum(1 << list(FLAGS).index(flag) for flag in set(flags))


def label_pairs(summary: Summary) -> list[str]:
    return [f"{key.strip()}={as_text(value).strip()}" for key, value in summary["labels"].items()]


def needle_of(pattern: str) -> str:
    """What a list of names holds if one of them fits the pattern, which may have a wildcard at either end."""
    pattern = pattern.strip()
    start, end = ("" if has_wildcard(WILDCARD) else "\n" for has_wildcard in (pattern.startswith, pattern.endswith))
    name = _folded(pattern.removeprefix(WILDCARD).removesuffix(WILDCARD))
    return start + name + end if name or (start and end) else "\n"


def listed_names(names: Iterable[str]) -> str:
    lines = "".join(f"{_folded(name.strip())}\n" for name in names)
    return lines and f"\n{lines}"


def _folded(name: str) -> str:
    """In lower-case ASCII with no control character, which every database stores and compares in one way."""
    return json.dumps(name.casefold())[1:-1]
