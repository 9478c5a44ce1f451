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
from otel_bridge.store.store import Store
from otel_bridge.store.tables import State
from otel_bridge.store.wholeness import AgentCall, Seen, judge
from otel_bridge.web.blocking import in_thread

_RETRY_SECONDS = 0.1


@dataclass(frozen=True)
class WaitLimits:
    # SDKs batch spans for 5 s by default, and an export that fails is tried again after 1, 2 and 4 s.
    deadline_seconds: float = 15
    batch_seconds: float = 6
    quiet_seconds: float = 0.1


class Ending(str, Enum):
    """What ended a wait."""

    COMPLETE = "complete"
    BATCH_DELAY = "batch_delay"
    DEADLINE = "deadline"


class _Follower:
    """Judges a run at each change. In a shared trace most changes are other runs', and cost no assembly."""

    def __init__(self, store: Store, run_id: str, call: AgentCall | None) -> None:
        self._store, self._run_id, self._call = store, run_id, call
        self._version = 0
        self._shape: tuple[int, int] | None = None
        self.seen, self.changed = Seen.OPEN, time.monotonic()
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
            self._shape, self.seen = None, Seen.SEALED if state is State.SEALED else Seen.OPEN
        elif (shape := (len(stored.steps), len(stored.strays))) != self._shape:
            self._shape, self.changed = shape, time.monotonic()
            run = stored.assemble()
            self.seen = judge(run, self._call)
            self._assembled = (run, stored.head.scope.version) if run and stored.head.state is State.LIVE else None

    def forget(self) -> None:
        self._version, self._shape, self.seen = 0, None, Seen.OPEN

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
                Seen.SEALED: (looked, Ending.COMPLETE),
                Seen.WHOLE: (quiet, Ending.COMPLETE),
                Seen.CLOSED: (max(quiet, batches_due), Ending.BATCH_DELAY),
                Seen.OPEN: (math.inf, Ending.DEADLINE),
            }[follower.seen]
            if looked >= min(end, deadline):
                return ending if looked >= end else Ending.DEADLINE
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(arrived.wait(), min(end, deadline) - time.monotonic())
