"""A run's steps as bars, in lanes."""

import heapq
from dataclasses import dataclass
from typing import NamedTuple

from otel_bridge.display.figures import milliseconds_between
from otel_bridge.processors.model.jsontext import Json

_MAX_LANE_ROWS, _MAX_LANES = 6, 40
# In percent of the timeline.
_THINNEST = 0.4
# Starts and durations are each rounded to the microsecond.
_ROUNDING_MS = 0.002
_LANE_NAMES = {"agent": "agent", "model": "model", "tool": "tools"}


@dataclass
class Bar:
    step: dict[str, Json]
    # In percent of the timeline.
    start: float
    width: float
    row: int
    # Where the next bar of its row starts, which is as far as its label may reach.
    limit: float = 100
    # Later steps that are too short and too near to be drawn apart from it.
    others: int = 0


class Lane(NamedTuple):
    agent: str
    name: str
    bars: list[Bar]
    rows: int


class Timeline:
    """For each agent, its own span, its model calls and its tools. Steps that overlap go on rows of their own."""

    def __init__(self, steps: list[dict[str, Json]]) -> None:
        steps = steps if all(step.get("start_ms") is not None for step in steps) else _with_starts(steps)
        # From the first step to the end of the last, without the agent's start-up.
        self.milliseconds = max((step["start_ms"] + step["duration_ms"] for step in steps), default=0) or 1
        groups: dict[str, dict[str, list[dict[str, Json]]]] = {}
        for step in steps:
            agent = step["agent"] or ""
            agent = agent if agent in groups or len(groups) < _MAX_LANES else "other agents"
            groups.setdefault(agent, {}).setdefault(step["kind"], []).append(step)
        self.lanes = [
            self._lane(agent, name, kinds[kind])
            for agent, kinds in groups.items()
            for kind, name in _LANE_NAMES.items()
            if kind in kinds
        ]

    def _lane(self, agent: str, name: str, steps: list[dict[str, Json]]) -> Lane:
        bars: list[Bar] = []
        ends: list[tuple[float, int]] = []
        last_of_row: dict[int, Bar] = {}
        scale = 100 / self.milliseconds
        for step in steps:
            start = step["start_ms"]
            has_free_row = bool(ends) and ends[0][0] <= start + _ROUNDING_MS
            row = heapq.heappop(ends)[1] if has_free_row or len(ends) == _MAX_LANE_ROWS else len(ends)
            heapq.heappush(ends, (start + step["duration_ms"], row))
            width = min(max(step["duration_ms"] * scale, _THINNEST), 100)
            bar = Bar(step, round(min(start * scale, 100 - width), 2), round(width, 2), row)
            last = last_of_row.get(row)
            if last and bar.start + width < last.start + 2 * _THINNEST and not step["failed"]:
                last.others += 1
                continue
            if last:
                last.limit = bar.start
            last_of_row[row] = bar
            bars.append(bar)
        return Lane(agent, name, bars, len(ends))


def _with_starts(steps: list[dict[str, Json]]) -> list[dict[str, Json]]:
    """A report that was sealed with starts to the millisecond alone. Steps within one are laid end to end."""
    timed, end_ms = [], 0.0
    for step in steps:
        start_ms = milliseconds_between(steps[0]["started_at"], step["started_at"])
        start_ms = end_ms if start_ms < end_ms < start_ms + 1 else start_ms
        timed.append(step | {"start_ms": start_ms})
        if step["kind"] != "agent":
            end_ms = start_ms + step["duration_ms"]
    return timed
