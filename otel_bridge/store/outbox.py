"""Redacted OTLP that waits to be forwarded. It is stored in the same transaction as the evidence."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from otel_bridge.redaction import Secret, Sweeper
from otel_bridge.store.blobs import DamagedRowError, compress, decompress
from otel_bridge.store.database import Database, SqlConnection
from otel_bridge.store.learned import Learned
from otel_bridge.store.scoping import now_ms

if TYPE_CHECKING:
    from otel_bridge.otlp import Signal

_ROWS_AT_ONCE = 500
_LOCK = "outbox"
_EARLIEST_RETRY = "SELECT min(leased_until_ms) FROM outbox WHERE signal = ? AND leased_until_ms BETWEEN 1 AND ?"
_DUE = f"""SELECT id, trace FROM outbox WHERE signal = ? AND leased_until_ms = ? AND arrival_ms <= ?
    ORDER BY id LIMIT {_ROWS_AT_ONCE}"""
_SET_LEASE = "UPDATE outbox SET leased_until_ms = ? WHERE id IN (?*)"
_SIZES_AFTER = f"SELECT id, length(body) FROM outbox WHERE id > ? ORDER BY id LIMIT {_ROWS_AT_ONCE}"


class Outgoing(Struct, frozen=True):
    """One trace's part of an export, as a protobuf request."""

    # The trace id; for logs with none, their run's.
    trace: str
    signal: "Signal"
    body: bytes
    # On its way in: the secrets met in it, and the runs that it names, whose secrets are swept from it too.
    learned: frozenset[Secret] = frozenset()
    run_ids: frozenset[str] = frozenset()
    # On its way out: its row.
    id: int = 0

    __repr__ = object.__repr__


def masked(signal: "Signal", body: bytes, sweeper: Sweeper | None) -> bytes:
    """The same object if the request holds no copy of the sweeper's secrets."""
    if not (sweeper and sweeper.masks):
        return body
    # It loads protobuf, which reading a store has no use for.
    from otel_bridge.otlp.rewriting import sweep_request

    return sweep_request(signal, body, sweeper) or body


def packed(item: Outgoing, sweeper: Sweeper | None) -> bytes:
    return compress(masked(item.signal, item.body, sweeper))


def add(connection: SqlConnection, item: Outgoing, body: bytes, now_ms: int) -> None:
    """`body` is what `packed` gave."""
    insert = "INSERT INTO outbox (trace, signal, arrival_ms, leased_until_ms, body) VALUES (?, ?, ?, 0, ?)"
    connection.execute(insert, item.trace, item.signal, now_ms, body)


class Queue(NamedTuple):
    """Parts that have failed queue apart from those not yet tried, so that neither can hold the other up."""

    signal: "Signal"
    of_retries: bool


class Outbox:
    """A part's `leased_until_ms` is 0 until it is first sent. Parts that are to be sent again together share one."""

    def __init__(self, database: Database, learned: Learned) -> None:
        self._database, self._learned = database, learned

    def lease(self, queue: Queue, delay_ms: int, lease_ms: int, max_bytes: int) -> list[Outgoing]:
        """The queue's next parts, swept of all that is known by now. No other replica takes them during the lease.

        A part whose row is damaged has no body.
        """
        now = now_ms()
        parts: list[Outgoing] = []
        with self._database.read() as connection:
            lease = connection.value(_EARLIEST_RETRY, queue.signal, now) if queue.of_retries else 0
            if lease is None or not (rows := connection.rows(_DUE, queue.signal, lease, now - delay_ms)):
                return []
            pending = self._learned.pending_in_outbox(connection, {trace for _, trace in rows})
            for row_id, trace in rows:
                body = b""
                with suppress(DamagedRowError):
                    body = decompress(connection.value("SELECT body FROM outbox WHERE id = ?", row_id))
                if (max_bytes := max_bytes - len(body)) < 0 and parts:
                    break
                parts.append(Outgoing(trace, queue.signal, masked(queue.signal, body, pending.get(trace)), id=row_id))
        with self._database.write() as connection:
            connection.lock([_LOCK])
            still_due = "SELECT id FROM outbox WHERE id IN (?*) AND leased_until_ms = ?"
            won = set(connection.column(still_due, [part.id for part in parts], lease))
            connection.execute(_SET_LEASE, now + lease_ms, list(won))
        return [part for part in parts if part.id in won]

    def retry_in_halves(self, parts: Sequence[Outgoing], pause_ms: int) -> None:
        """Each failure narrows down which part, if any, is its cause."""
        ids, due_ms = [part.id for part in parts], now_ms() + pause_ms
        with self._database.write() as connection:
            connection.lock([_LOCK])
            connection.execute(_SET_LEASE, due_ms - 1, ids[: len(ids) // 2])
            connection.execute(_SET_LEASE, due_ms, ids[len(ids) // 2 :])

    def remove(self, ids: Sequence[int]) -> int:
        """Says how many were still there."""
        with self._database.write() as connection:
            connection.lock([_LOCK])
            return connection.execute("DELETE FROM outbox WHERE id IN (?*)", list(ids))

    def trim(self, max_bytes: int) -> int:
        """Drops the oldest parts until the rest are within the size. Says how many."""
        with self._database.read() as connection:
            excess, oldest = _size(connection) - max_bytes, [0]
            while excess > 0 and (rows := connection.rows(_SIZES_AFTER, oldest[-1])):
                for row_id, size in rows:
                    if excess > 0:
                        oldest.append(row_id)
                        excess -= size
        # A few at a time, so that exports never wait long.
        return sum(self.remove(oldest[at : at + _ROWS_AT_ONCE]) for at in range(1, len(oldest), _ROWS_AT_ONCE))

    def count(self) -> int:
        with self._database.read() as connection:
            return int(connection.value("SELECT count(*) FROM outbox"))

    def size(self) -> int:
        """In bytes, compressed."""
        with self._database.read() as connection:
            return _size(connection)


def _size(connection: SqlConnection) -> int:
    return int(connection.value("SELECT sum(length(body)) FROM outbox") or 0)
