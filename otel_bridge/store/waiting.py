"""Waits until a run's telemetry is whole.

A closed tree alone proves little: the first batch of an agent with no root span is closed too, and logs travel apart
from their spans. So a wait ends early only if the telemetry also shows the run's end, and all its content. Otherwise
it lasts until every batch that was open at the run's end is due.
"""

import asyncio
import math
import time
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from functools import partial

import msgspec

from otel_bridge.errors import StoreUnavailableError
from otel_bridge.processors.assembled_run import Run
from otel_bridge.processors.model.steps import Kind, Step
from otel_bridge.processors.report.catalogue import CONTENT_OFF
from otel_bridge.store.store import Store
from otel_bridge.store.tables import State
from otel_bridge.web.blocking import in_thread

# How much of a call to an agent may lie outside its spans, for the network and the reply's encoding.
_SLACK_NS = 150_000_000
_RETRY_SECONDS = 0.1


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


class _Follower:
    """Judges a run at each change. In a shared trace most changes are other runs', and cost no assembly."""

    def __init__(self, store: Store, run_id: str, call: AgentCall | None) -> None:
        self._store, self._run_id, self._call = store, run_id, call
        self._version = 0
        self._shape: tuple[int, int] | None = None
        self.seen, self.changed = _Seen.OPEN, time.monotonic()
        # The live run as it was last assembled, and its version then.
        self._assembled: tuple[Run, int] | None = None

    def look(self) -> None:
        state, version = self._store.standing(self._run_id)
        if version == self._version:
            return
        self._version = version
        # A run that a Target is still running has not ended, whatever its spans say.
        is_judged = state is State.LIVE or (state is State.RUNNING and self._call is not None)
        if not (is_judged and (stored := self._store.stored(self._run_id))):
            self._shape, self.seen = None, _Seen.SEALED if state is State.SEALED else _Seen.OPEN
        elif (shape := (len(stored.steps), len(stored.strays))) != self._shape:
            self._shape, self.changed = shape, time.monotonic()
            run = stored.assemble()
            self.seen = _judge(run, self._call)
            self._assembled = (run, stored.head.scope.version) if run and stored.head.state is State.LIVE else None

    def forget(self) -> None:
        self._version, self._shape, self.seen = 0, None, _Seen.OPEN

    def document(self) -> bytes | None:
        if self._assembled and self._assembled[1] == self._store.version(self._run_id):
            return msgspec.json.encode(self._assembled[0].document)
        return self._store.document(self._run_id)


async def document_once_ended(store: Store, run_id: str, seconds: float) -> bytes | None:
    """The document, once the run is sealed or looks whole, or after `seconds`. The run need not exist yet."""
    follower = _Follower(store, run_id, None)
    await _wait(store, run_id, WaitLimits(seconds), follower, is_over=False)
    return await in_thread(follower.document)


async def wait_for_telemetry(store: Store, run_id: str, limits: WaitLimits, call: AgentCall) -> Ending:
    """For a run that the bridge started, from the moment when its agent answered."""
    return await _wait(store, run_id, limits, _Follower(store, run_id, call), is_over=True)


async def _wait(store: Store, run_id: str, limits: WaitLimits, follower: _Follower, *, is_over: bool) -> Ending:
    loop, arrived, began = asyncio.get_running_loop(), asyncio.Event(), time.monotonic()
    deadline = began + limits.deadline_seconds
    with store.watching(run_id, partial(loop.call_soon_threadsafe, arrived.set)):
        while True:
            # Word from another process takes a moment, so the end of a wait rests on a last look.
            looked = time.monotonic()
            arrived.clear()
            try:
                await in_thread(follower.look)
            except StoreUnavailableError:
                # The exporters are being told to try again too, so their batches are late.
                follower.forget()
                loop.call_later(_RETRY_SECONDS, arrived.set)
            quiet = follower.changed + limits.quiet_seconds
            # Where nobody has said that the run is over, each arrival may be followed by another batch.
            batches_due = (began if is_over else follower.changed) + limits.batch_seconds
            end, ending = {
                _Seen.SEALED: (looked, Ending.COMPLETE),
                _Seen.WHOLE: (quiet, Ending.COMPLETE),
                _Seen.CLOSED: (max(quiet, batches_due), Ending.BATCH_DELAY),
                _Seen.OPEN: (math.inf, Ending.DEADLINE),
            }[follower.seen]
            if looked >= min(end, deadline):
                return ending if looked >= end else Ending.DEADLINE
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(arrived.wait(), min(end, deadline) - time.monotonic())


def is_open(run: Run) -> bool:
    """Whether its findings say that nothing came, or that a record's parent is missing."""
    return any(finding.id in ("no_telemetry", "run_not_ended") for finding in run.findings)


def _judge(run: Run | None, call: AgentCall | None) -> _Seen:
    if run is None or is_open(run):
        return _Seen.OPEN
    spans = [step for step in run.steps if step.is_span]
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
    """Whether the telemetry gives the answer. The bridge records it by hand too, which proves nothing."""
    if answer is None:
        return False
    said = Run(run.run_id, [step for step in run.steps if step.kind is not Kind.MANUAL]).final_response
    return (said or "").strip() == answer.strip()
