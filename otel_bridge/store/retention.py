"""Chooses the runs to delete so that a store stays within its limits."""

import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from otel_bridge.store.database import Database, SqlConnection
from otel_bridge.store.deleting import CHUNK_BYTES, SEAL_BYTES, delete_runs
from otel_bridge.store.scoping import lock_scopes

_CHOSEN_AT_ONCE, _DELETED_AT_ONCE = 2000, 200
# So that exports never wait long.
_LOCK_SECONDS = 0.05
_RUNS = """SELECT run_id, scope, coalesce(sealed_ms, last_arrival_ms) AS since
    FROM runs JOIN scopes ON scopes.id = scope WHERE state IN ('live', 'sealed')"""


class _Candidate(NamedTuple):
    run_id: str
    scope: int
    since_ms: int


def stored_bytes(connection: SqlConnection) -> int:
    return sum(int(connection.value(total) or 0) for total in (CHUNK_BYTES, SEAL_BYTES))


class RetentionPass:
    """One pass over a store."""

    def __init__(self, database: Database, cutoff_ms: float, max_bytes: int | None) -> None:
        self._database, self._cutoff_ms = database, cutoff_ms
        self._excess, self._mean_bytes = 0, 1
        if max_bytes:
            with database.read() as connection:
                size = stored_bytes(connection)
                count = connection.value("SELECT count(*) FROM runs WHERE state != 'deleted'")
            self._excess, self._mean_bytes = size - max_bytes, size // (count or 1) + 1

    def apply(self, on_deletion: Callable[[], None]) -> int:
        """Returns how many runs it deleted."""
        deleted = 0
        while candidates := self._oldest():
            while self._is_due(candidates):
                with self._database.write() as connection:
                    deadline = time.monotonic() + _LOCK_SECONDS
                    deleted += self._delete_next(connection, candidates)
                    # Where each write locks its own runs, one that went on to lock more could deadlock.
                    while self._database.has_one_writer and self._is_due(candidates) and time.monotonic() < deadline:
                        deleted += self._delete_next(connection, candidates)
                on_deletion()
        return deleted

    def _oldest(self) -> deque[_Candidate] | None:
        with self._database.read() as connection:
            rows = connection.rows(f"{_RUNS} ORDER BY since, scope, runs.id LIMIT ?", _CHOSEN_AT_ONCE)
        candidates = deque(_Candidate(*row) for row in rows)
        return candidates if self._is_due(candidates) else None

    def _is_due(self, candidates: deque[_Candidate]) -> bool:
        return bool(candidates) and (self._excess > 0 or candidates[0].since_ms < self._cutoff_ms)

    def _delete_next(self, connection: SqlConnection, candidates: deque[_Candidate]) -> int:
        """Runs of one scope go together, since each deletion rewrites the traces that they share."""
        group = [candidates.popleft()]
        while candidates and candidates[0].scope == group[0].scope and len(group) < _DELETED_AT_ONCE:
            if candidates[0].since_ms >= self._cutoff_ms and len(group) * self._mean_bytes >= self._excess:
                break
            group.append(candidates.popleft())
        run_ids = [candidate.run_id for candidate in group]
        lock_scopes(connection, run_ids)
        # A record may have come since they were chosen.
        unchanged = set(connection.rows(f"{_RUNS} AND run_id IN (?*)", run_ids)).intersection(group)
        deleted = delete_runs(connection, [row[0] for row in unchanged], keep_outbox=True)
        self._excess -= deleted.freed_bytes
        return len(deleted.run_ids)
