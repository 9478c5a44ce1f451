"""Stores batches. They are swept and packed by their caller's thread, before any lock; the lock holds only inserts."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from otel_bridge.processors.masking.scope import runs_named
from otel_bridge.processors.model.attribution import default_run
from otel_bridge.processors.model.ids import is_run_id
from otel_bridge.store import outbox
from otel_bridge.store.chunks import Chunk, ItemPlaces, Packer
from otel_bridge.store.database import Database, SqlConnection
from otel_bridge.store.grouping import Groups
from otel_bridge.store.learned import NO_SECRETS, Knowledge, Learned, Secrets
from otel_bridge.store.recent import Recent
from otel_bridge.store.scoping import ScopeChanges, StoredScope, find_scopes, now_ms
from otel_bridge.store.tables import State

if TYPE_CHECKING:
    from otel_bridge.processors.masking.batches import Batch

# In items, of about 100 bytes each.
_REMEMBERED_ITEMS, _TRACE_WEIGHT = 100_000, 12
_ADD_CHUNK = "INSERT INTO chunks (trace, checksum, digests, body) VALUES (?, ?, ?, ?)"
_ADD_RUN = """INSERT INTO runs (run_id, scope, first_arrival_ms, state, owner, session, summary_version)
    VALUES (?, ?, ?, ?, ?, ?, 0)"""
_CHUNKS_AFTER = "SELECT id, checksum, digests FROM chunks WHERE trace = ? AND id > ? ORDER BY id"


class Reservation(NamedTuple):
    run_id: str
    owner: str
    # Its session's name among the members of scopes.
    session: str | None


class _TraceIndex:
    """What a write must know of a trace's earlier chunks. It is remembered, so a write costs the same late in a run."""

    def __init__(self, scope: StoredScope | None = None) -> None:
        self.places = ItemPlaces()
        self.checksums: set[bytes] = set()
        # Those that it is known to be linked to.
        self.run_ids: set[str] = set()
        self.last_chunk = self.version = 0
        self.identity = (scope.id, scope.rewrites) if scope else None
        # It may hold chunks that were never committed.
        self.is_spoiled = False
        self._lock = threading.Lock()

    def add(self, chunk_id: int, checksum: bytes, digests: bytes) -> None:
        with self._lock:
            if chunk_id > self.last_chunk:
                self.places.add(digests)
                self.checksums.add(checksum)
                self.last_chunk = chunk_id


class _Draft(NamedTuple):
    trace: str
    run_ids: set[str]
    learned: Secrets
    packer: Packer
    swept_for: Secrets


class _Forwarded(NamedTuple):
    item: outbox.Outgoing
    body: bytes
    swept_for: Secrets
    # The runs to link its trace to, where no batch does that.
    run_ids: set[str]


@dataclass(slots=True, eq=False)
class _Write:
    # The traces, runs and sessions that it uses.
    names: set[str]
    reservation: Reservation | None
    drafts: list[_Draft] = field(default_factory=list)
    forwarded: list[_Forwarded] = field(default_factory=list)
    is_refused: bool = False
    leaves_work: bool = False


