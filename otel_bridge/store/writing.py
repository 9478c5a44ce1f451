"""Stores batches, and sweeps a run's stored rows in the same transaction as soon as a secret of it is learned."""

import time
from collections.abc import Iterable, Sequence

import msgspec
from sqlalchemy import Connection, Text, bindparam, select

from otel_bridge.processors.attribution import runs_of
from otel_bridge.processors.batches import Batch
from otel_bridge.redaction import Secret, Sweeper
from otel_bridge.store import chunks, sealing
from otel_bridge.store.schema import State, links, runs
from otel_bridge.store.schema import chunks as chunk_rows

# Below each database's limit on a statement's parameters.
_TRACES_AT_ONCE = 2000
_TRACES, _RUNS = (bindparam(name, type_=Text, expanding=True) for name in ("traces", "runs"))
_LINKS = select(links.c.trace, links.c.run_id).where(links.c.trace.in_(_TRACES))
_SECRETS = select(runs.c.run_id, runs.c.secrets).where(runs.c.run_id.in_(_RUNS))
_HELD = (
    select(chunk_rows.c.trace, chunk_rows.c.checksum, chunk_rows.c.digests)
    .where(chunk_rows.c.trace.in_(_TRACES))
    .order_by(chunk_rows.c.trace, chunk_rows.c.id)
)
_TOUCH = (
    runs.update().where(runs.c.run_id.in_(_RUNS)).values(version=runs.c.version + 1, last_arrival_ms=bindparam("now"))
)
_ADD_CHUNK, _ADD_LINK, _ADD_RUN = chunk_rows.insert(), links.insert(), runs.insert()
_decode_secrets = msgspec.msgpack.Decoder(frozenset[Secret]).decode


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def new_run(run_id: str, now: int, state: State = State.LIVE) -> dict[str, object]:
    times = {"first_arrival_ms": now, "last_arrival_ms": now}
    return {"run_id": run_id, "state": state.value, "version": 1, "summary_version": 0, **times}


def secrets_of(connection: Connection, run_ids: Iterable[str]) -> dict[str, frozenset[Secret]]:
    """Has an entry for each of the runs that exists."""
    found, wanted = {}, list(run_ids)
    for at in range(0, len(wanted), _TRACES_AT_ONCE):
        for run_id, secrets in connection.execute(_SECRETS, {"runs": wanted[at : at + _TRACES_AT_ONCE]}):
            found[run_id] = _decode_secrets(secrets) if secrets else frozenset()
    return found


def write_batches(connection: Connection, batches: Sequence[Batch], key: bytes) -> bool:
    """Returns whether stored rows were rewritten."""
    by_trace: dict[str, Batch] = {}
    for batch in batches:
        earlier = by_trace.get(trace := batch.key)
        by_trace[trace] = Batch(earlier.steps + batch.steps, earlier.learned | batch.learned) if earlier else batch
    traces = list(by_trace.items())
    slices = range(0, len(traces), _TRACES_AT_ONCE)
    return any([_write(connection, dict(traces[at : at + _TRACES_AT_ONCE]), key) for at in slices])  # noqa: C419


def _write(connection: Connection, batches: dict[str, Batch], key: bytes) -> bool:
    linked: dict[str, set[str]] = {}
    for trace, run_id in connection.execute(_LINKS, {"traces": list(batches)}):
        linked.setdefault(trace, set()).add(run_id)
    owners = {trace: linked.get(trace, set()).union(runs_of(batch.steps)) for trace, batch in batches.items()}
    before = secrets_of(connection, dict.fromkeys(run_id for run_ids in owners.values() for run_id in run_ids))
    secrets = _spread(batches, owners, before)

    now = now_ms()
    if new_runs := [new_run(run_id, now) for run_id in secrets if run_id not in before]:
        connection.execute(_ADD_RUN, new_runs)
    if new_links := [
        {"run_id": run_id, "trace": trace}
        for trace, run_ids in owners.items()
        for run_id in run_ids.difference(linked.get(trace, ()))
    ]:
        connection.execute(_ADD_LINK, new_links)
    if before:
        connection.execute(_TOUCH, {"runs": list(before), "now": now})
    rewritten = False
    for run_id, known in secrets.items():
        if known and known != before.get(run_id):
            rewritten |= _learn(connection, run_id, known, key)

    held: dict[str, list[bytes]] = {}
    stored: set[tuple[str, bytes]] = set()
    if linked:
        for trace, checksum, digests in connection.execute(_HELD, {"traces": list(linked)}):
            held.setdefault(trace, []).append(digests)
            stored.add((trace, checksum))
    rows = []
    for trace, batch in batches.items():
        known = frozenset().union(*(secrets[run_id] for run_id in owners[trace]))
        chunk = chunks.pack(batch.steps, b"".join(held.get(trace, ())), Sweeper(key, known) if known else None)
        if (trace, chunk.checksum) not in stored:
            rows.append({"trace": trace, "checksum": chunk.checksum, "digests": chunk.digests, "body": chunk.body})
    if rows:
        connection.execute(_ADD_CHUNK, rows)
    return rewritten


def _spread(
    batches: dict[str, Batch], owners: dict[str, set[str]], before: dict[str, frozenset[Secret]]
) -> dict[str, frozenset[Secret]]:
    """Runs that share a trace share its secrets, since its children arrive before the span that names their run."""
    secrets = dict(before)
    for trace, batch in batches.items():
        known = batch.learned.union(*(secrets.get(run_id, ()) for run_id in owners[trace]))
        secrets.update(dict.fromkeys(sorted(owners[trace]), known))
    return secrets


def _learn(connection: Connection, run_id: str, secrets: frozenset[Secret], key: bytes) -> bool:
    connection.execute(
        runs.update().where(runs.c.run_id == run_id), {"secrets": msgspec.msgpack.encode(sorted(secrets))}
    )
    sweeper = Sweeper(key, secrets)
    rewritten = sealing.sweep_sealed(connection, run_id, sweeper)
    of_run = chunk_rows.c.trace.in_(select(links.c.trace).where(links.c.run_id == run_id))
    for chunk_id, body in connection.execute(select(chunk_rows.c.id, chunk_rows.c.body).where(of_run)).all():
        if swept := chunks.sweep(body, sweeper):
            connection.execute(chunk_rows.update().where(chunk_rows.c.id == chunk_id), {"body": swept})
            rewritten = True
    return rewritten
