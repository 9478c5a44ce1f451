"""Tells the runs that a live bridge is running from those whose bridge died."""

import re
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING

from sqlalchemy import func, select

from otel_bridge.store.database import Database
from otel_bridge.target.recovery import Owner, seal_interrupted

if TYPE_CHECKING:
    from otel_bridge.bridge import Bridge

_REPLICA = re.compile(r"replica-([0-9a-f]{15})")


@contextmanager
def ownership(bridge: "Bridge") -> Iterator[str]:
    """Seals the runs that dead bridges left, and gives the name under which this one reserves its own."""
    database = bridge.store.database
    owner = Owner(bridge.config.exporters.evidence.data_dir) if database.is_sqlite else Replica(database)
    with closing(owner):
        seal_interrupted(bridge.store, owner.is_gone)
        yield owner.name


class Replica:
    """As `Owner`, across machines: an advisory lock, which PostgreSQL frees when its session ends."""

    def __init__(self, database: Database) -> None:
        key = secrets.randbits(60)
        self.name = f"replica-{key:015x}"
        self._database, self._held = database, ExitStack()
        session = self._held.enter_context(database.read())
        # The pool would keep the session, and so the lock.
        self._held.callback(session.invalidate)
        session.execute(select(func.pg_advisory_lock(key)))
        session.commit()

    def is_gone(self, name: str) -> bool:
        if not (match := _REPLICA.fullmatch(name)):
            return False
        with self._database.read() as connection:
            return bool(connection.scalar(select(func.pg_try_advisory_xact_lock(int(match[1], 16)))))

    def close(self) -> None:
        self._held.close()
