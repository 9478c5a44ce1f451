"""Decodes, reads, redacts and commits an export. Both protocols, and every worker, call this."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import NamedTuple

from otel_bridge.config import Config
from otel_bridge.forwarding.outgoing import outgoing_of
from otel_bridge.otlp import Export, decode
from otel_bridge.processors.masking.batches import Batch, BatchReader
from otel_bridge.processors.masking.telemetry import Scrubber
from otel_bridge.processors.model.records import Origin, Record
from otel_bridge.redaction import Redactor
from otel_bridge.store import Store
from otel_bridge.store.outbox import Outgoing

# Threads that take turns spend less CPU than threads that fight for the interpreter; but none waits long.
_TURN_SECONDS = 0.5
_LARGE_RECORDS = 64


class Outcome(NamedTuple):
    accepted: int
    rejected: int
    # Why the first rejected record was.
    reason: str
    redacted: int
    named_runs: set[str]


class Share:
    """One worker's part of an export: whole traces, about as many records as each other worker's."""

    def __init__(self, number: int, of: int) -> None:
        self._number, self._of = number, of
        self.traces: set[str] = set()

    def choose(self, trace_ids: list[str]) -> set[str]:
        """In the order of their ids, so that a trace mostly goes to the worker that remembers its history."""
        before = 0
        for trace_id, count in sorted(Counter(trace_ids).items()):
            if (before + count // 2) * self._of // len(trace_ids) == self._number:
                self.traces.add(trace_id)
            before += count
        return self.traces


class Ingest:
    def __init__(self, config: Config, store: Store, read_token: str) -> None:
        self.redactor = Redactor(config.processors.redaction, key=store.key, known_values=[read_token, *config.secrets])
        self._store, self._reader = store, BatchReader(self.redactor)
        self._forwarded = config.forwarded_signals
        self._scrubber = Scrubber(
            self.redactor, content=not config.exporters.otlp or config.exporters.otlp.content != "none"
        )
        self._turn, self._committing = threading.Lock(), threading.Lock()
        self._pending: list[tuple[list[Batch], Sequence[Outgoing], Future[None]]] = []

    def take(self, export: Export, share: Share | None = None) -> Outcome:
        """Durable once it returns. Raises UndecodableError or StoreUnavailableError. Thread-safe."""
        with self._taking_turns():
            records = decode(export, share.choose if share else None)
            batches = self._reader.read(records)
            outgoing = self._outgoing(export, share, batches)
            # A small export commits out of turn, so that others can join it; a large one gains nothing by that.
            if is_large := len(records) >= _LARGE_RECORDS:
                self._commit(batches, outgoing)
        if not is_large:
            self._commit(batches, outgoing)
        reasons = [record.refusal for record in records if record.refusal]
        named = {step.run_id or step.export_run_id for batch in batches for step in batch.steps} - {""}
        redacted = sum(batch.redacted for batch in batches)
        return Outcome(len(records) - len(reasons), len(reasons), reasons[0] if reasons else "", redacted, named)

    def note_refusal(self, run_header: str, reason: str) -> None:
        """Tells a run's report that a whole export for it was refused."""
        origin = Origin(run_header=run_header)
        self._commit(self._reader.read([Record("", "", "", "", 0, 0, {}, origin, refusal=f"a whole export: {reason}")]))

    def close(self) -> None:
        """The store is its opener's to close."""

    @contextmanager
    def _taking_turns(self) -> Iterator[None]:
        has_turn = self._turn.acquire(timeout=_TURN_SECONDS)
        try:
            yield
        finally:
            if has_turn:
                self._turn.release()

    def _outgoing(self, export: Export, share: Share | None, batches: list[Batch]) -> list[Outgoing]:
        """What is to be forwarded. Its secrets, also those outside GenAI content, are added to the batches'."""
        if export.signal not in self._forwarded:
            return []
        outgoing = outgoing_of(export, share.traces if share else None, self._scrubber)
        learned = {item.trace: item.learned for item in outgoing}
        for batch in batches:
            batch.learned = batch.learned.union(learned.get(batch.key, ()))
        return outgoing

    def _commit(self, batches: list[Batch], outgoing: Sequence[Outgoing] = ()) -> None:
        """Whoever comes to the store first commits for all that wait."""
        if not batches and not outgoing:
            return
        committed: Future[None] = Future()
        self._pending.append((batches, outgoing, committed))
        with self._committing:
            if not committed.done():
                group = [self._pending.pop(0) for _ in range(len(self._pending))]
                try:
                    self._store.write(
                        [batch for one in group for batch in one[0]], [item for one in group for item in one[1]]
                    )
                except Exception as error:
                    for _, _, future in group:
                        future.set_exception(error)
                else:
                    for _, _, future in group:
                        future.set_result(None)
        committed.result()
