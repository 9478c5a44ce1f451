"""Connections and transactions: all that differs between SQLite and PostgreSQL.

There is one writer at a time, across processes and replicas, so a write can read what it builds on.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy import URL, Connection, event, exc
from sqlalchemy.pool import QueuePool

from otel_bridge.errors import StoreError, StoreUnavailableError
from otel_bridge.extras import require

FILE_NAME = "evidence.db"
_WAIT_SECONDS = 5
_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "fullfsync=ON", "secure_delete=ON")
_WRITE_LOCK = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'otelbrdg', 'big')})"


class Database:
    def __init__(self, location: Path | str | None) -> None:
        """A data directory, a PostgreSQL URL, or None for memory."""
        self.is_sqlite = not isinstance(location, str)
        self._engine = _postgres(location) if isinstance(location, str) else _sqlite(location)
        self._writer = threading.Lock()
        self._log_holds_secrets = False

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (exc.OperationalError, exc.InterfaceError, exc.InternalError) as error:
            raise StoreUnavailableError(f"the store is unavailable: {_first_line(error.orig)}") from None
        except exc.TimeoutError:
            raise StoreUnavailableError("the store is busy") from None

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Commits, durably, when the block ends."""
        with self._writer, self.read() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else _WRITE_LOCK)
            yield connection
            connection.commit()

    def migrate(self) -> None:
        from alembic import command, config, util

        settings = config.Config()
        settings.set_main_option("script_location", "otel_bridge.store:migrations")
        try:
            with self.write() as connection:
                settings.attributes["connection"] = connection
                command.upgrade(settings, "head")
        except util.CommandError:
            raise StoreError("the store was written by a newer otel-bridge; upgrade to open it") from None
        except exc.DatabaseError as error:
            raise StoreError(f"the store can't be opened: {_first_line(error.orig)}") from None

    def truncate_log(self, *, rewritten: bool = False) -> None:
        """Empties SQLite's log once rows were rewritten or deleted. A reader can put that off until the next call."""
        self._log_holds_secrets |= rewritten and self.is_sqlite
        if self._log_holds_secrets:
            # What was committed stays committed, so a full disk only puts this off too.
            with suppress(StoreUnavailableError), self._writer, self.read() as connection:
                self._log_holds_secrets = bool(connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar())

    def back_up(self, path: Path) -> None:
        """Copies one moment of a SQLite store, while it is in use, to a new file."""
        if not self.is_sqlite:
            raise StoreError("back a PostgreSQL store up with pg_dump")
        path.touch(mode=0o600, exist_ok=False)
        try:
            with self.read() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(path),))
            with path.open("rb+") as copy:
                os.fsync(copy.fileno())
        except BaseException:
            path.unlink()
            raise

    def close(self) -> None:
        self._engine.dispose()


def _first_line(error: BaseException | None) -> str:
    return str(error).partition("\n")[0]


def _sqlite(folder: Path | None) -> sqlalchemy.Engine:
    if folder:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite gives its other files this one's mode. Closing a descriptor would drop this process's locks on it.
        if not (folder / FILE_NAME).exists():
            (folder / FILE_NAME).touch(mode=0o600)
    engine = sqlalchemy.create_engine(
        URL.create("sqlite", database=str(folder / FILE_NAME) if folder else None),
        poolclass=QueuePool,
        # A database in memory lives in its one connection.
        pool_size=8 if folder else 1,
        max_overflow=24 if folder else 0,
        pool_use_lifo=True,
        connect_args={"timeout": _WAIT_SECONDS, "check_same_thread": False},
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, record: object) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres(url: str) -> sqlalchemy.Engine:
    require("psycopg", "postgres")
    try:
        parsed = sqlalchemy.make_url(url).set(drivername="postgresql+psycopg")
    except (exc.ArgumentError, ValueError):
        # The parser's message may quote a piece of the password.
        raise StoreError("the database URL must be postgresql://USER:PASSWORD@HOST:PORT/NAME") from None
    engine = sqlalchemy.create_engine(
        parsed,
        pool_pre_ping=True,
        pool_timeout=_WAIT_SECONDS,
        isolation_level="READ COMMITTED",
        connect_args={"connect_timeout": _WAIT_SECONDS},
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, record: object) -> None:
        # A stalled replica must not hold the write lock for long.
        connection.execute(f"SET lock_timeout = '{_WAIT_SECONDS}s'; SET idle_in_transaction_session_timeout = '60s'")
        connection.commit()

    return engine
