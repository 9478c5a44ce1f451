"""Gives a run's evidence: assembled now if it is live, and as it was stored if it is sealed."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from otel_bridge.processors.assembled_run import Run
from otel_bridge.processors.model.ids import as_run_id
from otel_bridge.processors.report.findings import add_late_records
from otel_bridge.store.blobs import DamagedRowError
from otel_bridge.store.database import Database, SqlConnection
from otel_bridge.store.learned import Learned
from otel_bridge.store.loading import Head, Loader, StoredRun
from otel_bridge.store.sealing import (
    SEALED,
    DocumentAndReport,
    Seal,
    count_late_records,
    find_seal,
    may_have_late_records,
)
from otel_bridge.store.tables import State


class _Found(NamedTuple):
    head: Head
    seal: Seal | None


class EvidenceReader:
    """Thread-safe. Each answer is of one moment."""

    def __init__(self, database: Database, learned: Learned) -> None:
        self._database, self._loader = database, Loader(learned)

    def _find(self, connection: SqlConnection, run_id: str) -> _Found | None:
        if not (head := self._loader.head(connection, as_run_id(run_id))):
            return None
        return _Found(head, find_seal(connection, head.run_id) if head.state is State.SEALED else None)

    def stored(self, run_id: str) -> StoredRun | None:
        with self._database.read() as connection:
            found = self._find(connection, run_id)
            return self._loader.load(connection, found.head) if found else None

    def run(self, run_id: str, *, late: bool) -> Run | None:
        with self._database.read() as connection:
            if not (found := self._find(connection, run_id)):
                return None
            stored = self._loader.load(connection, found.head)
        if not found.seal:
            return stored.assemble()
        return (stored if late else stored.until(found.seal.last_chunk)).assemble(found.seal.source)

    def document(self, run_id: str) -> bytes | None:
        with self._database.read() as connection:
            if not (found := self._find(connection, run_id)):
                return None
            if found.seal:
                with suppress(DamagedRowError):
                    return found.seal.document(found.head.pending)
            stored = self._loader.load(connection, found.head)
        run = _in_place_of(found.seal, stored) if found.seal else stored.assemble()
        return run.encoded_document() if run else None

    def quick_document(self, run_id: str) -> bytes | None:
        if not self._database.reads_at_once:
            return None
        with self._database.read() as connection:
            head = self._loader.head(connection, as_run_id(run_id), most_secrets=0)
            stored = self._loader.load_if_small(connection, head) if head and head.state is State.LIVE else None
        return run.encoded_document() if stored and (run := stored.assemble()) else None

    def evidence(self, run_id: str) -> DocumentAndReport | None:
        with self._database.read() as connection:
            if not (found := self._find(connection, run_id)):
                return None
            head, seal = found
            if seal:
                with suppress(DamagedRowError):
                    document, report = seal.evidence(head.pending)
                    if may_have_late_records(connection, head.run_id, seal):
                        report = add_late_records(report, count_late_records(self._loader.load(connection, head), seal))
                    return document, report
            stored = self._loader.load(connection, head)
        if not (run := _in_place_of(seal, stored) if seal else stored.assemble()):
            return None
        if head.state is State.LIVE:
            return run.document, run.report
        return run.document, run.report | (SEALED if seal else {"ended": False})


def _in_place_of(seal: Seal, stored: StoredRun) -> Run | None:
    """For a damaged seal: the run from the steps that it was sealed with, and a gap that says so."""
    return replace(stored.until(seal.last_chunk), damaged=stored.damaged + 1).assemble(seal.source)
