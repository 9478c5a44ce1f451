"""The pipeline for what arrives: decode, read, redact, commit. Both protocols, and every worker, call it."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from copy import copy
from typing import NamedTuple, get_args

from msgspec.structs import replace

from otel_bridge.config import Config
from otel_bridge.errors import StoreUnavailableError
from otel_bridge.otlp import Export, Signal, UndecodableError, decode
from otel_bridge.processors.masking.batches import Batch, BatchReader
from otel_bridge.processors.masking.telemetry import Scrubber
from otel_bridge.processors.model.attribution import named_run
from otel_bridge.processors.model.records import Origin, Record
from otel_bridge.receiver.turn_taking import Turns
from otel_bridge.redaction import Redactor, Secret
from otel_bridge.store import Store
from otel_bridge.store.outbox import Outgoing

_log = logging.getLogger(__name__)
# Below this, a commit, a thread or a process of its own would cost about as much as reading the export.
SMALL_BYTES = 256 << 10


class Outcome(NamedTuple):
    accepted: int = 0
    rejected: int = 0
    # Why the first rejected record was.
    reason: str = ""
    redacted: int = 0
    named_runs: frozenset[str] = frozenset()
    # Why the export was refused whole.
    fault: UndecodableError | StoreUnavailableError | None = None


class _Prepared(NamedTuple):
    outcome: Outcome
    batches: Sequence[Batch] = ()
    outgoing: Sequence[Outgoing] = ()


class Ingest:
    """Thread-safe. What a method has taken is durable once it returns."""

    # How many calls of `take` can run side by side.
    lanes = 1

    def __init__(self, config: Config, store: Store, read_token: str) -> None:
        self.redactor = Redactor(config.processors.redaction, key=store.key, known_values=[read_token, *config.secrets])
        self._store, self._reader = store, BatchReader(self.redactor)
        self._forwarded = [signal for signal in get_args(Signal) if signal in config.forwarded_signals]
        self._scrubber = Scrubber(
            self.redactor, content=not config.exporters.otlp or config.exporters.otlp.content != "none"
        )
        self._turns = Turns()

    def take(self, exports: Sequence[Export]) -> list[Outcome]:
        """Stores them in one commit. It never raises: an export that was not taken has a fault."""
        is_large = any(len(export.body) >= SMALL_BYTES for export in exports)
        with ExitStack() as turn:
            if is_large:
                turn.enter_context(self._turns.take())
            prepared = [self._prepare(export) for export in exports]
            # Where commits can overlap, they should. Elsewhere, packing the rows is only more work for the interpreter.
            if not self._store.database.has_one_writer:
                turn.close()
            try:
                self._commit(prepared)
            except Exception as error:
                return [Outcome(fault=one.outcome.fault or _retryable(error)) for one in prepared]
        return [one.outcome for one in prepared]

    def take_records(self, records: Sequence[Record], secrets: Sequence[str] = ()) -> Outcome:
        """For records made in this process. Raises StoreUnavailableError.

        `secrets` came with them in some other way, such as in a header, and are swept from their runs.
        """
        outgoing: list[Outgoing] = []
        for signal in self._forwarded:
            from otel_bridge.forwarding.outgoing import copy_records

            of_signal = [record for record in records if record.is_log == (signal == "logs")]
            outgoing += copy_records(signal, of_signal, self._scrubber)
        known = frozenset().union(*(self.redactor.learn(secret, trusted=False) for secret in secrets))
        prepared = self._read(list(records), outgoing, known)
        self._commit([prepared])
        return prepared.outcome

    def run_named_by(self, origin: Origin) -> str | None:
        """The run that an export's resource or headers name."""
        return min(self._read([_refused(origin, "unread")]).outcome.named_runs, default=None)

    def note_refusal(self, origin: Origin, reason: str) -> None:
        """Tells a run's report that a whole export for it was refused. Raises StoreUnavailableError."""
        self.take_records([_refused(origin, reason)])

    def close(self) -> None:
        """The store is its opener's to close."""

    def _prepare(self, export: Export) -> _Prepared:
        try:
            if export.signal not in self._forwarded:
                return self._read(decode(export))
            from otel_bridge.forwarding.outgoing import decode_and_copy

            return self._read(*decode_and_copy(export, self._scrubber))
        except UndecodableError as error:
            # A copy has no traceback, which would keep the body in memory until the next, rare, garbage collection.
            return _Prepared(Outcome(fault=copy(error)))
        except Exception as error:
            return _Prepared(Outcome(fault=_retryable(error)))

    def _read(
        self, records: list[Record], outgoing: Sequence[Outgoing] = (), known: frozenset[Secret] = frozenset()
    ) -> _Prepared:
        """Empties `records`, so that each is freed once it is read."""
        count, reasons = len(records), [record.refusal for record in records if record.refusal]
        batches = self._reader.read(_handed_over(records))
        if outgoing or known:
            # The copy is redacted outside GenAI content too, so it may have met more secrets.
            in_copies = {part.trace: part.learned for part in outgoing}
            for batch in batches:
                batch.learned = batch.learned.union(known, in_copies.get(batch.key, ()))
            outgoing = [replace(part, learned=part.learned | known) for part in outgoing]
        # A step that names only a case has a run of its own.
        named = {
            named_run(step) if step.case_id else step.run_id or step.export_run_id
            for batch in batches
            for step in batch.steps
        }
        outcome = Outcome(
            accepted=count - len(reasons),
            rejected=len(reasons),
            reason=reasons[0] if reasons else "",
            redacted=sum(batch.redacted for batch in batches),
            named_runs=frozenset(named - {""}),
        )
        return _Prepared(outcome, batches, outgoing)

    def _commit(self, prepared: Sequence[_Prepared]) -> None:
        batches = [batch for one in prepared for batch in one.batches]
        outgoing = [part for one in prepared for part in one.outgoing]
        if batches or outgoing:
            self._store.write(batches, outgoing)


def _handed_over(records: list[Record]) -> Iterator[Record]:
    yield from records
    records.clear()


def _refused(origin: Origin, reason: str) -> Record:
    return Record("", "", "", "", 0, 0, {}, origin, refusal=f"a whole export: {reason}")


def _retryable(error: Exception) -> StoreUnavailableError:
    """The fault is ours, so the sender should keep its batch."""
    if isinstance(error, StoreUnavailableError):
        return copy(error)
    # Its message might hold content.
    _log.error("failed to take an export: %s", type(error).__name__)
    return StoreUnavailableError("the bridge failed to store the export")