class Writer:
    """Thread-safe."""

    def __init__(self, database: Database, learned: Learned) -> None:
        self._database, self._learned = database, learned
        self._indexes: Recent[_TraceIndex] = Recent(_REMEMBERED_ITEMS)
        self._groups = Groups(self._commit)

    def write(
        self, batches: Sequence["Batch"], outgoing: Sequence[outbox.Outgoing], reservation: Reservation | None = None
    ) -> tuple[bool, bool]:
        """Whether it was stored, as it is unless its reserved id was taken; and whether it left a sweep or a purge."""
        write = self._prepare(_one_for_each_key(batches), outgoing, reservation)
        self._groups.commit(write, {""} if self._database.has_one_writer else write.names)
        return not write.is_refused, write.leaves_work

    def _prepare(
        self, batches: Sequence["Batch"], outgoing: Sequence[outbox.Outgoing], reservation: Reservation | None
    ) -> _Write:
        runs = [_runs_of(batch) for batch in batches]
        shared = {reservation.run_id, reservation.session or reservation.run_id} if reservation else set()
        names = shared.union((batch.key for batch in batches), *runs)
        links = _links_of(outgoing, batches)
        names.update(*({item.trace, *item.run_ids} for item in outgoing), *links)
        with self._database.read(snapshot=False) as connection:
            scopes = find_scopes(connection, names)
            known = {name: self._learned.of(connection, scope) for name, scope in scopes.items() if scope.secrets}
            indexes = [self._index(connection, batch.key, scopes.get(batch.key)) for batch in batches]
        for batch, run_ids in zip(batches, runs, strict=True):
            if batch.learned:
                knowledge = self._knowledge(known, {batch.key, *run_ids}, batch.learned)
                known.update(dict.fromkeys({batch.key, *run_ids}, knowledge))

        write = _Write(names, reservation)
        for batch, run_ids, index in zip(batches, runs, indexes, strict=True):
            knowledge = self._knowledge(known, {batch.key, *run_ids, *shared}, NO_SECRETS)
            packer = Packer(batch.steps, knowledge.sweeper)
            packer.chunk(index.places)
            write.drafts.append(_Draft(batch.key, run_ids, batch.learned, packer, knowledge.secrets))
        for item, run_ids in zip(outgoing, links, strict=True):
            knowledge = self._knowledge(known, {item.trace, *item.run_ids}, item.learned)
            write.forwarded.append(_Forwarded(item, outbox.packed(item, knowledge.sweeper), knowledge.secrets, run_ids))
        return write

    def _knowledge(self, known: dict[str, Knowledge], names: set[str], more: Secrets) -> Knowledge:
        if not known and not more:
            return self._learned.nothing
        return self._learned.together({known[name] for name in names if name in known}, more)

    def _index(self, connection: SqlConnection, trace: str, scope: StoredScope | None) -> _TraceIndex:
        """Brought up to date with what other processes have added."""
        if not scope:
            return _TraceIndex()
        index = self._indexes.get(trace)
        if not index or index.is_spoiled or index.identity != (scope.id, scope.rewrites):
            index = _TraceIndex(scope)
        if index.version < scope.version:
            for row in connection.rows(_CHUNKS_AFTER, trace, index.last_chunk):
                index.add(*row)
            self._remember(trace, index, scope)
        return index

    def _remember(self, trace: str, index: _TraceIndex, scope: StoredScope) -> None:
        index.identity, index.version = (scope.id, scope.rewrites), scope.version
        weight = _TRACE_WEIGHT + index.places.size + len(index.checksums) + len(index.run_ids)
        self._indexes.put(trace, index, weight)

    def _commit(self, writes: list[_Write]) -> None:
        """No other thread commits to these traces meanwhile."""
        indexes: dict[str, _TraceIndex] = {}
        try:
            with self._database.write() as connection:
                scopes = ScopeChanges(connection, self._learned, set().union(*(write.names for write in writes)))
                for trace in {draft.trace for write in writes for draft in write.drafts}:
                    indexes[trace] = self._index(connection, trace, scopes.scope_of(trace))
                _Insertion(connection, scopes, indexes).insert(writes)
        except BaseException:
            for index in indexes.values():
                index.is_spoiled = True
            raise
        for trace, index in indexes.items():
            if scope := scopes.scope_of(trace):
                self._remember(trace, index, scope)


