"""Sealed runs. Later records change nothing in a sealed document, but to mask a newly known secret."""

from dataclasses import dataclass

import msgspec

from otel_bridge.processors.assembled_run import Run, refitted
from otel_bridge.processors.assembly.tree import distinct
from otel_bridge.processors.masking.masker import sweep_data
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.redaction import Sweeper
from otel_bridge.store.blobs import compress, decoded, decompress
from otel_bridge.store.database import SqlConnection
from otel_bridge.store.learned import Learned
from otel_bridge.store.loading import StoredRun
from otel_bridge.store.scoping import ScopeChanges, now_ms
from otel_bridge.store.summaries import Listed, RunVersion, mark_summarised, save_summaries
from otel_bridge.store.tables import State

DocumentAndReport = tuple[dict[str, Json], dict[str, Json]]

SEALED = {"sealed": True, "ended": True}
# What a report holds in the agent's words. The rest is counts, ids and our own names.
_SWEPT_IN_REPORTS = ("findings", "warning", "timeline", "labels", "models", "agents", "emitters", "secret_flows")
_IS_LATE = "SELECT 1 FROM links JOIN chunks ON chunks.trace = links.trace WHERE run_id = ? AND id > ? LIMIT 1"


@dataclass(frozen=True, repr=False)
class Seal:
    """Its methods raise DamagedRowError."""

    last_chunk: int
    source: str
    packed_document: bytes
    packed_report: bytes

    def document(self, pending: Sweeper | None) -> bytes:
        return msgspec.json.encode(self.evidence(pending)[0]) if pending else decompress(self.packed_document)

    def evidence(self, pending: Sweeper | None) -> DocumentAndReport:
        stored = decoded(self.packed_document, msgspec.json.decode), decoded(self.packed_report, msgspec.json.decode)
        return (pending and _swept(*stored, pending)) or stored

    def swept(self, sweeper: Sweeper) -> "Seal | None":
        """None if it holds no copy."""
        evidence = _swept(*self.evidence(None), sweeper)
        return _seal(self.last_chunk, self.source, *evidence) if evidence else None


def _seal(last_chunk: int, source: str, document: Json, report: Json) -> Seal:
    return Seal(last_chunk, source, compress(msgspec.json.encode(document)), compress(msgspec.json.encode(report)))


def _swept(document: dict[str, Json], report: dict[str, Json], sweeper: Sweeper) -> DocumentAndReport | None:
    events = [event | {"data": sweep_data(event["data"], sweeper)} for event in document["events"]]
    swept_report = report | {key: sweeper.value(report[key]) for key in _SWEPT_IN_REPORTS if key in report}
    if events == document["events"] and swept_report == report:
        return None
    return refitted(document | {"events": events}, swept_report)


def seal_of(stored: StoredRun, run: Run, source: str) -> Seal:
    return _seal(stored.last_chunk, source, run.document, run.report | SEALED)


def add_seal(connection: SqlConnection, learned: Learned, stored: StoredRun, seal: Seal, listed: Listed) -> bool:
    """Does nothing if the run was sealed or deleted since it was loaded. Returns whether it leaves a sweep."""
    head, now = stored.head, now_ms()
    scopes = ScopeChanges(connection, learned, [head.run_id])
    sealing = "UPDATE runs SET state = ?, sealed_ms = ? WHERE run_id = ? AND state = ? AND first_arrival_ms = ?"
    if not connection.execute(sealing, State.SEALED.value, now, head.run_id, head.state.value, head.first_arrival_ms):
        return False
    row = head.run_id, seal.last_chunk, seal.source, False, seal.packed_report, seal.packed_document
    connection.execute("INSERT INTO seals VALUES (?, ?, ?, ?, ?, ?)", *row)
    scopes.join([head.run_id])
    scopes.save(now)
    scopes.ensure_swept(head.run_id, scopes.scope_of(head.run_id), head.knowledge.secrets)
    # It is current if sealing is the one change since the run was loaded.
    row_id = connection.value("SELECT id FROM runs WHERE run_id = ?", head.run_id)
    save_summaries(connection, {RunVersion(row_id, head.run_id, head.first_arrival_ms, head.scope.version + 1): listed})
    mark_summarised(connection, [head.scope.id])
    return scopes.has_sweeps


def find_seal(connection: SqlConnection, run_id: str) -> Seal | None:
    row = connection.row("SELECT last_chunk, source, document, report FROM seals WHERE run_id = ?", run_id)
    return Seal(*row) if row else None


def may_have_late_records(connection: SqlConnection, run_id: str, seal: Seal) -> bool:
    return bool(connection.value(_IS_LATE, run_id, seal.last_chunk))


def count_late_records(stored: StoredRun, seal: Seal) -> int:
    # In a shared trace, the chunks that came later are mostly other runs'.
    if not any(trace.latest_chunks.get(stored.head.run_id, 0) > seal.last_chunk for trace in stored.traces):
        return 0
    # A late span can also take steps away, to another run.
    return max(len(distinct(stored.steps)) - len(distinct(stored.until(seal.last_chunk).steps)), 0)
