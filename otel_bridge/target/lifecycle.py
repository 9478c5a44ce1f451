"""The life of every run that the bridge starts: reserve its id, save as it goes, wait for its telemetry, and seal."""

import asyncio
import logging
import time
import traceback
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from otel_bridge.errors import StoreError, StoreUnavailableError
from otel_bridge.processors.assembly.earlier_turns import vouchers
from otel_bridge.processors.inprocess.collector import EvidenceCollector
from otel_bridge.processors.inprocess.journal import Journal
from otel_bridge.processors.inprocess.whole_documents import BoundedEvidenceStore
from otel_bridge.processors.masking.batches import Batch
from otel_bridge.processors.model.ids import UNASSIGNED_CASE
from otel_bridge.processors.model.jsontext import Json, load, valid_text
from otel_bridge.processors.model.steps import Kind, Loss, Step, notice
from otel_bridge.redaction import Redactor
from otel_bridge.store import Store
from otel_bridge.store.waiting import Ending, WaitLimits, wait_for_telemetry
from otel_bridge.store.wholeness import AgentCall, is_open
from otel_bridge.target.agents.environment import RunContext
from otel_bridge.target.agents.interface import Agent, AgentFailedError
from otel_bridge.target.protocol.invocation import Answer
from otel_bridge.web.blocking import in_thread

# Marks the messages that the bridge itself passed between the evaluator and the agent.
BOUNDARY = "otel_bridge.boundary"
# A crash loses at most this much of what was recorded in this process.
SAVE_SECONDS = 0.5
# How long a span in this process may outlive its agent's answer.
GRACE_SECONDS = 1.0
# How long the caller is kept waiting for a store that can't seal. The attempts go on without it.
SEAL_SECONDS = 30.0
_RETRY_SECONDS = 0.5
_POLL_SECONDS = 0.01
# What an older turn gave stays marked as known only from history.
_TURNS_COMPARED = 200

log = logging.getLogger("otel_bridge.target.runs")


class RunFailedError(Exception):
    """The agent failed, and its run is sealed. The message is the cause, redacted: for a log, never for a caller."""


