"""Assembles a run: its evidence document, its uncut events and its capture report."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import msgspec

from otel_bridge.processors.assembly.answer import final_response
from otel_bridge.processors.assembly.events import renumber, write_events
from otel_bridge.processors.assembly.facts import Fact
from otel_bridge.processors.assembly.fitting import fit
from otel_bridge.processors.assembly.transcript import transcribe
from otel_bridge.processors.assembly.tree import distinct
from otel_bridge.processors.masking.masker import with_cut_copies_masked
from otel_bridge.processors.masking.trails import with_plain_copies
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.attribution import cases_of, default_run, runs_of, strays_of
from otel_bridge.processors.model.contract import CONTRACT_LIMITS, Event, Limits, timestamp
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import Kind, Step
from otel_bridge.processors.report.capture_report import CaptureReport, Finding
from otel_bridge.processors.report.catalogue import finding
from otel_bridge.processors.report.coverage import write_report
from otel_bridge.processors.report.findings import add_finding, find_gaps, find_masks
from otel_bridge.redaction import Sweeper

DEFAULT_SOURCE = "otel-genai"
DEFAULT_CHANNELS = ("messages", "tools")


class Run:
    """What a set of redacted and swept steps shows. The same set gives the same run, in any order, with any repeats.

    `events` are whole; `document` is cut to the contract's limits. Neither may be changed.
    """

    def __init__(
        self,
        run_id: str,
        steps: Iterable[Step],
        *,
        strays: Iterable[Step] = (),
        source: str = DEFAULT_SOURCE,
        channels: Sequence[str] = DEFAULT_CHANNELS,
        sweeper: Sweeper | None = None,
        limits: Limits = CONTRACT_LIMITS,
    ) -> None:
        """`sweeper` knows the run's secrets. With it, events that hold a masked value in plain are marked."""
        self.run_id, self.steps = run_id, distinct(steps)
        self.case_id = (cases := cases_of(run_id, self.steps))[0]
        self._transcript = transcribe(self.steps)
        self.findings = find_gaps(self._transcript, distinct(strays), cases)
        start_ns = min((step.start_ns or step.end_ns for step in self.steps if step.start_ns or step.end_ns), default=0)
        end_ns = max((max(step.start_ns, step.end_ns) for step in self.steps), default=0)
        events = with_plain_copies(write_events(self._transcript.facts, run_id, source, start_ns), sweeper)
        events = with_cut_copies_masked(events, sweeper)
        encoded = msgspec.json.encode(events)
        self.findings += find_masks(events, encoded)
        gaps = [_gap(found, end_ns) for found in self.findings if found.is_gap]
        gap_events = write_events(gaps, run_id, source, end_ns, first=len(events))
        self.events = events + gap_events
        has_files = "files" in channels or any(event["type"] == "file.change" for event in events)
        whole = {
            "schema_version": "target-evidence-v1",
            "run_id": run_id,
            "case_id": self.case_id,
            "assurance_level": "L2",
            "observed_channels": [*DEFAULT_CHANNELS, "files"] if has_files else list(DEFAULT_CHANNELS),
            "started_at": timestamp(start_ns),
            "finished_at": timestamp(end_ns),
            "events": self.events,
        }
        size = len(encoded) + len(msgspec.json.encode(gap_events))
        self.document, cuts = _within_limits(whole, size, source, limits)
        self._encoded_events = None if cuts or gaps else encoded
        self.findings += [cuts] if cuts else []

    def encoded_document(self) -> bytes:
        if self._encoded_events is None:
            return msgspec.json.encode(self.document)
        return msgspec.json.encode(self.document | {"events": msgspec.Raw(self._encoded_events)})

    @cached_property
    def capture_report(self) -> CaptureReport:
        return write_report(self.run_id, self.case_id, self._transcript, self.findings, self.events)

    @cached_property
    def report(self) -> dict[str, Json]:
        """The capture report as JSON."""
        report: dict[str, Json] = msgspec.to_builtins(self.capture_report)
        return report

    @property
    def final_response(self) -> str | None:
        """The outermost agent's last reply. It is redacted if the steps were."""
        return final_response(self._transcript.facts)


def refitted(document: dict[str, Json], report: dict[str, Json]) -> tuple[dict[str, Json], dict[str, Json]]:
    """A sealed document and its report, after a sweep: a placeholder can be longer than what it replaces."""
    events = document["events"]
    document, cuts = _within_limits(document, len(msgspec.json.encode(events)), events[-1]["source"])
    return document, add_finding(report, cuts) if cuts else report


def _within_limits(
    document: dict[str, Json], size: int, source: str, limits: Limits = CONTRACT_LIMITS
) -> tuple[dict[str, Json], Finding | None]:
    """`size` is that of the events' JSON."""
    fitted, run_id = fit(document["events"], size, limits), document["run_id"]
    if not (count := fitted.cut + fitted.dropped):
        return document, None
    cuts = finding("cut_to_limits", count=count, cut=fitted.cut, dropped=fitted.dropped, run_id=run_id)
    last = write_events([_gap(cuts, 0)], run_id, source, 0)[0] | {"occurred_at": document["finished_at"]}
    return document | {"events": renumber([*fitted.events, last], run_id)}, cuts


def _gap(found: Finding, time_ns: int) -> Fact:
    attributes: Event = {otel.DEGRADED: True, otel.FINDING: found.id, otel.DETAIL: found.message}
    return Fact("lifecycle", {"name": found.id, "status": "degraded"}, time_ns, None, attributes)


def split_runs(traces: Iterable[Sequence[Step]]) -> tuple[dict[str, list[Step]], dict[str, list[Step]]]:
    """The steps of each run in these traces; and for each run, the GenAI steps of its traces that name no run."""
    runs: dict[str, list[Step]] = {}
    strays: dict[str, list[Step]] = {}
    for steps in traces:
        owners = runs_of(steps)
        if len(set(owners)) == 1:
            runs.setdefault(owners[0], []).extend(steps)
            continue
        default = default_run(steps[0].trace_id)
        unnamed = [step for step, owner in zip(steps, owners, strict=True) if owner == default]
        # The bare spans around a named run, such as a web server's, are no run of their own.
        is_run = any(not _is_bare(step) for step in unnamed)
        for step, owner in zip(steps, owners, strict=True):
            if is_run or owner != default:
                runs.setdefault(owner, []).append(step)
        for owner, theirs in strays_of(steps, owners).items():
            strays.setdefault(owner, []).extend(step for step in theirs if not _is_bare(step))
    return runs, strays


def _is_bare(step: Step) -> bool:
    """An application's own span or log."""
    is_log = step.kind is Kind.NOTICE and bool(step.details)
    return (step.kind is Kind.OTHER or is_log) and not step.notes
