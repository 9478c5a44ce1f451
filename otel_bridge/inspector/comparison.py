"""Two runs side by side, with their messages and calls lined up."""

from collections.abc import Hashable, Iterator
from itertools import groupby
from typing import Literal, NamedTuple

import msgspec
from markupsafe import Markup

from otel_bridge import display
from otel_bridge.inspector import markup
from otel_bridge.inspector.alignment import MAX_ITEMS, stretches
from otel_bridge.inspector.views import Entry, RunView
from otel_bridge.processors.model.contract import Event

# "unknown": nothing differs, but some of it was not captured.
State = Literal["same", "unknown", "differs", "left", "right"]
_QUIET: tuple[State, ...] = ("same", "unknown")


class TooLongError(ValueError):
    """A run has more steps than can be lined up."""


class Row(NamedTuple):
    state: State
    left: Entry | None
    right: Entry | None

    @property
    def calls_differ(self) -> bool:
        """In what was called, whatever came back."""
        calls = [entry and entry.event["type"] == "tool.call" and _said(entry.event) for entry in self[1:]]
        return any(calls) and calls[0] != calls[1]


class Comparison:
    def __init__(self, left: RunView, right: RunView) -> None:
        self.left, self.right = left, right
        if max(len(left.entries), len(right.entries)) > MAX_ITEMS:
            raise TooLongError(f"Runs of more than {MAX_ITEMS:,} messages and calls can't be compared.")
        self.rows = list(_rows(left.entries, right.entries))
        numbered = list(enumerate(self.rows))
        self.differences = [place for place, row in numbered if row.state not in _QUIET]
        self.first_other_call = next((place for place, row in numbered if row.calls_differ), None)
        self.unknown = sum(row.state == "unknown" for row in self.rows)
        # Stretches of rows, and whether each stretch is without a difference.
        self.groups = [(key, list(rows)) for key, rows in groupby(numbered, lambda pair: pair[1].state in _QUIET)]
        self._max_chars = 2_000_000 // max(len(self.differences), 1)

    def marked(self, row: Row) -> tuple[dict[int, list[Markup]], ...]:
        """For each side, by sequence, the bodies of the events that differ from the other side's, with that marked."""
        marked: tuple[dict[int, list[Markup]], ...] = ({}, {})
        if row.state == "differs" and row.left and row.right:
            for mine, its in zip(row.left.events, row.right.events, strict=False):
                pairs = [
                    markup.difference(left[1], right[1], self._max_chars)
                    for left, right in zip(display.bodies_of(mine), display.bodies_of(its), strict=False)
                    if _said(mine) != _said(its)
                ]
                marked[0][mine["sequence"]] = [pair[0] for pair in pairs]
                marked[1][its["sequence"]] = [pair[1] for pair in pairs]
        return marked


def _rows(left: list[Entry], right: list[Entry]) -> Iterator[Row]:
    """First by all that was said. What remains between, by tool or by role."""
    for _, mine, its in stretches(*([_said(entry.event) for entry in side] for side in (left, right))):
        between = left[mine.start : mine.stop], right[its.start : its.stop]
        for is_pair, lefts, rights in stretches(*([_kind(entry.event) for entry in side] for side in between)):
            if is_pair:
                yield _paired(between[0][lefts.start], between[1][rights.start])
            else:
                yield from (Row("left", between[0][place], None) for place in lefts)
                yield from (Row("right", None, between[1][place]) for place in rights)


def _paired(left: Entry, right: Entry) -> Row:
    if list(map(_said, left.events)) != list(map(_said, right.events)):
        return Row("differs", left, right)
    return Row("unknown" if any(map(display.lacks, left.events)) else "same", left, right)


def _kind(event: Event) -> Hashable:
    return event["type"], display.role_of(event), display.title_of(event)


def _said(event: Event) -> Hashable:
    """All but its ids and times, and the order of keys."""
    return _kind(event), display.lacks(event), msgspec.json.encode(display.bodies_of(event), order="sorted")
