"""Deletes runs: by name, by age, or to keep the store's size down."""

from sqlalchemy import Connection, exists, func, select

from otel_bridge.processors.model.attribution import default_run, runs_of
from otel_bridge.processors.model.steps import Kind
from otel_bridge.store import chunks
from otel_bridge.store.tables import State, links, outbox, runs, seals
from otel_bridge.store.tables import chunks as chunk_rows


def delete_run(connection: Connection, run_id: str) -> int:
    """Returns the bytes freed. Other runs in its traces keep their steps."""
    freed = connection.scalar(select(_SEAL_BYTES).where(seals.c.run_id == run_id)) or 0
    was_started = connection.execute(seals.delete().where(seals.c.run_id == run_id)).rowcount > 0
    for trace in connection.scalars(select(links.c.trace).where(links.c.run_id == run_id)).all():
        freed += _leave_trace(connection, run_id, trace)
    connection.execute(links.delete().where(links.c.run_id == run_id))
    this = runs.c.run_id == run_id
    if was_started or connection.scalar(select(runs.c.owner).where(this)):
        # A Target accepts an id once, since its run may have had side effects.
        cleared = dict.fromkeys(("secrets", "case_id", "status", "started_at", "names", "summary"))
        connection.execute(
            runs.update().where(this).values(state=State.DELETED.value, summary_version=runs.c.version), cleared
        )
    else:
        connection.execute(runs.delete().where(this))
    return freed


def _leave_trace(connection: Connection, run_id: str, trace: str) -> int:
    query = select(chunk_rows.c.id, chunk_rows.c.body).where(chunk_rows.c.trace == trace).order_by(chunk_rows.c.id)
    rows = connection.execute(query).all()
    groups = chunks.unpack_each(body for _, body in rows)
    steps = [step for group in groups for step in group]
    owners = runs_of(steps) if steps else []
    if run_id not in owners:
        return 0
    size = sum(len(body) for _, body in rows)
    others = [(step, owner) for step, owner in zip(steps, owners, strict=True) if owner != run_id]
    if all(step.kind is Kind.OTHER and owner == default_run(trace) for step, owner in others):
        linked = connection.scalars(select(links.c.run_id).where(links.c.trace == trace)).all()
        for table in (chunk_rows, links, outbox):
            connection.execute(table.delete().where(table.c.trace == trace))
        has_links = exists().where(links.c.run_id == runs.c.run_id)
        connection.execute(
            runs.delete().where(
                runs.c.run_id.in_(linked), runs.c.owner.is_(None), runs.c.state == State.LIVE.value, ~has_links
            )
        )
        return size
    kept, held = {id(step) for step, _ in others}, b""
    for (chunk_id, _), group in zip(rows, groups, strict=True):
        chunk = chunks.pack([step for step in group if id(step) in kept], held, None)
        held += chunk.digests
        size -= len(chunk.body)
        connection.execute(chunk_rows.update().where(chunk_rows.c.id == chunk_id), chunk._asdict())
    return size


_SEAL_BYTES = func.length(seals.c.document) + func.length(seals.c.report)


def stored_bytes(connection: Connection) -> int:
    sums = (func.sum(func.length(chunk_rows.c.body)), func.sum(_SEAL_BYTES))
    return sum(int(connection.scalar(select(total)) or 0) for total in sums)


def oldest_runs(connection: Connection, limit: int) -> list[tuple[str, int]]:
    """The runs that may be deleted, with their last arrival, earliest first."""
    deletable = runs.c.state.in_([State.LIVE.value, State.SEALED.value])
    query = select(runs.c.run_id, runs.c.last_arrival_ms).where(deletable).order_by(runs.c.last_arrival_ms, runs.c.id)
    return [(row.run_id, row.last_arrival_ms) for row in connection.execute(query.limit(limit))]
