"""Deletes runs. Other runs in their traces keep their steps.

A run that a Target started keeps its row, since its id may be used once only. It also keeps a bare mark in each of its
traces, by which a late record is known to be its. Such a record is never shown, and is purged.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from otel_bridge.errors import StoreError
from otel_bridge.processors.model.attribution import default_run, runs_of
from otel_bridge.processors.model.steps import Kind, Step
from otel_bridge.store.chunks import ItemPlaces, Packer, Unpacker
from otel_bridge.store.database import SqlConnection
from otel_bridge.store.scoping import StoredScope, lock_scopes, mark_rewritten
from otel_bridge.store.summaries import forget_summaries_of
from otel_bridge.store.tables import State

# The size of evidence leaves out the marks, whose chunks have no checksum, since they can't be deleted.
CHUNK_BYTES = "SELECT sum(length(body)) FROM chunks WHERE length(checksum) > 0"
SEAL_BYTES = "SELECT sum(length(document) + length(report)) FROM seals"
_MOST_MARKS = 8
_LINKED = "SELECT runs.run_id, state FROM links JOIN runs ON runs.run_id = links.run_id WHERE trace = ?"
_UNLINKED = """SELECT run_id FROM runs WHERE run_id IN (?*) AND state = 'live' AND owner IS NULL
    AND NOT EXISTS (SELECT 1 FROM links WHERE links.run_id = runs.run_id)"""
_STATES = "SELECT DISTINCT state FROM members JOIN runs ON run_id = name WHERE members.scope = ?"
# What still waits in the outbox outlives its scope, so it takes its sweeps along.
_HAND_SWEEPS_ON = """INSERT INTO sweeps (scope, name, secrets)
    SELECT sweeps.scope, members.name, secrets FROM sweeps JOIN members ON members.scope = sweeps.scope
    WHERE sweeps.name IS NULL AND members.name IN (?*) AND EXISTS (SELECT 1 FROM outbox WHERE trace = members.name)"""


class Deleted(NamedTuple):
    # Those that had evidence. A trace's default run mostly has none.
    run_ids: set[str]
    freed_bytes: int


def delete_runs(connection: SqlConnection, run_ids: Collection[str], *, keep_outbox: bool) -> Deleted:
    """Raises StoreError for one that a Target is still running."""
    scopes = lock_scopes(connection, run_ids)
    query = "SELECT run_id, state, owner FROM runs WHERE run_id IN (?*) AND state != 'deleted'"
    rows = connection.rows(query, list(run_ids))
    if running := [run_id for run_id, state, _ in rows if state == State.RUNNING.value]:
        raise StoreError(f"{running[0]} is still running")
    gone = [run_id for run_id, _, _ in rows]
    started = [run_id for run_id, state, owner in rows if owner or state == State.SEALED.value]
    seal_bytes = connection.value(f"{SEAL_BYTES} WHERE run_id IN (?*)", started) or 0
    connection.execute("DELETE FROM seals WHERE run_id IN (?*)", started)
    connection.execute("UPDATE runs SET state = 'deleted' WHERE run_id IN (?*)", started)
    forget_summaries_of(connection, gone)
    connection.execute("UPDATE scopes SET has_deleted = ? WHERE id IN (?*)", True, [scopes[one].id for one in started])

    removal = _Removal(connection, set(gone), keep_outbox)
    for trace in connection.column("SELECT DISTINCT trace FROM links WHERE run_id IN (?*)", gone):
        removal.clear(trace)
    connection.execute("DELETE FROM links WHERE run_id IN (?*)", list(set(gone) - set(started)))
    removal.finish(set(scopes.values()))
    return Deleted(removal.found.intersection(gone).union(started), removal.freed_bytes + seal_bytes)


def purge(connection: SqlConnection, trace: str) -> bool:
    """Removes the late records of deleted runs. Returns whether there were any."""
    scopes = lock_scopes(connection, [trace])
    connection.execute("DELETE FROM purges WHERE trace = ?", trace)
    removal = _Removal(connection, set(), keep_outbox=True)
    if scopes and removal.clear(trace):
        removal.finish(set(scopes.values()))
        return True
    return False


class _Removal:
    """Takes the steps of some runs, and of all that were deleted before, out of their traces."""

    def __init__(self, connection: SqlConnection, run_ids: set[str], keep_outbox: bool) -> None:
        self._connection, self._run_ids, self._keep_outbox = connection, run_ids, keep_outbox
        self._emptied: list[str] = []
        self._maybe_unlinked = set(run_ids)
        self.found: set[str] = set()
        self.freed_bytes = 0

    def clear(self, trace: str) -> bool:
        """Returns whether it changed the trace."""
        connection, default, unpacker = self._connection, default_run(trace), Unpacker()
        linked = dict(connection.rows(_LINKED, trace))
        marked = {run_id for run_id, state in linked.items() if state == State.DELETED.value}
        gone = marked | self._run_ids
        rows = connection.rows("SELECT id, length(digests), body FROM chunks WHERE trace = ? ORDER BY id", trace)
        if not rows:
            # It has only plain logs, which wait to be forwarded.
            if linked.keys() - {default} <= gone:
                self._unlink(trace, linked, stays=trace in linked)
            return False
        chunks = {chunk_id: unpacker.steps(body, digests) for chunk_id, digests, body in rows}
        steps = [step for of_chunk in chunks.values() if of_chunk for step in of_chunk]
        owned = list(zip(steps, runs_of(steps), strict=True)) if steps else []

        others = [(step, owner) for step, owner in owned if owner not in gone]
        # The bare spans around a named run, such as a web server's, are no run of their own.
        is_all_gone = all(owner == default and not (step.kind or step.notes) for step, owner in others)
        found = {owner for _, owner in owned if owner in gone}
        if default in found and len({owner for _, owner in owned}) > 1:
            is_run = any(owner == default and (step.kind or step.notes) for step, owner in owned)
            found -= set() if is_run else {default}
        if unpacker.damaged:
            # Whose steps it held is not known.
            hurt = linked.keys() - {default} or {default}
            found, is_all_gone = found | (hurt & gone), is_all_gone and hurt <= gone
        marks = _marks(owned, marked) if trace not in linked else {}
        if not found or not (found & self._run_ids or any(_is_late(step, owner, gone, marks) for step, owner in owned)):
            return False

        self.found |= found
        self.freed_bytes += self._size(trace)
        kept = marks if is_all_gone else marks | {id(step): step for step, _ in others}
        self._rewrite(chunks, kept, is_all_gone=is_all_gone)
        self.freed_bytes -= self._size(trace)
        if is_all_gone:
            self._unlink(trace, linked.keys() - marked if marks else linked, stays=bool(marks) or trace in linked)
        return True

    def _unlink(self, trace: str, run_ids: Collection[str], *, stays: bool) -> None:
        """For a trace with no evidence left. It `stays` in its scope if it has marks, or is a run's own key."""
        self._connection.execute("DELETE FROM links WHERE trace = ? AND run_id IN (?*)", trace, list(run_ids))
        self._maybe_unlinked.update(run_ids)
        self._emptied += [] if stays else [trace]
        if not self._keep_outbox:
            self._connection.execute("DELETE FROM outbox WHERE trace = ?", trace)

    def _size(self, trace: str) -> int:
        return self._connection.value(f"{CHUNK_BYTES} AND trace = ?", trace) or 0

    def _rewrite(self, chunks: dict[int, list[Step] | None], kept: dict[int, Step], *, is_all_gone: bool) -> None:
        """Each step stays in its chunk, since a seal says which chunks it was made from."""
        places, updates, emptied = ItemPlaces(), [], []
        for chunk_id, steps in chunks.items():
            if left := [kept[id(step)] for step in steps or () if id(step) in kept]:
                chunk = Packer(left).chunk(places)
                places.add(chunk.digests)
                updates.append((b"" if is_all_gone else chunk.checksum, chunk.digests, chunk.body, chunk_id))
            elif steps is None and not is_all_gone:
                # It stays damaged, so the other runs keep their gap.
                updates.append((b"", b"", b"", chunk_id))
            else:
                emptied.append(chunk_id)
        self._connection.execute_many("UPDATE chunks SET checksum = ?, digests = ?, body = ? WHERE id = ?", updates)
        self._connection.execute("DELETE FROM chunks WHERE id IN (?*)", emptied)

    def finish(self, scopes: set[StoredScope]) -> None:
        """Removes the runs and traces that are left with nothing, and the scopes that are left with no run."""
        connection = self._connection
        run_ids = connection.column(_UNLINKED, list(self._maybe_unlinked))
        forget_summaries_of(connection, run_ids)
        connection.execute("DELETE FROM runs WHERE run_id IN (?*)", run_ids)
        connection.execute(_HAND_SWEEPS_ON, run_ids + self._emptied)
        connection.execute("DELETE FROM members WHERE name IN (?*)", run_ids + self._emptied)
        mark_rewritten(connection, scopes)
        for scope in scopes:
            states = set(connection.column(_STATES, scope.id))
            if states <= {State.DELETED.value} and scope.secrets:
                connection.execute("DELETE FROM secrets WHERE scope = ?", scope.id)
                connection.execute("UPDATE scopes SET secrets = 0 WHERE id = ?", scope.id)
            if not states:
                connection.execute("DELETE FROM members WHERE scope = ?", scope.id)
                connection.execute("DELETE FROM scopes WHERE id = ?", scope.id)


def _marks(owned: Sequence[tuple[Step, str]], marked: set[str]) -> dict[int, Step]:
    """For the top spans of these runs, by their `id()`: all that attribution needs of them."""
    owner_of = {step.span_id: owner for step, owner in owned if step.is_span or step.kind is Kind.OPENED}
    tops: dict[str, list[Step]] = {}
    for step, owner in owned:
        is_top = step.kind is Kind.OPENED or (step.is_span and owner_of.get(step.parent_id) != owner)
        if is_top and owner in marked:
            tops.setdefault(owner, []).append(step)
    marks = {}
    for steps in tops.values():
        for step in [step for step in steps if step.kind is Kind.OPENED] or steps[:_MOST_MARKS]:
            kind = Kind.OPENED if step.kind is Kind.OPENED else Kind.OTHER
            place = step.trace_id, step.span_id, step.parent_id, step.start_ns, step.end_ns
            names = step.run_id, step.case_id, step.export_run_id, step.export_case_id
            marks[id(step)] = Step(*place, kind, *names)
    return marks


def _is_late(step: Step, owner: str, gone: set[str], marks: dict[int, Step]) -> bool:
    return owner in gone and step != marks.get(id(step))
