"""Stores batches, and sweeps a run's stored rows in the same transaction as soon as a secret of it is learned."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

import msgspec
from sqlalchemy import Connection, Text, bindparam, case, select

from otel_bridge.processors.masking.batches import Batch
from otel_bridge.processors.model.attribution import runs_of
from otel_bridge.redaction import Secret, Sweeper
from otel_bridge.store import chunks, outbox, sealing
from otel_bridge.store.outbox import Outgoing
from otel_bridge.store.tables import State, links, runs
from otel_bridge.store.tables import chunks as chunk_rows

T = TypeVar("T")

# Below each database's limit on a statement's parameters.
_KEYS_AT_ONCE = 2000
_KEYS = bindparam("keys", type_=Text, expanding=True)
_LINKS = select(links.c.trace, links.c.run_id).where(links.c.trace.in_(_KEYS))
_SECRETS = select(runs.c.run_id, runs.c.secrets).where(runs.c.run_id.in_(_KEYS))
_HELD = (
    select(chunk_rows.c.trace, chunk_rows.c.checksum, chunk_rows.c.digests)
    .where(chunk_rows.c.trace.in_(_KEYS))
    .order_by(chunk_rows.c.trace, chunk_rows.c.id)
)
_REVIVED = case((runs.c.state == State.DELETED.value, State.LIVE.value), else_=runs.c.state)
_TOUCH = runs.update().where(runs.c.run_id.in_(_KEYS))
_TOUCH = _TOUCH.values(version=runs.c.version + 1, last_arrival_ms=bindparam("now"), state=_REVIVED)
_ADD_CHUNK, _ADD_LINK, _ADD_RUN = chunk_rows.insert(), links.insert(), runs.insert()
_decode_secrets = msgspec.msgpack.Decoder(frozenset[Secret]).decode
_NO_SECRETS: frozenset[Secret] = frozenset()


class Draft(NamedTuple):
    """A trace's batch, with the work that can be done before the write lock is taken."""

    batch: Batch
    run_ids: set[str]
    # The chunk as it is if the trace still holds these digests, and its runs know no secret.
    held: bytes = b""
    chunk: chunks.Chunk | None = None


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def new_run(run_id: str, now: int, state: State = State.LIVE) -> dict[str, object]:
    times = {"first_arrival_ms": now, "last_arrival_ms": now}
    return {"run_id": run_id, "state": state.value, "version": 1, "summary_version": 0, **times}


