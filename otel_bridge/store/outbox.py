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


class Outgoing(Struct, frozen=True):
    """One trace's part of an export, as a protobuf request."""

    # The trace id; for logs with none, their run id or "".
    trace: str
    signal: "Signal"
    body: bytes
    learned: frozenset[Secret]
    # The runs that it names, whose secrets are swept from it too.
    run_ids: frozenset[str]

    __repr__ = object.__repr__


class Parcel(NamedTuple):
    id: int
    signal: "Signal"
    body: bytes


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


class Outbox:
    def __init__(self, database: Database, learned: Learned) -> None:
        self._database, self._learned = database, learned

    def lease(self, delay_ms: int, lease_ms: int, max_bytes: int) -> list[Parcel]:
        """The oldest parcels, which no other replica takes until the lease ends."""
        now = now_ms()
        due = "SELECT id, length(body) FROM outbox WHERE arrival_ms <= ? AND leased_until_ms <= ? ORDER BY id LIMIT ?"
        with self._database.read() as connection:
            if not connection.rows(due, now - delay_ms, now, 1):
                return []
        with self._database.write() as connection:
            connection.lock(["outbox"])
            ids = connection.column(due, now - delay_ms, now, _ROWS_AT_ONCE)
            connection.execute("UPDATE outbox SET leased_until_ms = ? WHERE id IN (?*)", now + lease_ms, ids)
        parcels: list[Parcel] = []
        with self._database.read() as connection:
            rows = connection.rows("SELECT id, trace, signal FROM outbox WHERE id IN (?*) ORDER BY id", ids)
            pending = self._learned.pending_in_outbox(connection, {trace for _, trace, _ in rows})
            for row_id, trace, signal in rows:
                with suppress(DamagedRowError):
                    body = decompress(connection.value("SELECT body FROM outbox WHERE id = ?", row_id))
                    if (max_bytes := max_bytes - len(body)) < 0 and parcels:
                        self._set_lease([other for other in ids if other >= row_id], 0)
                        break
                    parcels.append(Parcel(row_id, signal, masked(signal, body, pending.get(trace))))
        return parcels

    def postpone(self, parcels: Sequence[Parcel], pause_ms: int) -> None:
        self._set_lease([parcel.id for parcel in parcels], now_ms() + pause_ms)

    def _set_lease(self, ids: list[int], until_ms: int) -> None:
        with self._database.write() as connection:
            connection.execute("UPDATE outbox SET leased_until_ms = ? WHERE id IN (?*)", until_ms, ids)

    def remove(self, parcels: Sequence[Parcel]) -> None:
        with self._database.write() as connection:
            connection.execute("DELETE FROM outbox WHERE id IN (?*)", [parcel.id for parcel in parcels])

    def count(self) -> int:
        with self._database.read() as connection:
            return int(connection.value("SELECT count(*) FROM outbox"))