@dataclass(kw_only=True, repr=False, eq=False)
class Lifecycle:
    """Starts the runs of one agent. `reserve` works on any thread; all else belongs to one event loop."""

    agent: Agent
    store: Store
    redactor: Redactor
    # This process's name in the store, by which its runs are sealed if it dies.
    owner: str
    timeout_seconds: float | None = None
    wait: WaitLimits = field(default_factory=WaitLimits)
    # False at L1, where nothing is kept of what a run held.
    has_evidence: bool = True
    # How many runs keep their evidence. None is all.
    max_runs: int | None = None
    # It gets each sealed document too.
    copies: BoundedEvidenceStore | None = None
    _sealing: set["asyncio.Task[None]"] = field(default_factory=set, init=False)
    _late_writer: ThreadPoolExecutor = field(
        default_factory=lambda: ThreadPoolExecutor(1, "otel-bridge-late"), init=False
    )

    def reserve(
        self, run: RunContext, text: str | None = None, *, labels: Mapping[str, Json] | None = None
    ) -> "StartedRun | None":
        """Takes the run's id, and stores its beginning. None if the id was ever used. Raises StoreError.

        `text` is the agent's input. It is None for an agent that has its own input and output, and gives no answer.
        """
        observe = self.agent.collector(run, self.redactor)
        # Until the run is sealed, what is late waits in the journal.
        observe.journal.on_late = lambda journal: None
        if not self.has_evidence:
            observe.note(Loss.NOT_OBSERVABLE, "this Target is L1, so it collects no evidence.")
        elif labels:
            observe.label(labels)
        opening = []
        if self.agent.is_traced:
            opening.append(Batch(run.trace_id, [_opening(run, is_one_run=text is not None)]))
            if text is not None:
                observe.message("user", text, **{BOUNDARY: "input"})
        observe.journal.hand_over(opening.append)
        if not self.store.reserve(run.run_id, self.owner, opening, session=run.session_id or ""):
            return None
        if run.session_id:
            # The store sweeps what it keeps by itself. This is for the log, and for what the agent reads back.
            with suppress(StoreError):
                if stored := self.store.stored(run.run_id):
                    observe.journal.learn(stored.head.knowledge.secrets)
        return StartedRun(run, text, observe)

    async def conduct(self, started: "StartedRun") -> Answer:
        """Runs the agent, and seals its run whatever happens, also on being cancelled.

        Raises RunFailedError, or StoreError if the run is not sealed yet.
        """
        saving = asyncio.create_task(self._keep_saving(started.observe.journal))
        try:
            return await self._record(started)
        except asyncio.CancelledError:
            started.observe.note(Loss.INTERRUPTED, "the Target stopped before the run ended.")
            started.observe.error("The Target stopped before the run ended.")
            raise
        finally:
            saving.cancel()
            await self._seal_in_time(started.observe)

    async def stop(self) -> None:
        """Gives the seals that still fail a last while. The next start seals what is left, as interrupted."""
        if self._sealing:
            await asyncio.wait(self._sealing, timeout=2 * _RETRY_SECONDS)
        for task in self._sealing:
            task.cancel()
        await asyncio.gather(*self._sealing, return_exceptions=True)
        await in_thread(self._late_writer.shutdown)

    async def _record(self, started: "StartedRun") -> Answer:
        agent, observe, start_ns = self.agent, started.observe, time.time_ns()
        try:
            answer = await self._ask(started)
        except Exception as error:
            recorded, cause = _accounts_of(error)
            if self.has_evidence:
                observe.error(recorded)
            if not isinstance(error, AgentFailedError) or error.has_started:
                await self._wait(observe, AgentCall(start_ns, time.time_ns(), None, agent.is_process))
            raise RunFailedError(await in_thread(observe.journal.redacted, cause)) from None
        said = answer.final_response or None
        if said and agent.is_traced:
            observe.message("assistant", said, **{BOUNDARY: "answer"})
        await self._wait(observe, AgentCall(start_ns, time.time_ns(), said, agent.is_process))
        if answer.usage or answer.metadata:
            usage, metadata = await in_thread(observe.journal.redacted, [answer.usage, answer.metadata])
            return Answer(answer.final_response, usage, metadata)
        return answer

    async def _ask(self, started: "StartedRun") -> Answer:
        asking = self.agent.ask(started.text or "", started.run, started.observe)
        try:
            answer = await asyncio.wait_for(asking, self.timeout_seconds)
        except asyncio.TimeoutError:
            fate = "was stopped" if self.agent.is_process else "may still be running"
            started.observe.note(Loss.INTERRUPTED, f"the agent ran out of time, and {fate}.")
            raise AgentFailedError(f"The agent did not answer within {self.timeout_seconds:g} s.") from None
        if started.text is not None and not answer.final_response.strip():
            raise AgentFailedError("The agent's answer is blank.")
        return answer

    async def _wait(self, observe: EvidenceCollector, call: AgentCall) -> None:
        """For the rest of the run's records: in this process its open spans, and else its telemetry."""
        if not self.agent.is_traced:
            deadline = time.monotonic() + GRACE_SECONDS
            while any(observe.journal.open_spans) and time.monotonic() < deadline:
                await asyncio.sleep(_POLL_SECONDS)
            return
        ending = await wait_for_telemetry(self.store, observe.run_id, self.wait, call)
        waited_ms = (time.time_ns() - call.end_ns) // 1_000_000
        observe.lifecycle("telemetry_wait", ending.value, **{"otel_bridge.waited_ms": waited_ms})
        if ending is Ending.DEADLINE and not await in_thread(self._is_known_to_be_open, observe.run_id):
            seconds = self.wait.deadline_seconds
            observe.note(Loss.INTERRUPTED, f"the wait for its telemetry was given up after {seconds:g} s.")

    def _is_known_to_be_open(self, run_id: str) -> bool:
        """Such a run has a finding already, which says more."""
        try:
            run = self.store.run(run_id)
        except StoreUnavailableError:
            return False
        return run is not None and is_open(run)

    async def _keep_saving(self, journal: Journal) -> None:
        while True:
            await asyncio.sleep(SAVE_SECONDS)
            # The steps stay in the journal until they are stored.
            with suppress(StoreError):
                await in_thread(self._save, journal)

    async def _seal_in_time(self, observe: EvidenceCollector) -> None:
        sealing = asyncio.create_task(self._seal_once_possible(observe))
        self._sealing.add(sealing)
        sealing.add_done_callback(self._sealing.discard)
        await asyncio.wait([sealing], timeout=SEAL_SECONDS)
        if not sealing.done():
            raise StoreUnavailableError(f"{observe.run_id} could not be sealed within {SEAL_SECONDS:g} s")
        sealing.result()

    async def _seal_once_possible(self, observe: EvidenceCollector) -> None:
        has_warned = False
        while True:
            try:
                return await in_thread(self._seal, observe)
            except StoreUnavailableError as error:
                if not has_warned:
                    log.warning("could not seal %s yet, and will keep trying: %s", observe.run_id, error)
                has_warned = True
            await asyncio.sleep(_RETRY_SECONDS)

    def _seal(self, observe: EvidenceCollector) -> None:
        """Safe to repeat."""
        journal = observe.journal
        observe.close()
        self._save(journal)
        self._vouch_for_earlier_turns(observe.run_id)
        self.store.seal(
            observe.run_id, source=observe.telemetry_source, channels=observe.observed_channels, limits=observe.limits
        )
        journal.on_late = self._save_late
        self._save(journal, late=True)
        if self.copies is not None and (document := self.store.document(observe.run_id)):
            try:
                self.copies.put(observe.run_id, load(document.decode()))
            except Exception as error:
                log.error("the evidence option's store did not take %s: %s", observe.run_id, type(error).__name__)
        if self.max_runs:
            self.store.keep_newest(self.max_runs)

    def _vouch_for_earlier_turns(self, run_id: str) -> None:
        if not (turns := self.store.earlier_turns(run_id)[-_TURNS_COMPARED:]) or not (run := self.store.run(run_id)):
            return
        earlier = ((turn, found[0]["events"]) for turn in reversed(turns) if (found := self.store.read(turn)))
        step = notice(run_id=run_id)
        step.details = tuple(vouchers(run.events, earlier))
        if step.details:
            self.store.write([Batch(run_id, [step])])

    def _save(self, journal: Journal, *, late: bool = False) -> None:
        journal.hand_over(lambda batch: self.store.write([batch]), late=late)

    def _save_late(self, journal: Journal) -> None:
        """Called on the agent's thread."""

        def save() -> None:
            try:
                self._save(journal, late=True)
            except StoreError as error:
                log.warning("could not keep late records of %s: %s", journal.run_id, error)

        try:
            self._late_writer.submit(save)
        except RuntimeError:
            # The Target has stopped.
            journal.on_late = None
            journal.warn_of_late()


@dataclass(frozen=True, repr=False)
class StartedRun:
    """A run whose id is taken. What the bridge itself sees of it goes to `observe`, which redacts it."""

    run: RunContext
    text: str | None
    observe: EvidenceCollector


def _opening(run: RunContext, *, is_one_run: bool) -> Step:
    """An agent that was given no input may be a whole suite, so the runs and cases that it names itself stand."""
    now = time.time_ns()
    step = Step(run.trace_id, run.span_id, run.caller_span_id, now, now, Kind.OPENED)
    if is_one_run:
        step.run_id, step.case_id = run.run_id, run.case_id
    else:
        step.export_run_id = run.run_id
        step.case_id = "" if run.case_id == UNASSIGNED_CASE else run.case_id
    return step


def _accounts_of(error: BaseException) -> tuple[str | BaseException, str]:
    """What the evidence should say of a failure, and what a log should. Neither is redacted yet."""
    if isinstance(error, AgentFailedError):
        if error.raised is None:
            return f"{error}\n{error.output}".strip(), str(error)
        error = error.raised
    return error, valid_text("".join(traceback.format_exception(error)))
