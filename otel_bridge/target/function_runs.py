"""Runs a Python agent for one invocation, stores its evidence as it comes, and seals it."""

import asyncio
import logging
import time
import traceback
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from otel_bridge.display import pieces
from otel_bridge.errors import StoreError
from otel_bridge.processors.inprocess.collector import EvidenceCollector
from otel_bridge.processors.inprocess.journal import Journal
from otel_bridge.processors.masking.batches import Batch
from otel_bridge.processors.model.jsontext import valid_text
from otel_bridge.processors.model.python_values import json_value
from otel_bridge.processors.model.steps import Kind, Loss, Step
from otel_bridge.redaction import Redactor
from otel_bridge.store import Store
from otel_bridge.target.admission import RunFailedError
from otel_bridge.target.agents.function import FunctionAgent, FunctionCall
from otel_bridge.target.protocol.context import InvocationContext
from otel_bridge.target.protocol.invocation import Answer, Invocation, sampled
from otel_bridge.target.server_options import EvidenceOptions
from otel_bridge.web.blocking import in_thread

# A crash loses at most this much of a run.
SAVE_SECONDS = 0.5
# How long a cancelled agent, or a span that outlives `invoke`, is given to end.
GRACE_SECONDS = 1.0
_POLL_SECONDS = 0.01

_log = logging.getLogger("otel_bridge.target.runs")


class CutOffError(Exception):
    """The run was ended for the agent."""


@dataclass(kw_only=True, repr=False, eq=False)
class Runs:
    agent: FunctionAgent
    store: Store
    owner: str
    redactor: Redactor
    # None at L1.
    evidence: EvidenceOptions | None
    timeout_seconds: float | None
    _late_writer: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1, "otel-bridge-late"))

    def reserve(self, invocation: Invocation) -> bool:
        # The time keeps a run that crashed at once from seeming to be of 1970.
        now, ids = time.time_ns(), (invocation.run_id, invocation.case_id)
        start = Step("", "", "", now, now, Kind.NOTICE, *ids)
        return self.store.reserve(invocation.run_id, self.owner, [Batch([_heading(*ids), start])])

    async def execute(self, invocation: Invocation) -> Answer:
        options = self.evidence or EvidenceOptions()
        collector = EvidenceCollector(
            run_id=invocation.run_id,
            case_id=invocation.case_id,
            source=options.source,
            observed_channels=options.observed_channels,
            redaction=self.redactor,
        )
        # Until the run is sealed, what is late waits in the journal.
        collector.journal.on_late = lambda journal: None
        call = self.agent.start(self._context(invocation, collector), invocation.traceparent)
        ended = asyncio.wrap_future(call.outcome)
        try:
            outcome = await self._outcome(call, ended, collector.journal)
        except asyncio.CancelledError:
            call.cancel()
            ended.cancel()
            with suppress(RunFailedError):
                await in_thread(self._finish, collector, CutOffError("the Target stopped before the run ended."))
            raise
        try:
            return await in_thread(self._finish, collector, outcome)
        except RunFailedError:
            raise RunFailedError(still_running=ended) from None

    def close(self) -> None:
        self.agent.close()
        self._late_writer.shutdown()

    def _context(self, invocation: Invocation, collector: EvidenceCollector) -> InvocationContext:
        metadata = dict(invocation.metadata)
        # An agent may continue the trace by itself, and its SDK records nothing below an unsampled parent.
        if traceparent := sampled(metadata.get("traceparent")):
            metadata["traceparent"] = traceparent
        observe = collector if self.evidence else None
        return InvocationContext(invocation.run_id, invocation.case_id, invocation.text, metadata, observe)

    async def _outcome(self, call: FunctionCall, ended: "asyncio.Future[object]", journal: Journal) -> object:
        deadline = time.monotonic() + (self.timeout_seconds or float("inf"))
        while not ended.done() and (left := deadline - time.monotonic()) > 0:
            await asyncio.wait([ended], timeout=min(left, SAVE_SECONDS))
            if not ended.done():
                # The steps stay in the journal, and sealing tries again.
                with suppress(StoreError):
                    await in_thread(self._save, journal)
        if not ended.done():
            call.cancel()
            if call.task:
                await asyncio.wait([ended], timeout=GRACE_SECONDS)
            return CutOffError(f"the run passed its time limit of {self.timeout_seconds:g} s.")
        deadline = time.monotonic() + GRACE_SECONDS
        while any(journal.open_spans) and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
        return ended.result()

    def _finish(self, collector: EvidenceCollector, outcome: object) -> Answer:
        """Seals the run, whatever its outcome."""
        journal = collector.journal
        try:
            return _answer(outcome, journal)
        except BaseException as error:
            self._record_failure(collector, error)
            raise RunFailedError from None
        finally:
            if not self.evidence:
                collector.note(Loss.NOT_OBSERVABLE, "this Target is L1, so it collects no evidence.")
            collector.close()
            self._save(journal)
            self.store.seal(collector.run_id, source=collector.telemetry_source, channels=collector.observed_channels)
            journal.on_late = self._save_late
            self._save(journal, late=True)
            if self.evidence and self.evidence.max_runs:
                self.store.keep_newest(self.evidence.max_runs)

    def _record_failure(self, collector: EvidenceCollector, error: BaseException) -> None:
        if isinstance(error, CutOffError):
            collector.note(Loss.INTERRUPTED, str(error))
            cause = message = f"Cut off: {error}"
        else:
            cause, message = valid_text("".join(traceback.format_exception(error))), ""
        if self.evidence:
            collector.error(message or error)
        # Indented and spelled out, so that an agent's text can't pass for a line of the log.
        printable = "".join(text for _, text in pieces(collector.journal.redacted(cause)))
        _log.error("%s failed:\n  %s", collector.run_id, "\n  ".join(printable.splitlines()))

    def _save(self, journal: Journal, *, late: bool = False) -> None:
        def write(batch: Batch) -> None:
            self.store.write([Batch([_heading(journal.run_id, journal.case_id), *batch.steps], batch.learned)])

        journal.hand_over(write, late=late)

    def _save_late(self, journal: Journal) -> None:
        """Called on the agent's thread."""

        def save() -> None:
            try:
                if not self.store.is_deleted(journal.run_id):
                    self._save(journal, late=True)
            except StoreError as error:
                _log.warning("could not keep late records of %s: %s", journal.run_id, error)

        try:
            self._late_writer.submit(save)
        except RuntimeError:
            journal.warn_of_late()


def _heading(run_id: str, case_id: str) -> Step:
    """A batch that starts with a step of no trace is stored under its run. Many runs may share the caller's trace."""
    return Step("", "", "", 0, 0, Kind.NOTICE, run_id, case_id)


def _answer(outcome: object, journal: Journal) -> Answer:
    if isinstance(outcome, BaseException):
        raise outcome
    result: Mapping[str, Any] = outcome if isinstance(outcome, Mapping) else {}
    if not (isinstance(text := result.get("final_response"), str) and text.strip()):
        raise ValueError("invoke must return a mapping whose 'final_response' is text that is not blank")
    usage, metadata = (journal.redacted(json_value(result.get(key))) for key in ("usage", "metadata"))
    return Answer(
        valid_text(str(text)),
        usage if isinstance(usage, dict) else None,
        metadata if isinstance(metadata, dict) else {},
    )
