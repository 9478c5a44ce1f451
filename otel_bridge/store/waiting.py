"""Waits until a run's telemetry is whole.

A closed tree alone proves little: the first batch of an agent with no root span is closed too, and logs travel apart
from their spans. So a wait ends early only if the telemetry also shows the run's end, and all its content. Otherwise
it lasts until every batch that was open at the run's end is due.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

from otel_bridge.errors import StoreUnavailableError
from otel_bridge.processors.assembled_run import Run
from otel_bridge.processors.model.steps import Kind, Step
from otel_bridge.processors.report.findings import CONTENT_OFF
from otel_bridge.store.store import Store
from otel_bridge.web.blocking import in_thread

# How much of a call to an agent may lie outside its spans, for the network and the reply's encoding.
_SLACK_NS = 150_000_000
_POLL_SECONDS, _SLOWEST_POLL_SECONDS = 0.01, 0.1


@dataclass(frozen=True)
class WaitLimits:
    # SDKs batch spans for 5 s by default, and an export that fails is tried again after 1, 2 and 4 s.
    deadline_seconds: float = 15
    batch_seconds: float = 6
    quiet_seconds: float = 0.1


@dataclass(frozen=True, repr=False)
class AgentCall:
    """A call to an agent, by the bridge's clock."""

    start_ns: int
    end_ns: int
    answer: str | None
    # The agent was a process, with the run's id in its environment, and it has ended.
    has_exited: bool = False


class Ending(str, Enum):
    """What ended a wait."""

    COMPLETE = "complete"
    BATCH_DELAY = "batch_delay"
    DEADLINE = "deadline"


class _Seen(Enum):
    OPEN = 0
    CLOSED = 1
    WHOLE = 2
    SEALED = 3


async def wait_until_ended(store: Store, run_id: str, seconds: float) -> None:
    """Returns once the run is sealed or looks whole, or after `seconds`. The run need not exist yet."""

    def look() -> _Seen:
        # A run that a Target is still running has not ended, whatever its spans say.
        if not (report := store.report(run_id)) or not report["ended"]:
            return _Seen.OPEN
        return _Seen.SEALED if report["sealed"] else _judge(store.run(run_id), None)

    await _wait(store, run_id, WaitLimits(seconds), look, is_over=False)


async def wait_for_telemetry(store: Store, run_id: str, limits: WaitLimits, call: AgentCall) -> Ending:
    """For a run that the bridge started, from the moment when its agent answered."""
    return await _wait(store, run_id, limits, lambda: _judge(store.run(run_id), call), is_over=True)


async def _wait(store: Store, run_id: str, limits: WaitLimits, look: Callable[[], _Seen], *, is_over: bool) -> Ending:
    began = changed = time.monotonic()
    version, seen = 0, _Seen.OPEN
    while True:
        now = time.monotonic()
        try:
            if (latest := await in_thread(store.version, run_id)) != version:
                version, changed = latest, time.monotonic()
                seen = await in_thread(look)
        except StoreUnavailableError:
            # The exporters are being told to try again too, so their batches are late.
            version, seen = -1, _Seen.OPEN
        # Where nobody has said that the run is over, each arrival may be followed by another batch.
        batches_due = (began if is_over else changed) + limits.batch_seconds
        is_quiet = now - changed >= limits.quiet_seconds
        if seen is _Seen.SEALED or (is_quiet and seen is _Seen.WHOLE):
            return Ending.COMPLETE
        if is_quiet and seen is _Seen.CLOSED and now >= batches_due:
            return Ending.BATCH_DELAY
        if now - began >= limits.deadline_seconds:
            return Ending.DEADLINE
        await asyncio.sleep(min(max(_POLL_SECONDS, (now - changed) / 20), _SLOWEST_POLL_SECONDS))


def is_open(run: Run) -> bool:
    """Whether its findings say that nothing came, or that a record's parent is missing."""
    return any(finding.id in ("no_telemetry", "run_not_ended") for finding in run.findings)


def _judge(run: Run | None, call: AgentCall | None) -> _Seen:
    if run is None or is_open(run):
        return _Seen.OPEN
    spans = [step for step in run.steps if step.kind <= Kind.AGENT]
    if call and call.has_exited and spans and all(span.export_run_id == run.run_id for span in spans):
        return _Seen.WHOLE
    # Content that seems to be switched off may be in logs that are still on their way.
    if not spans or any(finding.id in (CONTENT_OFF, "no_genai_spans") for finding in run.findings):
        return _Seen.CLOSED
    if call is None:
        return _Seen.WHOLE if _ends_with_a_root(spans) else _Seen.CLOSED
    is_whole = _covers(spans, call) and (_ends_with_a_root(spans) or _says(run, call.answer))
    return _Seen.WHOLE if is_whole else _Seen.CLOSED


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
    return answer is not None and (run.final_response or "").strip() == answer.strip()
