"""A run that the bridge starts, from taking its id to sealing it."""

import time
from collections.abc import Sequence

from otel_bridge.processors.assembled_run import DEFAULT_CHANNELS, DEFAULT_SOURCE
from otel_bridge.processors.inprocess.collector import EvidenceCollector
from otel_bridge.processors.masking.batches import Batch
from otel_bridge.processors.model.steps import Kind, Loss, Step
from otel_bridge.redaction import Redactor
from otel_bridge.store import Store
from otel_bridge.store.waiting import AgentCall, Ending, WaitLimits, is_open, wait_for_telemetry
from otel_bridge.target.agents.environment import RunContext
from otel_bridge.web.blocking import in_thread


class Recording:
    """What the bridge itself sees goes to `observe`, which redacts it. The agent's telemetry comes by the receivers."""

    def __init__(
        self,
        store: Store,
        redactor: Redactor,
        run: RunContext,
        channels: Sequence[str] = DEFAULT_CHANNELS,
        source: str = DEFAULT_SOURCE,
    ) -> None:
        self.run, self._store = run, store
        self.observe = EvidenceCollector(
            run_id=run.run_id, case_id=run.case_id, observed_channels=channels, redaction=redactor
        )
        self.observe.telemetry_source = source

    def reserve(self, owner: str, *, is_traced: bool = True) -> bool:
        """Takes the run's id, opens its trace and stores what was observed so far. False if the id was ever used."""
        run, now = self.run, time.time_ns()
        opened = Step(run.trace_id, run.span_id, "", now, now, Kind.OPENED, run.run_id, run.case_id)
        opening = [Batch([opened])] if is_traced else []
        self.observe.journal.hand_over(opening.append)
        return self._store.reserve(run.run_id, owner, opening)

    def save(self) -> None:
        self.observe.journal.hand_over(lambda batch: self._store.write([batch]))

    async def wait(self, limits: WaitLimits, call: AgentCall) -> None:
        """Waits for the rest of the telemetry. Then records what ended the wait."""
        run_id = self.run.run_id
        ending = await wait_for_telemetry(self._store, run_id, limits, call)
        waited_ms = (time.time_ns() - call.end_ns) // 1_000_000
        self.observe.lifecycle("telemetry_wait", ending.value, **{"otel_bridge.waited_ms": waited_ms})
        # An open run has a finding that says more.
        if ending is Ending.DEADLINE and not ((run := await in_thread(self._store.run, run_id)) and is_open(run)):
            seconds = limits.deadline_seconds
            self.observe.note(Loss.INTERRUPTED, f"the wait for its telemetry was given up after {seconds:g} s.")

    def seal(self) -> None:
        observe = self.observe
        observe.journal.close(time.time_ns())
        self.save()
        self._store.seal(self.run.run_id, source=observe.telemetry_source, channels=observe.observed_channels)
