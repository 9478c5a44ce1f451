"""Puts a filter's question to one run after another."""

from collections.abc import Callable
from typing import NamedTuple

from otel_bridge.processors.model.contract import Event
from otel_bridge.questions.facets import facets_of, listed_names, needle_of
from otel_bridge.questions.run_evidence import Evidence
from otel_bridge.questions.run_filter import RunFilter
from otel_bridge.questions.seen import events_in, place_of, tool_names
from otel_bridge.questions.sought import Fingerprints, Sought
from otel_bridge.questions.summary import Summary

_MAX_PLACES = 20


class Sightings(NamedTuple):
    """Where a run holds the text or value."""

    places: list[Summary]
    # It may be under a mask that can't be seen through.
    may_be_masked: bool = False


NO_SIGHTINGS = Sightings([])


class Inquiry:
    """A filter, for the runs that were redacted under one key."""

    def __init__(self, wanted: RunFilter, fingerprints: Fingerprints | None) -> None:
        self.wanted = wanted
        self.sought = Sought(wanted.sought, fingerprints, any_case=bool(wanted.text)) if wanted.sought else None

    def sightings(self, evidence: Evidence) -> Sightings:
        assert self.sought
        events = events_in(evidence.events, self.wanted.within)
        if self.wanted.tool and self.wanted.within:
            # "Which runs paid this account?" is not answered by a payment here and the account there.
            calls = {event["data"]["call_id"] for event in evidence.events if self._calls_the_tool(event)}
            events = [event for event in events if event["type"] == "message" or event["data"].get("call_id") in calls]
        found = [place_of(event) for event in events if self.sought.is_in(event)][:_MAX_PLACES]
        places = [{"sequence": place.sequence, "type": place.type, "name": place.name} for place in found]
        return Sightings(places, not places and any(map(self.sought.may_be_in, events)))

    def _calls_the_tool(self, event: Event) -> bool:
        names = listed_names(tool_names(event))
        return any(needle_of(tool) in names for tool in self.wanted.tool)

    def listed(self, summary: Summary, look: Callable[[], Sightings]) -> Summary | None:
        """The summary, if the filter lists this run. `look` is called only where nothing cheaper settles that."""
        wanted, facets = self.wanted, facets_of(summary)
        if not wanted.concerns(facets):
            return None
        if not wanted.content_tests.are_passed_by(facets):
            return summary if wanted.unjudged and not facets.complete else None
        if not self.sought:
            return None if wanted.unjudged else summary
        places, may_be_masked = look()
        if wanted.unjudged:
            return summary if not places and (may_be_masked or not facets.complete) else None
        return summary | {"places": places} if places else None
