"""Tells the runs that a live process is running from those whose process died.

An owner holds a lock for as long as it lives. The system frees it when the process ends, in whatever way, so there
is no lease to renew and no clock to trust.
"""

import re
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from sqlalchemy import func, select

from otel_bridge.store.database import Database

_OWNER = re.compile(r"lock-([0-9a-f]{15})")


@contextmanager
def living_owner(database: Database) -> Iterator[str]:
    """A new name for `Store.reserve`, which is alive until the block or the process ends."""
    owner = f"lock-{secrets.randbits(60):015x}"
    with _lock(database, owner):
        yield owner


def is_gone(database: Database, owner: str) -> bool:
    """False also for a name that `living_owner` did not give, of which nothing can be known."""
    if not _OWNER.fullmatch(owner):
        return False
    with _lock(database, owner) as is_taken:
        return is_taken


@contextmanager
def _lock(database: Database, owner: str) -> Iterator[bool]:
    """Whether the owner's lock was free, and is now held."""
    with ExitStack() as held:
        if not database.is_sqlite:
            connection, key = held.enter_context(database.read()), int(owner.removeprefix("lock-"), 16)
            # Closing the session frees the lock; the pool would keep it open.
            held.callback(connection.invalidate)
            is_taken = bool(connection.scalar(select(func.pg_try_advisory_lock(key))))
            connection.commit()
        else:
            with database.read() as connection:
                file_name = connection.engine.url.database
            is_taken = not file_name or held.enter_context(_file_lock(Path(file_name).with_name(owner)))
        yield is_taken


@contextmanager
def _file_lock(path: Path) -> Iterator[bool]:
    """SQLite's own locking, which works on every system and also between the threads of one process."""
    with closing(sqlite3.connect(path, timeout=0, check_same_thread=False)) as connection:
        try:
            connection.executescript("PRAGMA journal_mode=OFF; BEGIN EXCLUSIVE")
            is_taken = True
        except sqlite3.OperationalError:
            is_taken = False
        yield is_taken
    if is_taken:
        path.unlink(missing_ok=True)
