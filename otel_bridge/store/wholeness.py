"""Judges from a run's telemetry whether all of it has arrived."""

from dataclasses import dataclass
from enum import Enum

from otel_bridge.processors.assembled_run import Run
from otel_bridge.processors.model.steps import Kind, Step
from otel_bridge.processors.report.catalogue import CONTENT_OFF

# How much of a call to an agent may lie outside its spans, for the network and the reply's encoding.
_SLACK_NS = 150_000_000


@dataclass(frozen=True, repr=False)
class AgentCall:
    """A call to an agent, by the bridge's clock."""

    start_ns: int
    end_ns: int
    answer: str | None
    # The agent was a process, with the run's id in its environment, and it has ended.
    has_exited: bool = False


class Seen(Enum):
    OPEN = 0
    CLOSED = 1
    WHOLE = 2
    SEALED = 3


def is_open(run: Run) -> bool:
    """Whether its findings say that nothing came, or that a record's parent is missing."""
    return any(finding.id in ("no_telemetry", "run_not_ended") for finding in run.findings)


def judge(run: Run | None, call: AgentCall | None) -> Seen:
    if run is None or is_open(run):
        return Seen.OPEN
    spans = [step for step in run.steps if step.is_span]
    if call and call.has_exited and spans and all(span.export_run_id == run.run_id for span in spans):
        return Seen.WHOLE
    # Content that seems to be switched off may be in logs that are still on their way.
    if not spans or any(finding.id in (CONTENT_OFF, "no_genai_spans") for finding in run.findings):
        return Seen.CLOSED
    if call is None:
        return Seen.WHOLE if _ends_with_a_root(spans) else Seen.CLOSED
    is_whole = _covers(spans, call) and (_ends_with_a_root(spans) or _says(run, call.answer))
    return Seen.WHOLE if is_whole else Seen.CLOSED


def _ends_with_a_root(spans: list[Step]) -> bool:
    """Whether the last span at the top holds others, as a request's or an agent's does, and is no mere step."""
    known = {(span.trace_id, span.span_id) for span in spans}
    tops = (span for span in spans if (span.trace_id, span.parent_id) not in known)
    last = max(tops, key=lambda span: span.end_ns, default=None)
    if last is None or last.kind in (Kind.MODEL, Kind.TOOL):
        return False
    children = [span for span in spans if span.parent_id == last.span_id]
    if last.remote_parent and not any(span.kind in (Kind.MODEL, Kind.AGENT) for span in spans):
        return False  # A tool's server, which has flushed before the agent that called it.
    if last.parent_id and not last.remote_parent and any(child.run_id for child in children):
        return False  # Every span names the run, so naming it doesn't make this one its top.
    return last.kind is Kind.AGENT or bool(children)


def _covers(spans: list[Step], call: AgentCall) -> bool:
    """Whether the spans reach the call's end: by the clock, or, since two hosts' clocks differ, by their length."""
    start_ns, end_ns = min(span.start_ns or span.end_ns for span in spans), max(span.end_ns for span in spans)
    return abs(call.end_ns - end_ns) <= _SLACK_NS or end_ns - start_ns >= call.end_ns - call.start_ns - _SLACK_NS


def _says(run: Run, answer: str | None) -> bool:
    """Whether the telemetry gives the answer. The bridge records it by hand too, which proves nothing."""
    if answer is None:
        return False
    said = Run(run.run_id, [step for step in run.steps if step.kind is not Kind.MANUAL]).final_response
    return (said or "").strip() == answer.strip()