def _slices(things: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(things)
    while part := list(islice(rest, _KEYS_AT_ONCE)):
        yield part


def secrets_of(connection: Connection, run_ids: Iterable[str]) -> dict[str, frozenset[Secret]]:
    """Has an entry for each of the runs that exists."""
    return {
        run_id: _decode_secrets(secrets) if secrets else _NO_SECRETS
        for keys in _slices(run_ids)
        for run_id, secrets in connection.execute(_SECRETS, {"keys": keys}).all()
    }


def _runs_by_trace(connection: Connection, traces: Iterable[str]) -> dict[str, set[str]]:
    linked: dict[str, set[str]] = {}
    for keys in _slices(traces):
        for trace, run_id in connection.execute(_LINKS, {"keys": keys}).all():
            linked.setdefault(trace, set()).add(run_id)
    return linked


def _held(connection: Connection, traces: Iterable[str]) -> tuple[dict[str, bytes], set[tuple[str, bytes]]]:
    """The digests of each trace's items, and the checksums of its chunks."""
    digests: dict[str, list[bytes]] = {}
    checksums = set()
    for keys in _slices(traces):
        for trace, checksum, of_chunk in connection.execute(_HELD, {"keys": keys}).all():
            digests.setdefault(trace, []).append(of_chunk)
            checksums.add((trace, checksum))
    return {trace: b"".join(parts) for trace, parts in digests.items()}, checksums


def drafts_of(batches: Iterable[Batch]) -> dict[str, Draft]:
    by_trace: dict[str, Batch] = {}
    for batch in batches:
        earlier = by_trace.get(trace := batch.key)
        by_trace[trace] = Batch(earlier.steps + batch.steps, earlier.learned | batch.learned) if earlier else batch
    return {trace: Draft(batch, set(runs_of(batch.steps))) for trace, batch in by_trace.items()}


def pack_ahead(connection: Connection, drafts: dict[str, Draft]) -> None:
    """Packing is most of a write. Done here, it doesn't hold up other workers and replicas."""
    held, _ = _held(connection, drafts)
    for trace, (batch, run_ids, _, _) in drafts.items():
        if not batch.learned:
            digests = held.get(trace, b"")
            drafts[trace] = Draft(batch, run_ids, digests, chunks.pack(batch.steps, digests, None))


def write_drafts(connection: Connection, drafts: dict[str, Draft], key: bytes) -> bool:
    """Returns whether stored rows were rewritten."""
    linked = _runs_by_trace(connection, drafts)
    owners = {trace: draft.run_ids.union(linked.get(trace, ())) for trace, draft in drafts.items()}
    before = secrets_of(connection, {run_id for run_ids in owners.values() for run_id in run_ids})
    # Runs that share a trace share its secrets, since its children arrive before the span that names their run.
    secrets = dict(before)
    for trace, draft in drafts.items():
        secrets.update(dict.fromkeys(sorted(owners[trace]), _known(owners[trace], secrets) | draft.batch.learned))

    now = now_ms()
    if new_runs := [new_run(run_id, now) for run_id in secrets if run_id not in before]:
        connection.execute(_ADD_RUN, new_runs)
    for keys in _slices(before):
        connection.execute(_TOUCH, {"keys": keys, "now": now})
    if new_links := [
        {"run_id": run_id, "trace": trace}
        for trace, run_ids in owners.items()
        for run_id in run_ids.difference(linked.get(trace, ()))
    ]:
        connection.execute(_ADD_LINK, new_links)
    rewritten = False
    for run_id, known in secrets.items():
        if known and known != before.get(run_id):
            rewritten |= _learn(connection, run_id, known, key)

    held, stored = _held(connection, linked)
    rows = []
    for trace, draft in drafts.items():
        known, digests, chunk = _known(owners[trace], secrets), held.get(trace, b""), draft.chunk
        sweeper = Sweeper(key, known) if known else None
        if chunk is None or sweeper or digests != draft.held:
            chunk = chunks.pack(draft.batch.steps, digests, sweeper)
        if (trace, chunk.checksum) not in stored:
            rows.append({"trace": trace, "checksum": chunk.checksum, "digests": chunk.digests, "body": chunk.body})
        if sweeper and trace not in linked:
            # Its plain logs may have come first.
            rewritten |= outbox.sweep(connection, [trace], sweeper)
    if rows:
        connection.execute(_ADD_CHUNK, rows)
    return rewritten


def write_outgoing(connection: Connection, outgoing: Sequence[Outgoing], key: bytes) -> None:
    linked = _runs_by_trace(connection, {item.trace for item in outgoing})
    owners = [linked.get(item.trace, set()).union(item.run_ids) for item in outgoing]
    secrets = secrets_of(connection, set().union(*owners))
    for item, run_ids in zip(outgoing, owners, strict=True):
        known = _known(run_ids, secrets) | item.learned
        outbox.add(connection, item, Sweeper(key, known) if known else None, now_ms())


def _known(run_ids: set[str], secrets: dict[str, frozenset[Secret]]) -> frozenset[Secret]:
    known = _NO_SECRETS
    for run_id in run_ids:
        known = known | found if (found := secrets.get(run_id)) else known
    return known


def _learn(connection: Connection, run_id: str, secrets: frozenset[Secret], key: bytes) -> bool:
    encoded = msgspec.msgpack.encode(sorted(secrets))
    connection.execute(runs.update().where(runs.c.run_id == run_id), {"secrets": encoded})
    sweeper = Sweeper(key, secrets)
    traces = select(links.c.trace).where(links.c.run_id == run_id)
    rewritten = sealing.sweep_sealed(connection, run_id, sweeper)
    rewritten |= outbox.sweep(connection, traces, sweeper) | outbox.sweep(connection, [run_id], sweeper)
    of_run = select(chunk_rows.c.id, chunk_rows.c.body).where(chunk_rows.c.trace.in_(traces))
    for chunk_id, body in connection.execute(of_run).all():
        if swept := chunks.sweep(body, sweeper):
            connection.execute(chunk_rows.update().where(chunk_rows.c.id == chunk_id), {"body": swept})
            rewritten = True
    return rewritten
