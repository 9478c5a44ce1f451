"""Decodes, reads, redacts and commits an export. Both protocols, and every worker, call this."""

import threading
from concurrent.futures import Future
from typing import NamedTuple

from otel_bridge.otlp import Export, decode
from otel_bridge.processors.batches import Batch, BatchReader
from otel_bridge.processors.records import Origin, Record
from otel_bridge.redaction import Redactor
from otel_bridge.store import Store

# Threads that take turns spend less CPU than threads that fight for the interpreter; but none waits long.
_TURN_SECONDS = 0.5


class Outcome(NamedTuple):
    accepted: int = 0
    rejected: int = 0
    # Why the first rejected record was.
    reason: str = ""


class Ingest:
    def __init__(self, store: Store, redactor: Redactor) -> None:
        self._store = store
        self._reader = BatchReader(redactor)
        self._turn, self._committing = threading.Lock(), threading.Lock()
        self._pending: list[tuple[list[Batch], Future[None]]] = []

    def take(self, export: Export) -> Outcome:
        """Durable once it returns. Raises UndecodableError or StoreUnavailableError. Thread-safe."""
        has_turn = self._turn.acquire(timeout=_TURN_SECONDS)
        try:
            records = decode(export)
            batches = self._reader.read(records)
        finally:
            if has_turn:
                self._turn.release()
        if batches:
            self._commit(batches)
        reasons = [record.refusal for record in records if record.refusal]
        return Outcome(len(records) - len(reasons), len(reasons), reasons[0] if reasons else "")

    def note_refusal(self, run_header: str, reason: str) -> None:
        """Tells a run's report that a whole export for it was refused."""
        origin = Origin(run_header=run_header)
        self._commit(self._reader.read([Record("", "", "", "", 0, 0, {}, origin, refusal=f"a whole export: {reason}")]))

    def _commit(self, batches: list[Batch]) -> None:
        """Whoever comes to the store first commits for all that wait."""
        committed: Future[None] = Future()
        self._pending.append((batches, committed))
        with self._committing:
            if not committed.done():
                group = [self._pending.pop(0) for _ in range(len(self._pending))]
                try:
                    self._store.write([batch for waiting, _ in group for batch in waiting])
                except Exception as error:
                    for _, future in group:
                        future.set_exception(error)
                else:
                    for _, future in group:
                        future.set_result(None)
        committed.result()
