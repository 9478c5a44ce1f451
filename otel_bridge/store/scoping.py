"""Scopes: the runs and traces that are linked, directly or through others (see processors/masking/scope.py).

A scope is what a write locks, what has a version, and what knows secrets. So a write changes one row however many
runs share its trace, and however many traces its run has. Scopes merge, and never split.

Every stored row of a scope has been swept for all its secrets, but for those in the `sweeps` table. Whatever adds a
row, a secret or a member keeps that true in the same transaction, so a crash loses no sweep.
"""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from otel_bridge.store.database import SqlConnection
from otel_bridge.store.learned import NO_SECRETS, Learned, Secrets

SCOPE_COLUMNS = "scopes.id, version, rewrites, scopes.members, scopes.secrets, has_deleted"
_FIND = f"SELECT name, {SCOPE_COLUMNS} FROM members JOIN scopes ON scopes.id = scope WHERE name IN (?*)"
_INSERT = """INSERT INTO scopes (version, members, secrets, has_deleted, last_arrival_ms, summarised, rewrites)
    VALUES (?, ?, ?, ?, ?, 0, 0)"""
_UPDATE = "UPDATE scopes SET version = ?, members = ?, secrets = ?, has_deleted = ?, last_arrival_ms = ? WHERE id = ?"
# With more members, one sweep of the whole scope is less to store than one for each.
_MOST_SWEPT_BY_NAME = 16


def now_ms() -> int:
    return time.time_ns() // 1_000_000


@dataclass(slots=True, eq=False)
class StoredScope:
    # 0 until it is stored.
    id: int = 0
    version: int = 0
    rewrites: int = 0
    members: int = 0
    secrets: int = 0
    has_deleted: bool = False
    merged_into: "StoredScope | None" = None

    @property
    def root(self) -> "StoredScope":
        scope = self
        while scope.merged_into:
            scope = scope.merged_into
        return scope


def find_scopes(connection: SqlConnection, names: Collection[str]) -> dict[str, StoredScope]:
    """The scope of each name that has one. Members of one scope get one object."""
    by_id: dict[int, StoredScope] = {}
    by_name = {}
    for name, *columns in connection.rows(_FIND, list(names)):
        by_name[name] = by_id.get(columns[0]) or by_id.setdefault(columns[0], StoredScope(*columns))
    return by_name


def lock_scopes(connection: SqlConnection, names: Collection[str]) -> dict[str, StoredScope]:
    """As `find_scopes`, and no other write changes these names or their scopes until this one ends."""
    has_locks = connection.lock(names)
    found = find_scopes(connection, names)
    # A scope can be merged into another while its lock is awaited.
    while has_locks and connection.lock({f"scope {scope.id}" for scope in found.values()}):
        found = find_scopes(connection, names)
    return found


def mark_rewritten(connection: SqlConnection, scopes: Iterable[StoredScope]) -> None:
    """Tells every process that what it remembers of these scopes' chunks is out of date."""
    ids = list({scope.id for scope in scopes})
    connection.execute("UPDATE scopes SET version = version + 1, rewrites = rewrites + 1 WHERE id IN (?*)", ids)


