"""The secrets that scopes have learned, and those that have yet to be swept from their rows."""

import logging
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Protocol

import msgspec

from otel_bridge.redaction import Secret, Sweeper
from otel_bridge.store.blobs import DamagedRowError, compress, decoded
from otel_bridge.store.database import SqlConnection
from otel_bridge.store.recent import Recent

Secrets = frozenset[Secret]
NO_SECRETS: Secrets = frozenset()

_log = logging.getLogger(__name__)
_decode = msgspec.msgpack.Decoder(Secrets).decode
_REMEMBERED_SECRETS = 50_000
# What a sweeper weighs by itself, in secrets.
_SWEEPER_WEIGHT = 50
_PENDING_IN_OUTBOX = """
    SELECT name, id, secrets FROM sweeps WHERE name IN (?*)
    UNION ALL SELECT members.name, id, secrets FROM sweeps JOIN members ON members.scope = sweeps.scope
    WHERE sweeps.name IS NULL AND members.name IN (?*)"""


class _Scope(Protocol):
    id: int
    rewrites: int
    secrets: int


class Knowledge:
    def __init__(self, key: bytes, secrets: Secrets) -> None:
        self._key, self.secrets = key, secrets

    @cached_property
    def sweeper(self) -> Sweeper | None:
        return Sweeper(self._key, self.secrets) if self.secrets else None


class Learned:
    """Thread-safe."""

    def __init__(self, key: bytes) -> None:
        self._key, self.nothing = key, Knowledge(key, NO_SECRETS)
        self._scopes: Recent[tuple[tuple[int, int], Knowledge]] = Recent(_REMEMBERED_SECRETS)
        # By the id of their sweep, as this process read them: see `Sweeper` on copies that overlap.
        self._fresh: Recent[Secrets] = Recent(_REMEMBERED_SECRETS)

    def of(self, connection: SqlConnection, scope: _Scope) -> Knowledge:
        """Call it before the transaction changes the scope's secrets."""
        if not scope.secrets:
            return self.nothing
        # They only grow, until a deletion, which is a rewrite.
        state = scope.rewrites, scope.secrets
        if (remembered := self._scopes.get(scope.id)) and remembered[0] == state:
            return remembered[1]
        body = connection.value("SELECT body FROM secrets WHERE scope = ?", scope.id)
        knowledge = Knowledge(self._key, _unpacked(body) if body is not None else NO_SECRETS)
        self._scopes.put(scope.id, (state, knowledge), scope.secrets + _SWEEPER_WEIGHT)
        return knowledge

    def together(self, known: Iterable[Knowledge], more: Secrets) -> Knowledge:
        """One of `known` where that will do, since it may have its sweeper already."""
        whole = self.nothing
        for other in (*known, Knowledge(self._key, more)):
            if other is whole or other.secrets <= whole.secrets:
                continue
            whole = other if whole is self.nothing else Knowledge(self._key, other.secrets | whole.secrets)
        return whole

    def save(self, connection: SqlConnection, scope: _Scope, secrets: Secrets) -> None:
        upsert = "INSERT INTO secrets VALUES (?, ?) ON CONFLICT (scope) DO UPDATE SET body = excluded.body"
        connection.execute(upsert, scope.id, _packed(secrets))

    def sweep_later(self, connection: SqlConnection, scope_id: int, name: str | None, secrets: Secrets) -> None:
        insert = "INSERT INTO sweeps (scope, name, secrets) VALUES (?, ?, ?)"
        self._fresh.put(connection.insert(insert, scope_id, name, _packed(secrets)), secrets, len(secrets))

    def sweeper_of(self, sweeps: Iterable[tuple[int, bytes]], earlier: Secrets = NO_SECRETS) -> Sweeper | None:
        """For some rows of `sweeps`, given by id and secrets. It seeks theirs alone."""
        secrets: set[Secret] = set()
        for sweep_id, body in sweeps:
            stored, fresh = _unpacked(body), self._fresh.get(sweep_id)
            # A write that failed may have left its own under this id.
            secrets |= fresh if fresh and fresh == stored else stored
        return Sweeper(self._key, secrets, earlier=earlier) if secrets else None

    def pending(self, connection: SqlConnection, scope: _Scope) -> Sweeper | None:
        """What a reader must still apply to the scope's rows, as it finds them in the same snapshot."""
        if not scope.secrets:
            return None
        sweeps = connection.rows("SELECT id, secrets FROM sweeps WHERE scope = ?", scope.id)
        return self.sweeper_of(sweeps, self.of(connection, scope).secrets) if sweeps else None

    def pending_in_outbox(self, connection: SqlConnection, traces: Collection[str]) -> dict[str, Sweeper]:
        """As `pending`, for each of these keys of the outbox that needs it."""
        sweeps: dict[str, list[tuple[int, bytes]]] = {}
        for name, sweep_id, body in connection.rows(_PENDING_IN_OUTBOX, list(traces), list(traces)):
            sweeps.setdefault(name, []).append((sweep_id, body))
        return {name: sweeper for name, rows in sweeps.items() if (sweeper := self.sweeper_of(rows))}

    def forget(self, sweep_ids: Iterable[int]) -> None:
        for sweep_id in sweep_ids:
            self._fresh.forget(sweep_id)


def _packed(secrets: Secrets) -> bytes:
    return compress(msgspec.msgpack.encode(list(secrets)))


def _unpacked(body: bytes) -> Secrets:
    try:
        return decoded(body, _decode)
    except DamagedRowError:
        _log.error("a row of learned secrets is damaged, so their bare copies can't be found")
        return NO_SECRETS
