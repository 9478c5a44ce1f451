"""One run, arranged for its page."""

import heapq
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from otel_bridge import display
from otel_bridge.inspector.sessions import ROOT
from otel_bridge.processors.model.contract import MAX_EVENTS, Event
from otel_bridge.processors.model.jsontext import Json

# A page holds about this much text. Longer texts are left to their events' own pages.
_PAGE_CHARS = 4_000_000
_MAX_LANE_ROWS, _MAX_LANES = 6, 40
# In percent of the timeline.
_THINNEST = 0.4
_LANE_NAMES = {"agent": "agent", "model": "model", "tool": "tools"}


@dataclass
class Entry:
    """A row of the transcript: an event, and beside a call its result."""

    event: Event
    result: Event | None = None

    @property
    def events(self) -> list[Event]:
        return [self.event, self.result] if self.result else [self.event]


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


def entries_of(events: list[Event]) -> list[Entry]:
    entries: list[Entry] = []
    waiting: dict[str, Entry] = {}
    for event in events:
        if event["type"] == "tool.result" and (call := waiting.pop(event["data"]["call_id"], None)):
            call.result = event
            continue
        entries.append(Entry(event))
        if event["type"] == "tool.call":
            waiting[event["data"]["call_id"]] = entries[-1]
    return entries


class RunView:
    def __init__(
        self,
        document: dict[str, Json],
        report: dict[str, Json],
        events: list[Event],
        *,
        page: int | None = 1,
        late: bool = False,
    ) -> None:
        """`events` are uncut. With no `page`, everything is on one page that links to no other."""
        self.document, self.report, self.events, self.page, self.late = document, report, events, page, late
        self.run_id = document["run_id"]
        self.url = f"{ROOT}/runs/{self.run_id}"
        self.entries = entries_of(events)
        size = MAX_EVENTS if page else len(self.entries)
        self.pages = -(-len(self.entries) // size)
        self.shown = self.entries[((page or 1) - 1) * size :][:size]
        self.max_chars = _PAGE_CHARS // max(len(self.shown), 1) if page else None
        self._page_of = {
            event["sequence"]: place // size + 1 for place, entry in enumerate(self.entries) for event in entry.events
        }
        self.has_several_agents = len(set(map(display.agent_of, events)) - {""}) > 1
        self.tools = Counter(event["data"]["name"] for event in events if event["type"] == "tool.call")
        self.errors = [event["sequence"] for event in events if display.role_of(event) == "error"]
        self.milliseconds = display.milliseconds_between(document["started_at"], document["finished_at"])

    def page_url(self, page: int) -> str:
        query = "&".join([f"page={page}"] * (page > 1) + ["late=true"] * self.late)
        return f"{self.url}?{query}" if query else self.url

    def link(self, sequence: int, *, from_elsewhere: bool = False) -> str:
        page = self._page_of.get(sequence, 1)
        is_here = page == (self.page or 1) and not from_elsewhere
        return f"{'' if is_here else self.page_url(page)}#e{sequence}"

    def event_url(self, sequence: int) -> str:
        return f"{self.url}/events/{sequence}{'?late=true' if self.late else ''}"

    @cached_property
    def first_of_span(self) -> dict[str, int]:
        """The first event that each span gave."""
        return {
            display.as_text(event["data"]["attributes"].get("otel.span_id")): event["sequence"]
            for event in reversed(self.events)
        }

    @cached_property
    def timeline_milliseconds(self) -> float:
        """From the first step to the end of the last, without the agent's start-up."""
        return float(max([1, *(self._start_of(step) + step["duration_ms"] for step in self.report["timeline"])]))

    def _start_of(self, step: dict[str, Json]) -> float:
        return display.milliseconds_between(self.report["timeline"][0]["started_at"], step["started_at"])

    @cached_property
    def lanes(self) -> list[Lane]:
        """For each agent, its own span, its model calls and its tools. Steps that overlap go on rows of their own."""
        groups: dict[str, dict[str, list[dict[str, Json]]]] = {}
        for step in self.report["timeline"]:
            agent = step["agent"] or ""
            agent = agent if agent in groups or len(groups) < _MAX_LANES else "other agents"
            groups.setdefault(agent, {}).setdefault(step["kind"], []).append(step)
        return [
            self._lane(agent, name, kinds[kind])
            for agent, kinds in groups.items()
            for kind, name in _LANE_NAMES.items()
            if kind in kinds
        ]

    def _lane(self, agent: str, name: str, steps: list[dict[str, Json]]) -> Lane:
        bars: list[Bar] = []
        ends: list[tuple[float, int]] = []
        last_of_row: dict[int, Bar] = {}
        scale = 100 / self.timeline_milliseconds
        for step in steps:
            start = self._start_of(step)
            # Starts are rounded down to the millisecond, so a step may seem to begin just before the last one ends.
            if ends and ends[0][0] < start + 1:
                free_at, row = heapq.heappop(ends)
                start = max(start, free_at)
            else:
                row = heapq.heappop(ends)[1] if len(ends) == _MAX_LANE_ROWS else len(ends)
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
