"""Bounds how many of a Target's runs keep their evidence. A run that loses it keeps its id used."""

from sqlalchemy import select

from otel_bridge.store import Store
from otel_bridge.store.schema import State, chunks, links, runs, seals


def keep_newest(store: Store, count: int) -> None:
    """Only for a Target's own store, where each run's steps are kept under the run's id."""
    older = select(runs.c.run_id).where(runs.c.state == State.SEALED.value).order_by(runs.c.id.desc()).offset(count)
    emptied = {"state": State.DELETED.value, "secrets": None, "summary": None}
    with store.database.write() as connection:
        for run_id in connection.scalars(older).all():
            connection.execute(chunks.delete().where(chunks.c.trace == run_id))
            connection.execute(links.delete().where(links.c.run_id == run_id))
            connection.execute(seals.delete().where(seals.c.run_id == run_id))
            connection.execute(runs.update().where(runs.c.run_id == run_id), emptied)


def is_deleted(store: Store, run_id: str) -> bool:
    with store.database.read() as connection:
        return bool(connection.scalar(select(runs.c.state).where(runs.c.run_id == run_id)) == State.DELETED.value)
