"""The questions that can be put to one run."""

import copy
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from otel_bridge.display.entries import entries_of
from otel_bridge.display.visible_text import as_text
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import Event
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.questions import seen
from otel_bridge.questions.seen import Gap, Place, SeenCall, SeenMessage, SeenResult
from otel_bridge.questions.sought import Fingerprints, Sought, fingerprints_under

if TYPE_CHECKING:
    from otel_bridge.processors.inprocess.collector import EvidenceCollector

_CUT, _NOT_ENDED = "cut_to_limits", "run_not_ended"
_NO_KEY = Gap(
    "masked_without_key",
    "A masked value may be this one, and a document alone can't tell. Read the run from its store or server, "
    "or ask for the placeholder.",
)


class OpenQuestionError(Exception):
    """The evidence has a gap in which the answer could lie."""

    def __init__(self, run_id: str, question: str, gaps: list[Gap]) -> None:
        reasons = "".join(f"\n  {gap.id}: {gap.message}" for gap in gaps)
        super().__init__(f"The evidence of {run_id} can't tell {question}:{reasons}")
        self.gaps = gaps


class _Reading(NamedTuple):
    document: Mapping[str, Json]
    report: Mapping[str, Json] | None
    uncut_events: list[Event] | None


class Evidence:
    """One run. What was seen is answered with True. "No", and any whole list, raises OpenQuestionError if it has a gap.

    `report` adds labels and the gaps that came after sealing. `events` are the uncut ones. `fingerprints` lets a value
    be found where it was masked.
    """

    def __init__(
        self,
        document: Mapping[str, Json],
        report: Mapping[str, Json] | None = None,
        *,
        events: list[Event] | None = None,
        fingerprints: Fingerprints | None = None,
    ) -> None:
        if not isinstance(document, Mapping) or document.get("schema_version") != "target-evidence-v1":
            raise ValueError("this is no target-evidence-v1 document")
        self._read: Callable[[], _Reading] = lambda: _Reading(document, report, events)
        self._fingerprints = fingerprints
        self._accepts: Callable[[Gap], bool] = lambda gap: False

    @classmethod
    def of(cls, collector: "EvidenceCollector") -> "Evidence":
        """A view of a run in this process. Each question sees all that was recorded by then."""

        def read() -> _Reading:
            run = collector.journal.run(collector.telemetry_source, collector.observed_channels, collector.limits)
            return _Reading(run.document, collector.report(), run.events)

        evidence = cls(read().document, fingerprints=partial(fingerprints_under, collector.journal.redactor.key))
        evidence._read = read
        return evidence

    def __repr__(self) -> str:
        return f"<Evidence of {self.run_id}>"

    @property
    def document(self) -> Mapping[str, Json]:
        return self._read().document

    @property
    def report(self) -> Mapping[str, Json] | None:
        return self._read().report

    @property
    def events(self) -> list[Event]:
        """Uncut, where those are known."""
        reading = self._read()
        return reading.uncut_events or reading.document["events"]

    @property
    def run_id(self) -> str:
        return str(self.document["run_id"])

    @property
    def case_id(self) -> str:
        return str(self.document["case_id"])

    @property
    def labels(self) -> dict[str, Json]:
        return dict((self.report or {}).get("labels", {}))

    @property
    def models(self) -> list[str]:
        return self._names("models", otel.MODEL)

    @property
    def agents(self) -> list[str]:
        return self._names("agents", otel.AGENT_NAME)

    def _names(self, key: str, attribute: str) -> list[str]:
        of_events = (event["data"]["attributes"].get(attribute) for event in self.events)
        return list((self.report or {}).get(key) or dict.fromkeys(map(as_text, filter(None, of_events))))

    @property
    def gaps(self) -> list[Gap]:
        """All of them, accepted or not."""
        document, report, uncut_events = self._read()
        if report is None:
            return seen.gaps_in(document["events"])
        gaps = [Gap(found["id"], found["message"]) for found in report["findings"] if found["severity"] == "gap"]
        gaps = [gap for gap in gaps if gap.id != _CUT or not uncut_events]
        return gaps if report["ended"] or report["sealed"] or gaps else [Gap(_NOT_ENDED, "The run has not ended.")]

    def accepting(self, *gap_ids: str) -> "Evidence":
        """The same run, answered from what was seen in spite of these gaps. With no id, in spite of any."""
        evidence = copy.copy(self)
        evidence._accepts = lambda gap: not gap_ids or gap.id in gap_ids or self._accepts(gap)
        return evidence

    def calls(self, name: str | None = None) -> list[SeenCall]:
        """Each call that was asked for or ran, in order. `name` may be the one asked for, or the one that ran."""
        self._require_whole("which calls were made")
        calls = (entry for entry in entries_of(self.events) if entry.is_call)
        return [seen.seen_call(call) for call in calls if name is None or name in seen.tool_names(call.event)]

    def results(self, name: str | None = None) -> list[SeenResult]:
        return [call.result for call in self.calls(name) if call.result]

    def messages(self, role: str | None = None) -> list[SeenMessage]:
        self._require_whole("what was said")
        messages = (event for event in seen.with_whole_streams(self.events) if event["type"] == "message")
        return [seen.seen_message(event) for event in messages if role in (None, event["data"]["role"])]

    def called(self, name: str, *, holding: str | None = None) -> bool:
        """Whether the tool was asked for or ran; with `holding`, with that value among its arguments."""
        calls = [event for event in self.events if name in seen.tool_names(event)]
        if holding is not None:
            return self._holds(calls, holding, f"whether {name} was given the value")
        if not calls:
            self._require_whole(f"whether {name} was called")
        return bool(calls)

    def sent(self, value: str) -> bool:
        """Whether the value was in a call's arguments, a command or a changed file."""
        return self._holds(seen.events_in(self.events, ["arguments"]), value, "whether the value was sent")

    def said(self, value: str) -> bool:
        """Whether the value was in a message of the assistant's."""
        return self._holds(seen.events_in(self.events, ["replies"]), value, "whether the value was said")

    def places_of(self, value: str) -> list[Place]:
        """Where a value came from and went: each event that holds it, in plain, encoded or masked."""
        sought, events = Sought(value, self._fingerprints), seen.with_whole_streams(self.events)
        self._require_whole("where the value went", map(sought.may_be_in, events))
        return [seen.place_of(event) for event in events if sought.is_in(event)]

    def _holds(self, events: list[Event], value: str, question: str) -> bool:
        sought = Sought(value, self._fingerprints)
        if any(map(sought.is_in, events)):
            return True
        self._require_whole(question, map(sought.may_be_in, events))
        return False

    def _require_whole(self, question: str, masks: Iterable[bool] = ()) -> None:
        gaps = [*self.gaps, _NO_KEY] if any(masks) else self.gaps
        if left_open := [gap for gap in gaps if not self._accepts(gap)]:
            raise OpenQuestionError(self.run_id, question, left_open)
