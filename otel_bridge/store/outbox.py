"""Redacted OTLP that waits to be forwarded. It is stored in the same transaction as the evidence."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import Struct
from sqlalchemy import Connection, Select, func, select

from otel_bridge.otlp import Signal
from otel_bridge.otlp.rewriting import sweep_request
from otel_bridge.redaction import Secret, Sweeper
from otel_bridge.store.chunks import zstd
from otel_bridge.store.tables import outbox

_ROWS_AT_ONCE = 500


class Outgoing(Struct, frozen=True):
    """One trace's part of an export, as a protobuf request."""

    # The trace id; for logs with none, their run id or "".
    trace: str
    signal: Signal
    body: bytes
    learned: frozenset[Secret]
    # The runs that it names, whose secrets are swept from it too.
    run_ids: frozenset[str]

    __repr__ = object.__repr__


class Parcel(NamedTuple):
    id: int
    signal: Signal
    body: bytes


def add(connection: Connection, item: Outgoing, sweeper: Sweeper | None, now_ms: int) -> None:
    body = (sweeper and sweep_request(item.signal, item.body, sweeper)) or item.body
    row = {"trace": item.trace, "signal": item.signal, "arrival_ms": now_ms, "leased_until_ms": 0}
    connection.execute(outbox.insert(), row | {"body": zstd.compress(body)})


def sweep(connection: Connection, traces: Sequence[str] | Select[Any], sweeper: Sweeper) -> bool:
    """Returns whether anything was masked."""
    rewritten = False
    rows = connection.execute(select(outbox.c.id, outbox.c.signal, outbox.c.body).where(outbox.c.trace.in_(traces)))
    for row_id, signal, body in rows.all():
        if swept := sweep_request(signal, zstd.decompress(body), sweeper):
            connection.execute(outbox.update().where(outbox.c.id == row_id), {"body": zstd.compress(swept)})
            rewritten = True
    return rewritten


def _due(now_ms: int, delay_ms: int) -> Select[Any]:
    waiting = (outbox.c.arrival_ms <= now_ms - delay_ms, outbox.c.leased_until_ms <= now_ms)
    return select(outbox.c.id).where(*waiting).order_by(outbox.c.id)


def has_due(connection: Connection, now_ms: int, delay_ms: int) -> bool:
    return connection.scalar(_due(now_ms, delay_ms).limit(1)) is not None


def lease(connection: Connection, now_ms: int, delay_ms: int, lease_ms: int, max_bytes: int) -> list[Parcel]:
    """The oldest parcels, which no other replica takes until the lease ends."""
    parcels: list[Parcel] = []
    for row_id in connection.scalars(_due(now_ms, delay_ms).limit(_ROWS_AT_ONCE)).all():
        signal, packed = connection.execute(select(outbox.c.signal, outbox.c.body).where(outbox.c.id == row_id)).one()
        if (max_bytes := max_bytes - len(body := zstd.decompress(packed))) < 0 and parcels:
            break
        parcels.append(Parcel(row_id, signal, body))
    set_lease(connection, parcels, now_ms + lease_ms)
    return parcels


def set_lease(connection: Connection, parcels: Sequence[Parcel], until_ms: int) -> None:
    connection.execute(outbox.update().where(outbox.c.id.in_([p.id for p in parcels])), {"leased_until_ms": until_ms})


def remove(connection: Connection, parcels: Sequence[Parcel]) -> None:
    connection.execute(outbox.delete().where(outbox.c.id.in_([parcel.id for parcel in parcels])))


def count(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(outbox)) or 0
