"""Bounds how many of a Target's runs keep their evidence. A run that loses it keeps its id used."""

from sqlalchemy import select

from otel_bridge.store import Store
from otel_bridge.store.schema import State, runs


def keep_newest(store: Store, count: int) -> None:
    older = select(runs.c.run_id).where(runs.c.state == State.SEALED.value).order_by(runs.c.id.desc()).offset(count)
    with store.database.read() as connection:
        run_ids = connection.scalars(older).all()
    for run_id in run_ids:
        store.delete(run_id)


def is_deleted(store: Store, run_id: str) -> bool:
    with store.database.read() as connection:
        return bool(connection.scalar(select(runs.c.state).where(runs.c.run_id == run_id)) == State.DELETED.value)