class ScopeChanges:
    """What one write does to scopes: `join` and `learn`, then `save`, then `ensure_swept` for each new row."""

    def __init__(self, connection: SqlConnection, learned: Learned, names: Collection[str]) -> None:
        self._connection, self._learned = connection, learned
        self._scopes = lock_scopes(connection, names)
        self._new_members: list[str] = []
        self._joined: dict[StoredScope, None] = {}
        self._before = {scope: self._stored_secrets(scope) for scope in set(self._scopes.values()) if scope.secrets}
        self._secrets = dict(self._before)
        self.has_sweeps = False

    def _stored_secrets(self, scope: StoredScope) -> Secrets:
        return self._learned.of(self._connection, scope).secrets

    def scope_of(self, name: str) -> StoredScope | None:
        return scope.root if (scope := self._scopes.get(name)) else None

    def join(self, names: Collection[str], learned: Secrets = NO_SECRETS) -> None:
        """Puts these names in one scope, which has changed, and knows these secrets."""
        scopes = {scope for name in names if (scope := self.scope_of(name))}
        # The largest stays, so that a member is seldom moved.
        root = max(scopes, key=lambda scope: (scope.id > 0, scope.members)) if scopes else StoredScope()
        self._joined[root] = None
        for other in scopes - {root}:
            other.merged_into, self._joined[other] = root, None
            root.members += other.members
            root.version = max(root.version, other.version)
            root.has_deleted |= other.has_deleted
            self._learn(root, self._secrets.get(other, NO_SECRETS))
        for name in names:
            if name not in self._scopes:
                self._scopes[name] = root
                self._new_members.append(name)
                root.members += 1
        self._learn(root, learned)

    def _learn(self, scope: StoredScope, secrets: Secrets) -> None:
        if secrets and not secrets <= (known := self._secrets.get(scope, NO_SECRETS)):
            self._secrets[scope] = secrets | known

    def save(self, now: int) -> None:
        updates = []
        for scope in self._joined:
            if scope.merged_into:
                continue
            secrets, before = self._secrets.get(scope, NO_SECRETS), self._before.get(scope, NO_SECRETS)
            scope.version, scope.secrets = scope.version + 1, len(secrets)
            row = scope.version, scope.members, scope.secrets, bool(scope.has_deleted), now
            if scope.id:
                updates.append((*row, scope.id))
                self._sweep_later(scope, None, before)
            else:
                scope.id = self._connection.insert(_INSERT, *row)
            if secrets is not before:
                self._learned.save(self._connection, scope, secrets)
        self._connection.execute_many(_UPDATE, updates)
        for scope in self._joined:
            if scope.merged_into and scope.id:
                self._move_members(scope, scope.root)
        if self._new_members:
            self._add_members()

    def _move_members(self, old: StoredScope, new: StoredScope) -> None:
        connection = self._connection
        names: list[str] = connection.column("SELECT name FROM members WHERE scope = ?", old.id)
        for name in names if len(names) <= _MOST_SWEPT_BY_NAME else [None]:
            self._sweep_later(new, name, self._before.get(old, NO_SECRETS))
        connection.execute("UPDATE runs SET scope = ? WHERE run_id IN (?*)", new.id, names)
        connection.execute("UPDATE members SET scope = ? WHERE scope = ?", new.id, old.id)
        if old in self._before:
            connection.execute("UPDATE sweeps SET scope = ? WHERE scope = ?", new.id, old.id)
            connection.execute("DELETE FROM secrets WHERE scope = ?", old.id)
        connection.execute("DELETE FROM scopes WHERE id = ?", old.id)

    def _add_members(self) -> None:
        scopes = {name: self._scopes[name].root for name in self._new_members}
        rows = [(name, scope.id) for name, scope in scopes.items()]
        self._connection.execute_many("INSERT INTO members VALUES (?, ?)", rows)
        # Plain logs leave no chunk, so some may wait in the outbox under a name that had no scope.
        if names := [name for name, scope in scopes.items() if scope.secrets]:
            for name in self._connection.column("SELECT DISTINCT trace FROM outbox WHERE trace IN (?*)", names):
                self._sweep_later(scopes[name], name, NO_SECRETS)

    def ensure_swept(self, name: str, scope: StoredScope | None, swept_for: Secrets) -> None:
        """For a new row of `name`, which was swept before the lock was taken, so perhaps for too few secrets."""
        if scope and scope.secrets:
            self._sweep_later(scope, name, swept_for)

    def _sweep_later(self, scope: StoredScope, name: str | None, swept_for: Secrets) -> None:
        secrets = self._secrets.get(scope, NO_SECRETS)
        if secrets is not swept_for and (missed := secrets - swept_for):
            self._learned.sweep_later(self._connection, scope.id, name, missed)
            self.has_sweeps = True
