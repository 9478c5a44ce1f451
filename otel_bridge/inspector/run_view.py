"""One run, arranged for its page."""

import math
from collections import Counter
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import msgspec
from markupsafe import Markup

from otel_bridge.display import event_parts
from otel_bridge.display.entries import Entry, entries_of, togetherness
from otel_bridge.display.figures import milliseconds_between
from otel_bridge.display.highlights import Highlight, highlights_of
from otel_bridge.display.secret_routes import secret_routes
from otel_bridge.display.visible_text import as_text
from otel_bridge.inspector import markup
from otel_bridge.inspector.event_links import anchors_of
from otel_bridge.inspector.marked_differences import difference
from otel_bridge.inspector.sessions import ROOT
from otel_bridge.inspector.timeline import Timeline
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import MAX_EVENTS, Event
from otel_bridge.processors.model.jsontext import Json

# A page holds about this much of the events' JSON. No text is left out of it, so that the browser's search finds all.
_PAGE_BYTES = 6_000_000
_AGENT_COLOURS = 4


class Section(NamedTuple):
    """Rows that are shown as one: the calls of one reply, or an aside, which is folded. Others have neither text."""

    entries: list[Entry]
    togetherness: str
    aside: str

    @property
    def warnings(self) -> Markup:
        return markup.warnings(as_text([event_parts.bodies_of(entry.event) for entry in self.entries]))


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
        self.anchors = anchors_of(events)
        entries = entries_of(events)
        # By sequence: each call's result, and each result's call.
        self.partners: dict[int, int] = {}
        for entry in entries:
            if entry.result:
                call, result = entry.event["sequence"], entry.result["sequence"]
                self.partners[call], self.partners[result] = result, call
        entries = _in_true_order(entries)
        self.pages = [entries] if page is None or _fit_one_page(events) else _pages(entries)
        self._page_of = {
            event["sequence"]: number
            for number, entries in enumerate(self.pages[1:], 2)
            for entry in entries
            for event in entry.events
        }
        self.agent_colours = _agent_colours(events)
        self.tools = Counter(event["data"]["name"] for event in events if event["type"] == "tool.call")
        self.milliseconds = milliseconds_between(document["started_at"], document["finished_at"])
        self.secret_routes = secret_routes(report)
        sent = (stop.sequences for route in self.secret_routes for stop in route.stops if stop.is_sent)
        self.sending: set[int] = set().union(*sent)

    def page_url(self, page: int) -> str:
        query = "&".join([f"page={page}"] * (page > 1) + ["late=true"] * self.late)
        return f"{self.url}?{query}" if query else self.url

    def link(self, sequence: int, *, from_elsewhere: bool = False) -> str:
        page = self._page_of.get(sequence, 1)
        is_here = page == (self.page or 1) and not from_elsewhere
        return f"{'' if is_here else self.page_url(page)}#{self.anchors.get(sequence, '')}"

    def event_url(self, sequence: int) -> str:
        return f"{self.url}/events/{self.anchors[sequence]}{'?late=true' if self.late else ''}"

    @property
    def sections(self) -> list[Section]:
        def grouping(entry: Entry) -> tuple[object, str, str]:
            together = togetherness(entry)
            return together and entry.together[0], together, event_parts.aside_of(entry.event)

        groups = groupby(self.pages[(self.page or 1) - 1], grouping)
        return [Section(list(entries), together, aside) for (_, together, aside), entries in groups]

    @cached_property
    def highlights(self) -> list[Highlight]:
        return highlights_of(self.events, self.sending)

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.report["timeline"])

    @cached_property
    def first_of_span(self) -> dict[str, int]:
        """The first event that each span gave."""
        return {
            as_text(event["data"]["attributes"].get(otel.SPAN_ID)): event["sequence"] for event in reversed(self.events)
        }

    def sequences_of(self, span_ids: list[str]) -> list[int]:
        return sorted(self.first_of_span[span_id] for span_id in span_ids if span_id in self.first_of_span)

    @cached_property
    def changed_definitions(self) -> dict[int, list[tuple[str, Markup]]]:
        """For each event in which tools changed, its bodies: their definitions before and after."""
        latest: dict[str, Json] = {}
        changes = {}
        for event in self.events:
            if event["type"] != "lifecycle" or event_parts.role_of(event) != "tools":
                continue
            if not isinstance(now := event["data"]["attributes"].get(otel.CONTENT), dict):
                continue
            if event["data"].get("status") == "changed" and latest.keys() >= now.keys():
                before, after = difference({name: latest[name] for name in now}, now, _PAGE_BYTES)
                changes[event["sequence"]] = [("before", before), ("now", after)]
            latest |= now
        return changes


def _in_true_order(entries: list[Entry]) -> list[Entry]:
    """A result stands beside its call, unless something came between them: an approval, or another agent's work."""
    apart: list[Entry] = []
    next_other, after = math.inf, None
    for entry in reversed(entries):
        if after and after.together is not entry.together:
            next_other = after.event["sequence"]
        if entry.result and entry.result["sequence"] > next_other:
            apart.append(Entry(entry.result))
            entry.result = None
        if entry.is_call or not event_parts.aside_of(entry.event):
            after = entry
    return sorted(entries + apart, key=lambda entry: entry.event["sequence"]) if apart else entries


def _agent_colours(events: list[Event]) -> dict[str, int]:
    """A number for each agent. With only one, there are none to tell apart."""
    agents = dict.fromkeys(filter(None, map(event_parts.agent_of, events)))
    return {agent: place % _AGENT_COLOURS for place, agent in enumerate(agents)} if len(agents) > 1 else {}


def _fit_one_page(events: list[Event]) -> bool:
    return len(events) <= MAX_EVENTS and len(msgspec.json.encode(events)) <= _PAGE_BYTES


def _pages(entries: list[Entry]) -> list[list[Entry]]:
    pages: list[list[Entry]] = [[]]
    used = 0
    for entry in entries:
        size = len(msgspec.json.encode(entry.events))
        if pages[-1] and (used + size > _PAGE_BYTES or len(pages[-1]) == MAX_EVENTS):
            pages.append([])
            used = 0
        pages[-1].append(entry)
        used += size
    return pages