class _Insertion:
    """The statements of one commit."""

    def __init__(self, connection: SqlConnection, scopes: ScopeChanges, indexes: dict[str, _TraceIndex]) -> None:
        self._connection, self._scopes, self._indexes = connection, scopes, indexes
        self._new_runs: dict[str, Reservation | None] = {}
        self._now = now_ms()

    def insert(self, writes: list[_Write]) -> None:
        for write in writes:
            self._join(write)
        self._scopes.save(self._now)
        drafts = [draft for write in writes if not write.is_refused for draft in write.drafts]
        self._add_runs()
        self._add_links(drafts, [forwarded for write in writes for forwarded in write.forwarded])
        purges = {(draft.trace,) for draft in drafts if self._scope(draft.trace).has_deleted}
        self._connection.execute_many("INSERT INTO purges VALUES (?) ON CONFLICT DO NOTHING", list(purges))
        for draft in drafts:
            self._add_chunk(draft, draft.packer.chunk(self._indexes[draft.trace].places))
        for write in writes:
            for forwarded in write.forwarded:
                self._add_forwarded(forwarded)
        writes[0].leaves_work = self._scopes.has_sweeps or bool(purges)

    def _scope(self, name: str) -> StoredScope:
        scope = self._scopes.scope_of(name)
        assert scope
        return scope

    def _join(self, write: _Write) -> None:
        if reservation := write.reservation:
            write.is_refused = self._scopes.scope_of(reservation.run_id) is not None
            if write.is_refused:
                return
            self._new_runs[reservation.run_id] = reservation
            self._scopes.join({reservation.run_id, reservation.session or reservation.run_id})
        for draft in write.drafts:
            self._join_trace(draft.trace, draft.run_ids, draft.learned)
        for forwarded in write.forwarded:
            if forwarded.run_ids:
                self._join_trace(forwarded.item.trace, forwarded.run_ids, forwarded.item.learned)

    def _join_trace(self, trace: str, run_ids: set[str], learned: Secrets) -> None:
        for run_id in sorted(run_ids):
            if not self._scopes.scope_of(run_id):
                self._new_runs[run_id] = None
        self._scopes.join({trace, *run_ids}, learned)

    def _add_runs(self) -> None:
        rows = []
        for run_id, reserved in self._new_runs.items():
            start = (
                (State.RUNNING.value, reserved.owner, reserved.session) if reserved else (State.LIVE.value, None, None)
            )
            rows.append((run_id, self._scope(run_id).id, self._now, *start))
        self._connection.execute_many(_ADD_RUN, rows)

    def _add_links(self, drafts: list[_Draft], forwarded: list[_Forwarded]) -> None:
        rows = [(run_id, one.item.trace) for one in forwarded for run_id in one.run_ids]
        for draft in drafts:
            linked = self._indexes[draft.trace].run_ids
            rows += [(run_id, draft.trace) for run_id in draft.run_ids - linked]
            linked |= draft.run_ids
        self._connection.execute_many("INSERT INTO links VALUES (?, ?) ON CONFLICT DO NOTHING", rows)

    def _add_chunk(self, draft: _Draft, chunk: Chunk) -> None:
        index = self._indexes[draft.trace]
        if chunk.checksum not in index.checksums:
            index.add(self._connection.insert(_ADD_CHUNK, draft.trace, *chunk), chunk.checksum, chunk.digests)
            self._scopes.ensure_swept(draft.trace, self._scope(draft.trace), draft.swept_for)

    def _add_forwarded(self, forwarded: _Forwarded) -> None:
        item = forwarded.item
        outbox.add(self._connection, item, forwarded.body, self._now)
        for scope in {self._scopes.scope_of(name) for name in (item.trace, *item.run_ids)}:
            self._scopes.ensure_swept(item.trace, scope, forwarded.swept_for)


def _one_for_each_key(batches: Sequence["Batch"]) -> list["Batch"]:
    """Exports that arrive together mostly continue the same few traces, and each chunk has a fixed cost."""
    merged: dict[str, Batch] = {}
    for batch in batches:
        if earlier := merged.get(batch.key):
            batch = replace(earlier, steps=earlier.steps + batch.steps, learned=earlier.learned | batch.learned)
        merged[batch.key] = batch
    return list(merged.values())


def _links_of(outgoing: Sequence[outbox.Outgoing], batches: Sequence["Batch"]) -> list[set[str]]:
    """A plain log is no step, but its copy must be swept for its run's secrets, and may give one away."""
    stored = {batch.key for batch in batches} if outgoing else ()
    links: list[set[str]] = []
    for item in outgoing:
        if item.trace in stored or not (item.run_ids or item.learned):
            links.append(set())
        else:
            links.append(set(item.run_ids) or {default_run(item.trace)})
    return links


def _runs_of(batch: "Batch") -> set[str]:
    run_ids = runs_named(batch.steps) if batch.steps else set()
    return run_ids | {batch.key} if is_run_id(batch.key) else run_ids
