"""Carries out the sweeps that writes have left. It reads and searches with no lock, and locks only to write."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from otel_bridge.errors import StoreError
from otel_bridge.redaction import Sweeper
from otel_bridge.store import chunks, outbox
from otel_bridge.store.blobs import DamagedRowError, compress, decompress
from otel_bridge.store.database import Database, Row
from otel_bridge.store.learned import NO_SECRETS, Learned
from otel_bridge.store.scoping import SCOPE_COLUMNS, StoredScope, lock_scopes, mark_rewritten
from otel_bridge.store.sealing import Seal
from otel_bridge.store.summaries import forget_summaries

_ROWS_AT_ONCE = 32
_SWEEPS_AT_ONCE = 500
_OLDEST = "SELECT scope, name, id, secrets FROM sweeps WHERE NOT (id IN (?*)) ORDER BY id LIMIT ?"

_log = logging.getLogger(__name__)


class _Rewrite(NamedTuple):
    # The trace or run that the row belongs to.
    name: str
    # An update that changes nothing if the row is no longer as it was read.
    statement: str
    parameters: Sequence[object]


def _swept_chunk(row: Row, sweeper: Sweeper) -> _Rewrite | None:
    row_id, trace, body = row
    if not (swept := chunks.sweep(body, sweeper)):
        return None
    return _Rewrite(trace, "UPDATE chunks SET body = ? WHERE id = ? AND body = ?", (swept, row_id, body))


def _swept_outgoing(row: Row, sweeper: Sweeper) -> _Rewrite | None:
    row_id, trace, signal, body = row
    request = decompress(body)
    if (swept := outbox.masked(signal, request, sweeper)) is request:
        return None
    return _Rewrite(trace, "UPDATE outbox SET body = ? WHERE id = ? AND body = ?", (compress(swept), row_id, body))


def _swept_seal(row: Row, sweeper: Sweeper) -> _Rewrite | None:
    run_id, seal = row[0], Seal(*row[1:])
    if not (swept := seal.swept(sweeper)):
        return None
    update = "UPDATE seals SET document = ?, report = ?, exported = ? WHERE run_id = ? AND document = ? AND report = ?"
    new, old = (swept.packed_document, swept.packed_report), (seal.packed_document, seal.packed_report)
    return _Rewrite(run_id, update, (*new, False, run_id, *old))


class _Table(NamedTuple):
    # The keys of some members' rows, and the rows of some keys.
    keys: str
    rows: str
    sweep: Callable[[Row, Sweeper], _Rewrite | None]


_SEALS = _Table(
    "SELECT run_id FROM seals WHERE run_id IN (?*)",
    "SELECT run_id, last_chunk, source, document, report FROM seals WHERE run_id IN (?*)",
    _swept_seal,
)
_CHUNKS = _Table(
    "SELECT id FROM chunks WHERE trace IN (?*) ORDER BY id",
    "SELECT id, trace, body FROM chunks WHERE id IN (?*)",
    _swept_chunk,
)
_OUTBOX = _Table(
    "SELECT id FROM outbox WHERE trace IN (?*)",
    "SELECT id, trace, signal, body FROM outbox WHERE id IN (?*)",
    _swept_outgoing,
)


class Sweeps:
    """Other processes may be at the same sweeps: a sweep is only struck off once no row needed it, or all took it."""

    def __init__(self, database: Database, learned: Learned, on_rewrite: Callable[[], None]) -> None:
        self._database, self._learned, self._on_rewrite = database, learned, on_rewrite
        # Those that met a fault of ours. They stay in the table, so readers still apply them.
        self._set_aside: list[int] = []

    def carry_out(self) -> bool:
        """Does the oldest. Returns whether there were any, and so whether to call it again."""
        with self._database.read(snapshot=False) as connection:
            rows = connection.rows(_OLDEST, self._set_aside, _SWEEPS_AT_ONCE)
        targets: dict[tuple[int, str | None], list[tuple[int, bytes]]] = {}
        for scope_id, name, sweep_id, secrets in rows:
            targets.setdefault((scope_id, name), []).append((sweep_id, secrets))
        done = []
        for (scope_id, name), sweeps in targets.items():
            ids = [sweep_id for sweep_id, _ in sweeps]
            try:
                done += ids if self._sweep(scope_id, name, sweeps) else []
            except StoreError:
                raise
            except Exception as error:
                # One run must not keep the others' secrets on disk.
                _log.error("a sweep failed, and is left for the next start: %s", type(error).__name__)
                self._set_aside += ids
        if done:
            with self._database.write() as connection:
                connection.execute("DELETE FROM sweeps WHERE id IN (?*)", done)
            self._learned.forget(done)
        return bool(rows)

    def _sweep(self, scope_id: int, name: str | None, sweeps: list[tuple[int, bytes]]) -> bool:
        """False if it must be done again."""
        with self._database.read() as connection:
            if connection.value("SELECT scope FROM sweeps WHERE id = ?", sweeps[0][0]) != scope_id:
                # It is done, or has moved with its scope.
                return False
            scope = connection.row(f"SELECT {SCOPE_COLUMNS} FROM scopes WHERE id = ?", scope_id)
            known = self._learned.of(connection, StoredScope(*scope)).secrets if scope else NO_SECRETS
            everyone = "SELECT name FROM members WHERE scope = ?"
            names = connection.column(everyone, scope_id) if name is None else [name]
            if not (sweeper := self._learned.sweeper_of(sweeps, known)):
                return True
            # A secret that is too plain to mask is only marked, and that in finished events.
            tables = (_SEALS, _CHUNKS, _OUTBOX) if sweeper.masks else (_SEALS,)
            keys = [connection.column(table.keys, names) for table in tables]
        is_whole = True
        for table, of_table in zip(tables, keys, strict=True):
            for start in range(0, len(of_table), _ROWS_AT_ONCE):
                is_whole &= self._sweep_rows(table, of_table[start : start + _ROWS_AT_ONCE], sweeper)
        return is_whole

    def _sweep_rows(self, table: _Table, keys: list[object], sweeper: Sweeper) -> bool:
        with self._database.read(snapshot=False) as connection:
            rows = connection.rows(table.rows, keys)
        rewrites = []
        for row in rows:
            # What can't be unpacked is never shown.
            with suppress(DamagedRowError):
                rewrites += [rewrite] if (rewrite := table.sweep(row, sweeper)) else []
        if not rewrites:
            return True
        with self._database.write() as connection:
            scopes = lock_scopes(connection, {rewrite.name for rewrite in rewrites}).values()
            taken = [connection.execute(rewrite.statement, *rewrite.parameters) for rewrite in rewrites]
            mark_rewritten(connection, scopes)
            forget_summaries(connection, [scope.id for scope in scopes])
        self._on_rewrite()
        return all(taken)
